// Whether a gradient reaches the result.
#pragma once

#include "properties/values/law_run.hpp"

namespace gradrig {

/// A random selection is slow to reach a slice smaller than this. If such a slice is only part of a
/// parameter, the check does not wait for it.
inline constexpr std::size_t kFewToWaitFor = 16;

/// Some elements of one parameter.
struct Slice {
  std::size_t id;
  std::size_t first;
  std::size_t size;
  std::size_t stride = 1;

  [[nodiscard]] std::size_t at(std::size_t index) const { return first + (index * stride); }
  [[nodiscard]] std::vector<double> of(const ModelValues& values) const;
};

/// Measures how well the signs of results match gradients whose signs were drawn at random.
class Alignment {
 public:
  Alignment() = default;
  Alignment(std::span<const double> results, std::span<const double> gradients) {
    add(results, gradients);
  }

  void add(std::span<const double> results, std::span<const double> gradients);

  /// If the results do not depend on those signs, the score exceeds t with probability below
  /// exp(-t²/2).
  [[nodiscard]] double score() const { return squares_ > 0 ? sum_ / std::sqrt(squares_) : 0; }
  /// True if the score is high, or if nearly all that has arrived has the right sign.
  [[nodiscard]] bool is_along() const { return sum_ > 0 && (score() >= 4 || sum_ >= 0.9 * most_); }
  /// A false alarm has a chance of 1.5e-8.
  [[nodiscard]] bool is_against() const { return score() < -6; }

 private:
  double sum_ = 0;
  double most_ = 0;
  double squares_ = 0;
};

/// Two runs that differ only in the sign of one slice's gradient. Subtracting them cancels the
/// subject's own noise, and whatever it kept from earlier steps.
struct Contrast {
  std::vector<ModelValues> gradients;  ///< By rank.
  Slice slice;
  std::optional<int> rank{};  ///< Whose gradient is negated, if not every rank's.
  /// The steps to wait. By default, until no element is still getting its first result.
  std::optional<int> patience{};
};

struct Influence {
  enum class Kind : std::uint8_t {
    along,
    against,
    unrelated,
    none,     ///< The slice's results are the same in both runs.
    silent,   ///< They are all zero.
    unknown,  ///< There was no time to wait for them.
  };

  Kind kind;
  int steps;
};

Influence influence_in(const RunContext& context, const Contrast& contrast);

}  // namespace gradrig
