#include "properties/values/influence.hpp"

#include <algorithm>

#include "sim/base/vectors.hpp"

namespace gradrig {
namespace {

constexpr int kQuietSteps = 64;
/// The element budget over all ranks and steps of one run, which takes a few seconds.
constexpr std::int64_t kMostContrastElements = 1 << 28;
constexpr std::int64_t kMostContrastSteps = 4000;
/// With fewer elements, even a correct method may score low, so only the sign is checked.
constexpr std::size_t kManyElements = 1000;
/// While nothing arrives, the gradients are quadrupled up to this many times, to pass any
/// threshold.
constexpr int kMostRaises = 4;
constexpr int kStepsPerRaise = 8;

/// Detects when more steps would show nothing new: no element has had its first nonzero result for
/// 64 steps, and for as long as the last one took. A random selection has by then reached every
/// element.
class Arrivals {
 public:
  void add(const ModelValues& results) {
    ++steps_;
    std::size_t index = 0;
    for (const std::vector<double>& parameter : results) {
      arrived_.resize(std::max(arrived_.size(), index + parameter.size()));
      for (const double value : parameter) {
        if (value != 0 && !arrived_[index]) {
          arrived_[index] = true;
          latest_ = steps_;
        }
        ++index;
      }
    }
  }

  [[nodiscard]] bool go_on() const { return latest_ == steps_; }
  [[nodiscard]] bool ended() const { return steps_ - latest_ >= std::max(kQuietSteps, latest_); }

 private:
  std::vector<bool> arrived_;
  int steps_ = 0;
  int latest_ = 0;
};

/// The difference of the two runs' results on the slice, summed over the steps.
class Difference {
 public:
  explicit Difference(std::vector<double> gradient)
      : gradient_(std::move(gradient)), sum_(gradient_.size()) {}

  /// `share` is what an exact mean would make of the gradient in this step.
  void add(std::span<const double> results, std::span<const double> negated, double share) {
    const double before = dot(sum_, gradient_);
    for (std::size_t i = 0; i < sum_.size(); ++i) {
      sum_[i] += results[i] - negated[i];
      silent_ = silent_ && results[i] == 0 && negated[i] == 0;
    }
    const double after = dot(sum_, gradient_);
    ever_along_ = ever_along_ || after > before;
    steps_against_ += after < before ? 1 : 0;
    shares_ += 2 * share;
  }

  [[nodiscard]] bool silent() const { return silent_; }

  /// The verdict, if it is clear without running more steps.
  [[nodiscard]] std::optional<Influence::Kind> at_once() const {
    const Alignment alignment(sum_, gradient_);
    if (sum_.size() < kManyElements ? dot(sum_, gradient_) > 0 : alignment.is_along()) {
      return Influence::Kind::along;
    }
    const bool against = alignment.is_against() || steps_against_ >= kQuietSteps;
    return against && !ever_along_ && alignment.score() < 0 &&
                   (sum_.size() < kManyElements || is_opposite())
               ? std::optional(Influence::Kind::against)
               : std::nullopt;
  }

  /// The verdict once more steps would show nothing new. Empty if diverging results could hide even
  /// the whole gradient.
  [[nodiscard]] std::optional<Influence::Kind> in_the_end() const {
    if (norm(sum_) == 0) {
      return silent_ ? Influence::Kind::silent : Influence::Kind::none;
    }
    const auto size = static_cast<double>(sum_.size());
    // On this many elements a rank-1 projection scores about 4, and a permutation 0.
    if (size >= kManyElements && Alignment(sum_, gradient_).score() >= 2) {
      return Influence::Kind::along;
    }
    const bool would_show =
        size >= kManyElements && shares_ * norm(gradient_) * std::sqrt(size) >= 12 * norm(sum_);
    return would_show || !ever_along_ ? std::optional(Influence::Kind::unrelated) : std::nullopt;
  }

 private:
  [[nodiscard]] bool is_opposite() const {
    std::vector<double> negated(sum_.size());
    add_share(negated, sum_, -1);
    return Alignment(negated, gradient_).is_along();
  }

  std::vector<double> gradient_;
  std::vector<double> sum_;
  double shares_ = 0;
  bool silent_ = true;
  bool ever_along_ = false;
  int steps_against_ = 0;
};

std::vector<ModelValues> negated_in(const Contrast& contrast) {
  std::vector<ModelValues> all = contrast.gradients;
  const Slice& slice = contrast.slice;
  for (int rank = 0; rank < std::ssize(all); ++rank) {
    for (std::size_t i = 0; i < slice.size && contrast.rank.value_or(rank) == rank; ++i) {
      all[rank][slice.id][slice.at(i)] *= -1;
    }
  }
  return all;
}

Influence follow(const RunContext& context, const Contrast& contrast, int raises) {
  const Scenario& scenario = context.scenario;
  const Slice& slice = contrast.slice;
  LawRun given(context, contrast.gradients);
  LawRun negated(context, negated_in(contrast));
  given.longest_period = negated.longest_period = kLongestPeriod;
  Difference difference(slice.of(contrast.gradients[contrast.rank.value_or(0)]));
  Arrivals arrivals;
  double share = contrast.rank ? 1.0 / scenario.ranks : 1;
  const std::int64_t most_steps =
      std::clamp<std::int64_t>(kMostContrastElements / (scenario.model.size() * scenario.ranks),
                               kQuietSteps + (2 * kStepsPerRaise), kMostContrastSteps);
  int step = 1;
  for (; step <= most_steps; ++step) {
    const ModelValues results = given.next();
    difference.add(slice.of(results), slice.of(negated.next()), share);
    arrivals.add(results);
    std::optional<Influence::Kind> kind = difference.at_once();
    // A canary of zeros stays silent, however long the wait.
    const bool is_canary = context.corruption != nullptr &&
                           context.corruption->canary == Canary::zeros && difference.silent();
    if (!kind &&
        (is_canary || (contrast.patience ? step >= *contrast.patience : arrivals.ended()))) {
      kind = difference.in_the_end();
    }
    if (kind) {
      return {*kind, step};
    }
    if (step == kStepsPerRaise && slice.size < results[slice.id].size() &&
        slice.size < kFewToWaitFor && arrivals.go_on()) {
      break;
    }
    if (difference.silent() && step % kStepsPerRaise == 0 && step <= kStepsPerRaise * raises) {
      share *= 4;
      for (LawRun* run : {&given, &negated}) {
        for (ModelValues& own : run->gradients) {
          own = scaled(std::move(own), 4);
        }
      }
    }
  }
  return {Influence::Kind::unknown, step};
}

}  // namespace

std::vector<double> Slice::of(const ModelValues& values) const {
  std::vector<double> chosen(size);
  for (std::size_t i = 0; i < size; ++i) {
    chosen[i] = values[id][at(i)];
  }
  return chosen;
}

void Alignment::add(std::span<const double> results, std::span<const double> gradients) {
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i] != 0) {
      sum_ += results[i] > 0 ? gradients[i] : -gradients[i];
      most_ += std::abs(gradients[i]);
      squares_ += gradients[i] * gradients[i];
    }
  }
}

Influence influence_in(const RunContext& context, const Contrast& contrast) {
  try {
    return follow(context, contrast, kMostRaises);
  } catch (const UnusableRun&) {
    return follow(context, contrast, 0);  // The raised gradients may have overflowed.
  }
}

}  // namespace gradrig
