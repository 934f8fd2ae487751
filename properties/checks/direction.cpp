#include <fmt/format.h>

#include "properties/law_run.hpp"
#include "sim/base/vectors.hpp"

namespace gradrig {
namespace {

constexpr int kFewestSteps = 4;
constexpr int kMostSteps = 4000;
/// With this many elements, chance cannot hide a correlation.
constexpr std::size_t kManyElements = 1000;

/// Tells when more steps would show nothing new: no element has had its first result for as long as
/// it took the last one, and for 64 steps. A random choice has then reached every element.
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

  [[nodiscard]] bool ended() const { return steps_ - latest_ >= std::max(64, latest_); }

 private:
  std::vector<bool> arrived_;
  int steps_ = 0;
  int latest_ = 0;
};

/// One parameter's summed results, against its gradient.
class Alignment {
 public:
  explicit Alignment(std::vector<double> gradient)
      : gradient_(std::move(gradient)), products_(gradient_.size()) {}

  void add(const std::vector<double>& results) {
    double of_step = 0;
    for (std::size_t i = 0; i < results.size(); ++i) {
      products_[i] += results[i] * gradient_[i];
      of_step += results[i] * gradient_[i];
      signal_ += gradient_[i] * gradient_[i];
      silent_ = silent_ && results[i] == 0;
    }
    ever_along_ = ever_along_ || of_step > 0;
    steps_against_ += of_step < 0 ? 1 : 0;
  }

  /// No noise does that, so there is no need to wait for every element.
  [[nodiscard]] bool always_against() const { return !ever_along_ && steps_against_ >= 64; }

  [[nodiscard]] bool silent() const { return silent_; }

  /// For many elements: nearly all that arrived has the right sign, or the sum is four standard
  /// deviations above what random signs would give.
  [[nodiscard]] bool along(double sign = 1) const {
    double sum = 0;
    double magnitudes = 0;
    double squares = 0;
    for (const double product : products_) {
      sum += sign * product;
      magnitudes += std::abs(product);
      squares += product * product;
    }
    return sum > 0 && (products_.size() < kManyElements || sum >= 0.9 * magnitudes ||
                       sum * sum >= 16 * squares);
  }

  /// What is wrong, if it is not along and nothing new is to come. Empty if noise may explain it.
  [[nodiscard]] std::optional<Symptom> fault() const {
    if (silent_) {
      return Symptom{"no-update", "the parameter never gets an update"};
    }
    if (!ever_along_ && along(-1)) {
      return Symptom{"wrong-sign", "the results point against the gradient"};
    }
    // Results that diverge could hide even the whole gradient.
    const bool would_show = products_.size() >= kManyElements && signal_ >= 12 * norm(products_);
    return would_show || !ever_along_
               ? std::optional(Symptom("unrelated", "the results are unrelated to the gradient"))
               : std::nullopt;
  }

