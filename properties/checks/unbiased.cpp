#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "properties/cases/generators.hpp"
#include "properties/property.hpp"
#include "sim/base/vectors.hpp"
#include "sim/step/rounding.hpp"

namespace gradrig {
namespace {

/// The probability that a correct compressor fails one test.
constexpr double kFalseAlarm = 1e-9;
constexpr double kFewestToShowSpread = 200;
constexpr std::int64_t kDrawsPerCase = 4;
constexpr int kFewestBiasDraws = 1000;
constexpr int kMostDraws = 100'000;

/// The contract's distribution for each element of the result, if the ranks draw independently.
std::vector<Distribution> declared(const BucketStep& bucket, const Slot& unit) {
  const Guarantees& guarantees = bucket.guarantees();
  const double ranks = bucket.ranks();
  std::vector<double> mean(unit.size);
  std::vector<Distribution> total(unit.size);
  for (int rank = 0; rank < bucket.ranks(); ++rank) {
    const std::vector<double> values = bucket.gradient(rank, unit);
    add_share(mean, values, ranks);
    const std::vector<Distribution> own = guarantees.distribution(unit, values);
    for (std::size_t i = 0; i < total.size(); ++i) {
      total[i].mean += own[i].mean / ranks;
      total[i].variance += own[i].variance / (ranks * ranks);
      total[i].spread += own[i].spread / ranks;
      total[i].bias += own[i].bias / ranks;
    }
  }
  return guarantees.compresses_mean ? guarantees.distribution(unit, mean) : total;
}

/// One unit's results so far, against what was declared for each of them.
class UnitResults {
 public:
  void add(const BucketStep& bucket, const Slot& unit) {
    const std::vector<Distribution> expected = declared(bucket, unit);
    const std::vector<double> results = bucket.result(0, unit).values();
    const Rounding rounding =
        averaging(bucket) + Rounding::of(bucket.guarantees().wire, 4) + casts_out(bucket);
    Means inputs(bucket.ranks(), 0, results.size());
    for (int rank = 0; rank < bucket.ranks(); ++rank) {
      inputs.add(bucket.input(rank, unit));
    }
    elements_.resize(results.size());
    double largest = 0;
    double along = 0;
    double slack_along = 0;
    double squared_means = 0;
    for (std::size_t i = 0; i < results.size(); ++i) {
      auto [mean, variance, spread, bias] = expected[i];
      if (std::isnan(spread)) {
        observed_spread_ = std::max(observed_spread_, 2 * std::abs(results[i] - mean));
        undeclared_ = true;
        spread = 0;
      }
      along += results[i] * mean;
      squared_means += mean * mean;
      const double slack =
          bias + rounding.at((bucket.guarantees().headroom * inputs[i].magnitude) + spread);
      Element& element = elements_[i];
      element.results += results[i];
      element.means += mean;
      element.squared_spreads += spread * spread;
      element.slack += slack;
      slack_along += slack * std::abs(mean);
      squared_errors_ += (results[i] - mean) * (results[i] - mean);
      variances_ += variance;
      variance_slack_ += slack * ((2 * spread) + slack);
      squared_inputs_ += inputs[i].magnitude * inputs[i].magnitude;
      largest += spread * spread;
    }
    largest_squared_error_ = std::max(largest_squared_error_, largest);
    ++draws_;
    const double gain = along / squared_means;
    gains_ += gain;
    squared_gains_ += gain * gain;
    gain_slack_ += slack_along / squared_means;
  }

