#include "emulator/detector/shadow.hpp"

#include <algorithm>
#include <bit>

namespace gradrig::emulator {

void Shadow::clear(std::size_t bytes) {
  if (bytes == bytes_ && !accesses_.empty()) {
    std::ranges::fill(accesses_, Access());
  } else {
    *this = Shadow(bytes, true);
  }
}

void Shadow::split_for(std::size_t offset, std::size_t bytes) {
  const std::size_t ends = offset | (offset + bytes == bytes_ ? 0 : bytes);
  const int shift = std::min(shift_, std::countr_zero(ends));
  if (shift == shift_ && !accesses_.empty()) {
    return;
  }
  // A second read for each byte of global memory would take the shadow past 16 times the data.
  const std::size_t size = shift == 0 && !is_shared_ ? 2 : 3;
  unaligned_ = (std::size_t{1} << shift) - 1;
  std::vector<Access> finer(((bytes_ + unaligned_) >> shift) * size);
  for (std::size_t cell = 0; !accesses_.empty() && cell * size < finer.size(); ++cell) {
    std::copy_n(&accesses_[(cell >> (shift_ - shift)) * cell_size_], size, &finer[cell * size]);
  }
  accesses_ = std::move(finer);
  shift_ = shift;
  cell_size_ = size;
}

}  // namespace gradrig::emulator
