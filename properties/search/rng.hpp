#pragma once

#include <rapidcheck/Random.h>

#include <cstdint>
#include <initializer_list>

namespace gradrig {

/// Choices from rapidcheck's generator. The standard distributions differ between libraries.
class Rng {
 public:
  explicit Rng(const rc::Random& random) : random_(random) {}

  std::uint64_t bits() { return random_.next(); }
  int between(int least, int most) { return least + static_cast<int>(bits() % (most - least + 1)); }
  int below(std::size_t count) { return static_cast<int>(bits() % count); }
  bool percent(double chance) { return static_cast<double>(bits() % 10'000) < chance * 100; }

  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return std::data(choices)[below(choices.size())];
  }

 private:
  rc::Random random_;
};

}  // namespace gradrig
