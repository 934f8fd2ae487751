// What the codecs that round to levels have in common.
#pragma once

#include <algorithm>
#include <cmath>
#include <gradrig/codec.hpp>

#include "sim/scenario/model.hpp"

namespace gradrig::reference {

using Span = std::span<const double>;

/// What float32 arithmetic adds to each value's error, as a share of its block's scale.
inline constexpr double kOfScale = 4 * 0x1p-24;

inline double root(std::int64_t count) { return std::sqrt(static_cast<double>(count)); }

inline double peak_of(Span values) {
  return std::abs(std::ranges::max(values, {}, [](double value) { return std::abs(value); }));
}

/// The distribution of a value that is rounded at random to a multiple of `step`.
inline Distribution rounded_randomly(double value, double step) {
  if (step == 0) {
    return {};
  }
  const double below = std::fmod(std::abs(value), step);
  return {value, below * (step - below), step};
}

/// Random rounding, with the step that `step_of` gives for each block.
template <typename StepOf>
auto rounded_by_block(std::int64_t length, StepOf step_of) {
  return [=](Span values) {
    std::vector<Distribution> all;
    for (std::int64_t first = 0; first < std::ssize(values); first += length) {
      const Span block = values.subspan(first, std::min(length, std::ssize(values) - first));
      const double step = step_of(block);
      for (const double value : block) {
        all.push_back(rounded_randomly(value, step));
      }
    }
    return all;
  };
}

inline Option block_option(const std::string& fallback, const std::string& word,
                           const std::vector<std::string>& samples) {
  return {"block", Option::Integer{1, kMaxElements, word}, fallback,
          "Values that share a scale" + (word.empty() ? "" : ", or " + word), samples};
}

inline float round_randomly(float value, const Chunk& chunk, std::int64_t index) {
  const float below = std::floor(value);
  return chunk.own.uniform(chunk.first + index) < value - below ? below + 1 : below;
}

}  // namespace gradrig::reference