  void check(const std::string& name, Tally& tally) const {
    if (elements_.empty() || squared_inputs_ == 0 ||
        (undeclared_ && draws_ < kFewestToShowSpread)) {
      return;
    }
    // Hoeffding's inequality, for all the elements at once.
    const auto size = static_cast<double>(elements_.size());
    const double surprise = std::log(2 * size / kFalseAlarm);
    double widest = 0;
    for (std::size_t i = 0; i < elements_.size(); ++i) {
      const Element& element = elements_[i];
      const double bound =
          (std::sqrt((element.squared_spreads + (draws_ * observed_spread_ * observed_spread_)) *
                     surprise / 2) +
           element.slack) /
          draws_;
      tally.require_near({"biased", "the mean of the results is not their declared expectation"},
                         {0, name, i}, element.means / draws_, element.results / draws_, bound);
      widest = std::max(widest, bound);
    }
    // With no declared variance, the test above is weak for a sparse result. So also test the mean
    // gain along the expectation, which is close to normal. Seven deviations leave a wide margin.
    if (const double gain = gains_ / draws_;
        undeclared_ && std::isfinite(squared_gains_ + gain_slack_)) {
      const double deviation =
          std::sqrt(std::max(0.0, (squared_gains_ / draws_) - (gain * gain)) / draws_);
      tally.require_near(
          {"wrong-scale", "on average the result is another multiple of the mean gradient than 1"},
          {0, name}, 1, gain, (7 * deviation) + (gain_slack_ / draws_));
    }
    // Bernstein's inequality. A squared error lies in [0, b], so its variance is at most b times
    // its mean.
    const double reach = largest_squared_error_ * std::log(2 / kFalseAlarm);
    if (!std::isnan(variances_)) {
      tally.require_near(
          {"wrong-variance", "the mean squared error is not the declared variance"}, {0, name},
          variances_ / draws_, squared_errors_ / draws_,
          (std::sqrt(2 * reach * variances_) + (2 * reach / 3) + variance_slack_) / draws_);
    }
    tally.resolution =
        std::max(tally.resolution, widest / std::sqrt(squared_inputs_ / draws_ / size));
    ++tally.checked;
  }

 private:
  // Everything is summed over the draws.
  struct Element {
    double results = 0;
    double means = 0;
    double squared_spreads = 0;
    double slack = 0;
  };
  std::vector<Element> elements_;
  double squared_errors_ = 0;
  double variances_ = 0;
  double variance_slack_ = 0;
  double squared_inputs_ = 0;
  double largest_squared_error_ = 0;
  double draws_ = 0;
  double gains_ = 0;
  double squared_gains_ = 0;
  double gain_slack_ = 0;
  bool undeclared_ = false;
  double observed_spread_ = 0;  ///< If no spread is declared: twice the unit's largest error.
};

Checker begin_unbiased(const RunContext& context) {
  if (!context.scenario.steady) {
    return {};
  }
  return [last = context.scenario.iterations - 1, stops_early = context.stops_early,
          samples = std::map<std::pair<std::string, std::int64_t>, UnitResults>()](
             const Transition& transition, Tally& tally) mutable {
    for (const BucketStep& bucket : transition.buckets) {
      if (bucket.guarantees().distribution && !bucket.may_overflow()) {
        for (const Slot& unit : bucket.units()) {
          samples[{unit.name, unit.size}].add(bucket, unit);
        }
      }
    }
    const int iteration = transition.step.iteration;
    const bool looks = stops_early && iteration >= 31 && std::has_single_bit(iteration + 1U);
    if (iteration == last || looks) {
      Tally of_look;
      for (const auto& [key, sample] : samples) {
        sample.check(key.first, iteration == last ? tally : of_look);
      }
    }
  };
}

std::vector<Region> unbiased_regions(const SearchPlan& plan) {
  const auto draws =
      std::clamp<std::int64_t>(kDrawsPerCase * plan.cases, kFewestBiasDraws, kMostDraws);
  const std::optional<Case> value =
      bias_case(plan.subject, plan.overrides, plan.seed, static_cast<int>(draws));
  if (!value || !is_valid(value->scenario)) {
    return {};
  }
  const int first =
      plan.subject.capabilities().has_contract ? 0 : whole_warm_up(value->scenario, plan.subject);
  return {{.aspect = Aspect::plain,
           .name = "",
           .value = *value,
           .recorded_steps = plan.overrides.model ? 0 : first + kFewestBiasDraws}};
}

}  // namespace

void register_unbiased(std::vector<Property>& all) {
  all.push_back({.name = "unbiased",
                 .summary = "Averaged over many steps, random compression gives the mean gradient, "
                            "with the declared variance",
                 .hint = "Check that the rounding is random, that kept values are scaled up, and "
                         "that each step and rank draws new random numbers.",
                 .begin = begin_unbiased,
                 .regions = unbiased_regions,
                 .canaries = {Canary::zeros, Canary::flipped, Canary::scaled},
                 .position = 150});
}

}  // namespace gradrig
