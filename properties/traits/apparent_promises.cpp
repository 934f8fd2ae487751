#include "properties/traits/apparent_promises.hpp"

#include <algorithm>

#include "properties/cases/generators.hpp"
#include "properties/examine.hpp"
#include "properties/faults.hpp"
#include "properties/state/feedback_form.hpp"
#include "properties/traits/measures.hpp"
#include "properties/traits/residual_in_sight.hpp"
#include "sim/scenario/event_type.hpp"

namespace gradrig {
namespace {

/// In float32 unless the user has said otherwise, and with no rebuild.
Scenario plain_scenario(const std::vector<Parameter>& parameters,
                        const ScenarioOverrides& overrides) {
  Scenario plain{.model = Model::sequential(parameters), .ddp = {.find_unused_parameters = true}};
  ScenarioOverrides{.model = overrides.model,
                    .dtype = overrides.dtype,
                    .ranks = overrides.ranks,
                    .supported = overrides.supported,
                    .takes_parts = overrides.takes_parts}
      .apply(plain);
  return plain;
}

/// The largest error of any step, if `property` passes with those expectations.
std::optional<double> error_if_kept(const Subject& subject, const Scenario& scenario,
                                    const Expectations& promise, std::string_view property) {
  double error = 0;
  const Case value{.scenario = scenario, .hook = "", .apparent = promise};
  try {
    const Examination examination = examine(scenario, *value.subject(subject),
                                            {.properties = {&property_named(property)},
                                             .brief = true,
                                             .on_step = [&](const Step& step) {
                                               require_no_fault(step);
                                               error = std::max(error, measure_step(step).error);
                                             }});
    const bool kept = !examination.run.fault && examination[property].verdict() == Verdict::pass;
    return kept ? std::optional(error) : std::nullopt;
  } catch (const UnsupportedError&) {
    return std::nullopt;
  }
}

std::int64_t largest_size(const Model& model) {
  return std::ranges::max(model.parameters, {}, &Parameter::size).size();
}

}  // namespace

ApparentPromises::ApparentPromises(const Subject& subject, const ScenarioOverrides& overrides) {
  const Expectations declared = subject.capabilities().expected;
  if (declared.lossless || declared.error_feedback || declared.unbiased ||
      subject.capabilities().kind == "optimizer") {
    return;
  }
  // Many hooks compress only large tensors, or only between many ranks.
  plain_ =
      plain_scenario({{"large", {280, 256}}, {"matrix", {16, 16}}, {"vector", {20}}}, overrides);
  plain_.iterations = kLongestShortWarmUp + 1;
  if (whole_warm_up(plain_, subject) < plain_.iterations &&
      error_if_kept(subject, plain_, {.lossless = true}, "exactness")) {
    plain_.ranks = overrides.ranks.value_or(8);
    seen_.lossless = error_if_kept(subject, plain_, {.lossless = true}, "exactness").has_value();
    return;
  }
  plain_ = plain_scenario({{"wide", {4, 96}}, {"matrix", {16, 16}}, {"vector", {20}}}, overrides);
  plain_.ranks = overrides.ranks.value_or(4);
  plain_.iterations = whole_warm_up(plain_, subject) + 5;
  // Require a real error, since a plain cast also passes by losing no more than its rounding.
  const bool conserves =
      error_if_kept(subject, plain_, {.error_feedback = true}, "conservation") > 0.05;
  std::optional<double> kept;
  try {
    kept = conserves ? 1 : share_of_residual_kept(subject, plain_);
  } catch (const UnsupportedError&) {
    return;
  }
  if (kept > 0 && kept < 1) {
    decay_ = kept;
  } else if (kept && *kept <= 1) {
    seen_.error_feedback = feedback_form(subject, plain_).is_plain();
  }
}

std::optional<Expectations> ApparentPromises::in(const Scenario& scenario) const {
  if (!seen_.lossless && !seen_.error_feedback) {
    return std::nullopt;
  }
  const auto uses = [](const Scenario& of, DType dtype) {
    return std::ranges::count(of.model.parameters, dtype, &Parameter::dtype) > 0;
  };
  const bool within = scenario.ranks <= plain_.ranks && scenario.iterations <= plain_.iterations &&
                      scenario.model.size() <= plain_.model.size() &&
                      largest_size(scenario.model) <= largest_size(plain_.model) &&
                      (!uses(scenario, DType::float64) || uses(plain_, DType::float64));
  // A hook that is told of a new loss scale rightly changes its residual, and one may add
  // weight decay.
  const bool tame = !scenario.trace && scenario.pattern == Pattern::normal &&
                    scenario.no_sync() == 0 && !has_overflow_event(scenario) &&
                    !scenario.has("loss-scale") && !scenario.has("weights");
  return within && tame ? std::optional(seen_) : std::nullopt;
}

}  // namespace gradrig
