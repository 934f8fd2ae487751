#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "emulator/detector/access.hpp"

namespace gradrig::emulator {

/// The latest accesses to a region. A cell holds a write, and then the reads and atomics since.
/// Cells cover 16 bytes until a narrower access splits them all.
class Shadow {
 public:
  Shadow() = default;
  Shadow(std::size_t bytes, bool is_shared) : bytes_(bytes), is_shared_(is_shared) {}

  /// The cells of this range, end to end.
  std::span<Access> cells(std::size_t offset, std::size_t bytes) {
    if (!fits_cells(offset, bytes)) {
      split_for(offset, bytes);
    }
    return cells_over(offset, bytes);
  }
  /// The same, or none if some may have to be split.
  std::span<Access> existing_cells(std::size_t offset, std::size_t bytes) {
    return fits_cells(offset, bytes) ? cells_over(offset, bytes) : std::span<Access>();
  }
  [[nodiscard]] std::size_t cell_size() const { return cell_size_; }
  [[nodiscard]] std::size_t bytes_per_cell() const { return unaligned_ + 1; }

  /// Forgets every access to a shared variable, which now has this size.
  void clear(std::size_t bytes);

 private:
  [[nodiscard]] bool fits_cells(std::size_t offset, std::size_t bytes) const {
    return ((offset | bytes) & unaligned_) == 0;
  }
  std::span<Access> cells_over(std::size_t offset, std::size_t bytes) {
    return {accesses_.data() + ((offset >> shift_) * cell_size_),
            ((bytes + unaligned_) >> shift_) * cell_size_};
  }
  void split_for(std::size_t offset, std::size_t bytes);

  std::size_t bytes_ = 0;
  bool is_shared_ = false;
  int shift_ = 4;
  std::size_t unaligned_ =
      SIZE_MAX;  ///< The bits of an offset within a cell. All, until there are cells.
  std::size_t cell_size_ = 3;
  std::vector<Access> accesses_;
};

}  // namespace gradrig::emulator
