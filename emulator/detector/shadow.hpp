#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "emulator/detector/access.hpp"

namespace gradrig::emulator {

/// Byte ranges of a region, as (begin, end) pairs.
using Runs = std::vector<std::pair<std::size_t, std::size_t>>;

/// Appends a run, or extends the last one if they touch.
void add_run(Runs& runs, std::size_t begin, std::size_t end);

/// The latest accesses to a region. A cell holds a write, and then the reads and atomics since.
/// One cell covers a whole page, until a narrower access splits the page into equal cells.
class Shadow {
 public:
  /// Consecutive cells.
  struct Cells {
    std::span<Access> accesses{};
    std::size_t each = 0;  ///< The number of accesses per cell.
  };

  Shadow() = default;
  Shadow(std::size_t bytes, bool is_shared) : bytes_(bytes), is_shared_(is_shared) {}

  /// Calls `visit(cell, begin, end)` on the cells of this range, with the bytes that each covers.
  template <typename Visit>
  void for_each_cell(std::size_t offset, std::size_t bytes, Visit visit) {
    for (const std::size_t end = offset + bytes; offset < end;) {
      const std::size_t stop = std::min(end, (offset | (kPageBytes - 1)) + 1);
      Page& page = split_for(offset, stop);
      for (Access* cell = page.cell_at(offset); offset < stop; cell += page.cell_size) {
        const std::size_t next = std::min(stop, offset + page.unaligned + 1);
        visit(std::span(cell, page.cell_size), std::exchange(offset, next), next);
      }
    }
  }

  /// The cells of an access of 1, 2, 4, 8 or 16 bytes. Empty if a cell would have to be split.
  Cells existing_cells(std::size_t offset, std::size_t bytes) {
    if (offset / kPageBytes >= pages_.size() || (offset % kPageBytes) + bytes > kPageBytes) {
      return {};
    }
    Page& page = pages_[offset / kPageBytes];
    if (((offset | bytes) & page.unaligned) != 0) {
      return {};
    }
    return {{page.cell_at(offset), (bytes >> page.shift) * page.cell_size}, page.cell_size};
  }

  /// `write` takes the place of all accesses to the range, so whole pages are one cell again.
  void overwrite(std::size_t offset, std::size_t bytes, Access write);
  /// Marks the whole region as written before anything else ran.
  void assume_written();
  /// Forgets every access to a shared variable, which now has this size.
  void clear(std::size_t bytes);

 private:
  static constexpr int kPageShift = 14;
  static constexpr std::size_t kPageBytes = std::size_t{1} << kPageShift;

  struct Page {
    std::vector<Access> accesses{};
    std::size_t unaligned = kPageBytes - 1;  ///< The bits of an offset within a cell.
    int shift = kPageShift;
    unsigned cell_size = 3;

    Access* cell_at(std::size_t offset) {
      return accesses.data() + (((offset % kPageBytes) >> shift) * cell_size);
    }
  };

  /// The range must lie within one page.
  Page& split_for(std::size_t begin, std::size_t end);

  std::size_t bytes_ = 0;
  bool is_shared_ = false;
  bool is_assumed_written_ = false;  ///< Cleared once an access is recorded.
  std::vector<Page> pages_;          ///< Empty until the first access.
};

}  // namespace gradrig::emulator
