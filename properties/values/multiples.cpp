#include "properties/values/multiples.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "properties/traits/measures.hpp"
#include "sim/base/vectors.hpp"

namespace gradrig {
namespace {

/// The largest relative error of a nearly exact result. 4-bit codes come close to it; signs and
/// sparse results are far coarser.
constexpr double kNearlyExact = 0.2;
/// With fewer elements, any result may be a multiple by chance.
constexpr std::size_t kFewestForMultiple = 16;

/// Runs a step with the same fresh gradients on every rank. Returns, by id, the parameters whose
/// results are nearly exact up to a factor.
std::map<std::size_t, Multiple> next_multiples(LawRun& run, const Scenario& scenario, int draw,
                                               double magnitude) {
  run.gradients.assign(scenario.ranks, scaled(normal_gradients(scenario, draw), magnitude));
  const ModelValues results = run.next();
  std::map<std::size_t, Multiple> all;
  for (std::size_t id = 0; id < results.size(); ++id) {
    const std::vector<double>& gradient = run.gradients.front()[id];
    if (const std::optional<Multiple> multiple = multiple_of(results[id], gradient)) {
      all[id] = *multiple;
    }
  }
  return all;
}

/// Runs three steps, to rule out other causes of a factor: momentum breaks the match in the second,
/// and clipping changes the factor in the third. Returns the first step's multiples.
std::map<std::size_t, Multiple> require_factor_of_one(const RunContext& context, Tally& tally) {
  const Scenario& scenario = context.scenario;
  LawRun run(context);
  const std::map<std::size_t, Multiple> first = next_multiples(run, scenario, 0, 1);
  std::map<std::size_t, Multiple> wrong = first;
  std::erase_if(wrong, [&](const auto& entry) { return entry.second.is_one(run.rounding); });
  for (std::size_t id = 0; id < scenario.model.parameters.size(); ++id) {
    if (first.contains(id) && !wrong.contains(id)) {
      const Multiple& own = first.at(id);
      tally.sensitivity =
          std::max(tally.sensitivity, std::abs(own.factor - 1) + own.bound(run.rounding));
    } else if (std::cmp_greater_equal(scenario.model.parameters[id].size(), kFewestForMultiple)) {
      tally.sensitivity = 1;
    }
  }
  for (int draw = 1; draw <= 2 && !wrong.empty(); ++draw) {
    const auto next = next_multiples(run, scenario, draw, draw == 1 ? 1 : 8);
    std::erase_if(wrong, [&](const auto& entry) {
      const auto found = next.find(entry.first);
      return found == next.end() ||
             !Multiple{found->second.factor / entry.second.factor, entry.second.error}.is_one(
                 run.rounding);
    });
  }
  if (!wrong.empty()) {
    const auto& [id, multiple] = *wrong.begin();
    throw Violation(
        {"wrong-scale", "the result is another multiple of the mean gradient than 1"},
        {.parameter = scenario.model.parameters[id].name}, {},
        {fmt::format("it is {:.3g} times the mean at each of three steps with new gradients, "
                     "whatever their size",
                     multiple.factor)});
  }
  return first;
}

/// Fails if small gradients come out at the wrong size. Neither underflow, which loses digits, nor
/// clipping, which shrinks only large gradients, explains that.
void require_size_of_small_gradients(const RunContext& context) {
  const Scenario& scenario = context.scenario;
  // The last is float16's smallest normal value.
  for (const double magnitude : {0x1p-6, 0x1p-10, 0x1p-14}) {
    LawRun run(context,
               std::vector(scenario.ranks, scaled(normal_gradients(scenario, 0), magnitude)));
    const auto multiples = next_multiples(run, scenario, 1, magnitude);
    // Allow a factor of 2, since an epsilon in a divisor changes the size by less.
    if (const auto found = multiples.find(0);
        found != multiples.end() && std::abs(std::log2(found->second.factor)) > 1) {
      throw Violation({"scale-saturates", "small gradients come out with the wrong size"},
                      {.parameter = scenario.model.parameters.front().name}, {},
                      {fmt::format("gradients of about {:.2g} come out {:.2g} times as large, and "
                                   "those of about 1 as they are",
                                   magnitude, found->second.factor)});
    }
  }
}

/// The first parameter's error when the odd ranks' gradients are `share` times the others'.
double error_with_odd_ranks_at(const RunContext& context, double share) {
  const Scenario& scenario = context.scenario;
  std::vector<ModelValues> gradients;
  std::vector<double> mean(scenario.model.parameters.front().size());
  for (int rank = 0; rank < scenario.ranks; ++rank) {
    gradients.push_back(scaled(normal_gradients(scenario, rank), rank % 2 == 1 ? share : 1));
    add_share(mean, gradients.back().front(), scenario.ranks);
  }
  return distance(LawRun(context, std::move(gradients)).next().front(), mean) / norm(mean);
}

/// Gives the ranks gradients of unequal size. Even dropping the small ones would add no more than
/// their share to the error.
void require_each_ranks_own_scale(const RunContext& context) {
  constexpr double kShare = 1.0 / 8;
  const double equal = error_with_odd_ranks_at(context, 1);
  const double unequal = equal <= kNearlyExact ? error_with_odd_ranks_at(context, kShare) : 0;
  if (unequal > 2 * (equal + kShare)) {
    throw Violation(
        {"scale-of-another-rank", "the result is far off once the ranks' gradients differ in size"},
        {.parameter = context.scenario.model.parameters.front().name}, {},
        {fmt::format("its relative error is {:.2g} with equal sizes, and {:.2g} where every other "
                     "rank's gradient is an eighth as large",
                     equal, unequal)});
  }
}

}  // namespace

std::optional<Multiple> multiple_of(std::span<const double> result,
                                    std::span<const double> gradient) {
  const double along = dot(result, gradient);
  const double squares = dot(gradient, gradient);
  const double error =
      std::sqrt(std::max(0.0, (dot(result, result) * squares / (along * along)) - 1));
  return gradient.size() >= kFewestForMultiple && along > 0 && error <= kNearlyExact
             ? std::optional(Multiple{along / squares, error})
             : std::nullopt;
}

Checker begin_odd_steps() {
  return [factors = std::vector<double>()](const Transition& transition, Tally& /*tally*/) mutable {
    if (transition.buckets.size() != transition.step.layout->size()) {
      return;
    }
    const ParameterStep& parameter = transition.step.parameters.front();
    const auto multiple = parameter.sharded ? std::nullopt
                                            : multiple_of(parameter.results.front().values(),
                                                          mean_gradient(parameter));
    // A wrong divisor is off by at least a factor of 2.
    const auto is_one = [](double factor) { return std::abs(std::log2(factor)) < 0.25; };
    const auto is_other = [](double factor) { return std::abs(std::log2(factor)) > 0.75; };
    factors.push_back(multiple ? multiple->factor : NAN);
    if (const auto last = factors.rbegin();
        factors.size() >= 3 && is_one(last[2]) && is_other(last[1]) && is_one(last[0])) {
      throw Violation(
          {"wrong-scale", "the result is another multiple of the mean gradient than 1"},
          {.parameter = parameter.name}, {},
          {fmt::format(
              "it is {:.3g} times the mean in the step before this, and the mean before and after",
              last[1])});
    }
  };
}

void check_multiples(const RunContext& context, Tally& tally) {
  const std::map<std::size_t, Multiple> multiples = require_factor_of_one(context, tally);
  tally.checked += std::ssize(multiples);
  if (const auto first = multiples.find(0); context.scenario.steady && first != multiples.end() &&
                                            std::abs(first->second.factor - 1) <= kNearlyExact) {
    require_each_ranks_own_scale(context);
    try {
      require_size_of_small_gradients(context);
    } catch (const UnusableRun&) {
      return;  // Squares of such gradients need not fit float16.
    }
  }
}

}  // namespace gradrig