 private:
  std::vector<double> gradient_;
  std::vector<double> products_;
  double signal_ = 0;  ///< What the products would add up to without compression.
  bool silent_ = true;
  bool ever_along_ = false;
  int steps_against_ = 0;
};

/// The parameter's gradient is much the largest, since a choice over a whole bucket may rightly
/// pass over a small one. While nothing arrives the gradients grow fourfold, up to `raises`
/// times, to pass any threshold.
void check_direction_of(std::size_t id, int raises, const RunContext& context, Tally& tally) {
  const Scenario& scenario = context.scenario;
  const ModelValues even = even_gradients(scenario.model, scenario.seed);
  ModelValues gradients = scaled(even, 1.0 / 64);
  gradients[id] = even[id];
  LawRun run(context, std::vector(scenario.ranks, gradients));
  run.longest_period = kLongestPeriod;
  Alignment alignment(even[id]);
  Arrivals arrivals;
  for (int step = 1; step <= kMostSteps; ++step) {
    const ModelValues results = run.next();
    alignment.add(results[id]);
    arrivals.add(results);
    if (step >= kFewestSteps && alignment.along()) {
      ++tally.checked;
      return;
    }
    const bool decided = arrivals.ended() || alignment.always_against();
    if (const std::optional<Symptom> fault = decided ? alignment.fault() : std::nullopt) {
      throw Violation(*fault, {.parameter = scenario.model.parameters[id].name}, {},
                      {fmt::format("gradrig fed every rank the same gradients for {} more steps, "
                                   "with this parameter's much the largest",
                                   step)});
    }
    if (alignment.silent() && step % 8 == 0 && step <= 8 * raises) {
      gradients = scaled(std::move(gradients), 4);
      run.gradients.assign(scenario.ranks, gradients);
    }
  }
  ++tally.inconclusive;
}

/// The sum over a parameter cannot show one element, and the largest is where a code wraps.
void check_direction_of_peak(double value, const RunContext& context) {
  const Scenario& scenario = context.scenario;
  ModelValues gradients = scaled(even_gradients(scenario.model, scenario.seed), 1.0 / 64);
  const std::size_t element = gradients.front().size() / 2;
  gradients.front()[element] = value;
  LawRun run(context, std::vector(scenario.ranks, gradients));
  for (int step = 0; step < 32; ++step) {
    if (run.next().front()[element] * value >= 0) {
      return;
    }
  }
  throw Violation({"peak-flipped", "the largest element comes out with the wrong sign"},
                  {{}, scenario.model.parameters.front().name, element}, {},
                  {fmt::format("it was {} in 32 steps, and all others were below 1/32", value)});
}

/// What follows a single gradient is its momentum, or the part of it that was not sent.
void check_direction_of_memory(const RunContext& context) {
  const Scenario& scenario = context.scenario;
  const ModelValues gradients = even_gradients(scenario.model, scenario.seed);
  LawRun run(context, std::vector(scenario.ranks, scaled(gradients, 0)));
  std::vector<double> lost = run.next().front();
  run.gradients.assign(scenario.ranks, gradients);
  std::vector<double> unsent = gradients.front();
  add_share(unsent, run.next().front(), -1);
  // After zeros, a method that takes signs would raise mere rounding errors to a whole step.
  const double roundoff = traits(scenario.model.parameters.front().dtype).roundoff;
  run.gradients.assign(scenario.ranks, scaled(gradients, std::max(0x1p-16, 4 * roundoff)));
  add_share(lost, run.next().front(), -1);
  if (alike(lost, unsent) && dot({lost}, {gradients.front()}) > 0) {
    throw Violation({"memory-flipped", "what is kept of a gradient comes out with the wrong sign"},
                    {.parameter = scenario.model.parameters.front().name}, {},
                    {"gradrig fed zeros, one gradient and then a tiny share of it, and the last "
                     "result points against both that gradient and its unsent part"});
  }
}

void check_direction(const RunContext& context, Tally& tally) {
  for (std::size_t id = 0; id < context.scenario.model.parameters.size(); ++id) {
    try {
      check_direction_of(id, 4, context, tally);
    } catch (const UnusableRun&) {
      check_direction_of(id, 0, context, tally);  // The raised gradients may have overflowed.
    }
  }
  check_direction_of_peak(2, context);
  check_direction_of_peak(-2, context);
  try {
    check_direction_of_memory(context);
  } catch (const UnusableRun&) {
    return;  // A NaN from zeros is for `finite` to report.
  }
}

}  // namespace

void register_direction(std::vector<Property>& all) {
  all.push_back({.name = "direction",
                 .summary = "With the same gradient on every rank and at every step, each "
                            "parameter's results point along it",
                 .hint = "Look for a wrong sign, for values that are decoded to the wrong places, "
                         "and for a k that is rounded down to 0 for a small parameter.",
                 .begin = law(check_direction),
                 .runs_again = true,
                 .is_law = true,
                 .canaries = {Canary::zeros, Canary::flipped},
                 .position = 170});
}

}  // namespace gradrig
