#include "emulator/detector/shadow.hpp"

#include <bit>

namespace gradrig::emulator {

void add_run(Runs& runs, std::size_t begin, std::size_t end) {
  (runs.empty() || runs.back().second != begin ? runs.emplace_back(begin, end) : runs.back())
      .second = end;
}

void Shadow::overwrite(std::size_t offset, std::size_t bytes, Access write) {
  for (std::size_t page = (offset + kPageBytes - 1) / kPageBytes;
       page < std::min(pages_.size(), (offset + bytes) / kPageBytes); ++page) {
    pages_[page] = {};
  }
  for_each_cell(offset, bytes, [&](std::span<Access> cell, std::size_t, std::size_t) {
    std::ranges::fill(cell, Access());
    cell[0] = write;
  });
}

void Shadow::assume_written() {
  if (!is_assumed_written_) {
    pages_.clear();
    overwrite(0, bytes_, Access(1, 0, 0, Kind::write));
    is_assumed_written_ = true;
  }
}

void Shadow::clear(std::size_t bytes) {
  if (bytes != bytes_) {
    *this = Shadow(bytes, true);
  }
  for (Page& page : pages_) {
    std::ranges::fill(page.accesses, Access());
  }
}

Shadow::Page& Shadow::split_for(std::size_t begin, std::size_t end) {
  is_assumed_written_ = false;
  pages_.resize((bytes_ + kPageBytes - 1) / kPageBytes);
  Page& page = pages_[begin / kPageBytes];
  const int shift = std::min(page.shift, std::countr_zero(begin | (end == bytes_ ? 0 : end)));
  if (shift == page.shift && !page.accesses.empty()) {
    return page;
  }
  // A second read for each byte of global memory would take the shadow past 16 times the data.
  const unsigned size = shift == 0 && !is_shared_ ? 2 : 3;
  const std::size_t unaligned = (std::size_t{1} << shift) - 1;
  const std::size_t bytes = std::min(kPageBytes, bytes_ - (begin / kPageBytes * kPageBytes));
  std::vector<Access> finer(((bytes + unaligned) >> shift) * size);
  for (std::size_t cell = 0; !page.accesses.empty() && cell * size < finer.size(); ++cell) {
    std::copy_n(page.cell_at(cell << shift), size, &finer[cell * size]);
  }
  return page = {std::move(finer), unaligned, shift, size};
}

}  // namespace gradrig::emulator
