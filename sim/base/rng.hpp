#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>

namespace gradrig {

/// Choices from a stream of random bits. The standard distributions differ between libraries.
class Rng {
 public:
  explicit Rng(std::function<std::uint64_t()> next) : next_(std::move(next)) {}

  std::uint64_t bits() { return next_(); }
  int between(int least, int most) { return least + static_cast<int>(bits() % (most - least + 1)); }
  int below(std::size_t count) { return static_cast<int>(bits() % count); }
  bool percent(double chance) { return static_cast<double>(bits() % 10'000) < chance * 100; }

  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return std::data(choices)[below(choices.size())];
  }

 private:
  std::function<std::uint64_t()> next_;
};

}  // namespace gradrig
