#pragma once

#include <gradrig/random.hpp>
#include <numeric>

namespace gradrig::emulator {

/// Visits 0 to count - 1 in a seeded order, without a table.
class Shuffle {
 public:
  Shuffle(std::uint64_t count, std::uint64_t seed, bool reversed)
      : count_(count), current_(seed % count), stride_(mix(seed) % count) {
    while (std::gcd(stride_, count_) != 1) {
      ++stride_;
    }
    if (reversed) {
      current_ = (current_ + stride_) % count_;
      stride_ = count_ - (stride_ % count_);
    }
  }
  std::uint64_t next() { return current_ = (current_ + stride_) % count_; }

 private:
  std::uint64_t count_;
  std::uint64_t current_;
  std::uint64_t stride_;
};

}  // namespace gradrig::emulator
