#include "properties/state/feedback_form.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

#include "properties/state/found_state.hpp"
#include "sim/base/vectors.hpp"
#include "sim/scenario/gradients.hpp"
#include "sim/step/rounding.hpp"

namespace gradrig {
namespace {

constexpr int kStepsToFit = 4;
constexpr int kSteadyStepsOfEstimate = 16;

/// One step of a model with one parameter.
struct Observation {
  std::vector<double> gradient;
  std::vector<double> result;
  std::vector<FoundView> views;
  double tolerance;  ///< The rounding bound, in norm.
  bool compressed;
  bool of_optimiser;
};

/// Throws UnsupportedError if the step is of no use.
Observation observe_next(Simulation& simulation) {
  const Step step = simulation.step();
  const std::vector<RankState> no_state;
  const Transition transition(no_state, step);
  if (transition.buckets.empty() || std::isinf(transition.buckets[0].record(0).result.peak())) {
    throw UnsupportedError("the step gave no finite result");
  }
  const BucketStep& bucket = transition.buckets.front();
  const Slot& slot = bucket.layout().slots.front();
  const double peak = std::max(bucket.record(0).input.peak(), bucket.record(0).result.peak());
  return {mean_input(bucket, slot),
          bucket.result(0, slot).values(),
          FoundState(step).means(0),
          black_box_rounding(bucket, step.collectives).at(peak) * std::sqrt(slot.size),
          bucket.guarantees().idle_reason.empty(),
          has_weights(step)};
}

Eigen::Map<const Eigen::VectorXd> vector_of(std::span<const double> values) {
  return {values.data(), std::ssize(values)};
}

/// Momentum correction comes plain, in Nesterov's form, or as a moving average.
bool is_momentum(const FeedbackForm& form) {
  const double momentum = std::abs(form.momentum / form.scale);
  const std::array gradients{1.0, 1 + std::sqrt(momentum), 1 - momentum};
  return momentum > 0.01 && momentum < 0.9999 &&
         std::ranges::any_of(
             gradients, [&](double due) { return std::abs(form.gradient - due) < 0.01 * due; });
}

/// Fits the form by least squares. An optimiser's residual may be its own momentum, and so decay.
std::optional<FeedbackForm> fit(const Observation& now, const FoundView& residual,
                                const FoundView& old_residual, const FoundView& momentum) {
  Eigen::MatrixX3d terms(now.gradient.size(), 3);
  terms << vector_of(now.gradient), vector_of(momentum.values),
      vector_of(old_residual.values) - vector_of(residual.values);
  const Eigen::Vector3d weights =
      (terms.transpose() * terms).ldlt().solve(terms.transpose() * vector_of(now.result));
  const bool fits = ((terms * weights) - vector_of(now.result)).norm() <= now.tolerance;
  const FeedbackForm form{weights[0], weights[1], weights[2]};
  const double decay = -form.momentum / form.scale;
  const bool known =
      std::ranges::equal(momentum.values, old_residual.values)
          ? now.of_optimiser && std::abs(form.gradient - 1) < 0.01 && decay > -1e-6 && decay < 0.5
          : is_momentum(form);
  return fits && known ? std::optional(form) : std::nullopt;
}

std::optional<FeedbackForm> momentum_form(const Observation& before, const Observation& now) {
  for (const FoundView& residual : now.views) {
    const auto old = std::ranges::find_if(before.views, [&](const FoundView& view) {
      return view.tensor->name == residual.tensor->name && view.offset == residual.offset;
    });
    for (const FoundView& momentum : before.views) {
      if (const auto form =
              old == before.views.end() ? std::nullopt : fit(now, residual, *old, momentum)) {
        return form;
      }
    }
  }
  return std::nullopt;
}

/// Tells an EF21 estimate from a copy of the latest message. Both average to the result, but only
/// the estimate approaches a steady gradient.
bool keeps_estimates(Simulation& simulation, Observation now) {
  const double first = distance(now.result, now.gradient);
  double error = first;
  for (int step = 0; step < kSteadyStepsOfEstimate; ++step) {
    const auto is_result = [&](const FoundView& view) {
      return distance(view.values, now.result) <= now.tolerance;
    };
    if (std::ranges::none_of(now.views, is_result)) {
      return false;
    }
    now = observe_next(simulation);
    const double earlier = std::exchange(error, distance(now.result, now.gradient));
    if (error > (1.001 * earlier) + now.tolerance) {
      return false;
    }
  }
  return error < 0.995 * first;
}

FeedbackForm form_in(const Subject& subject, const Scenario& scenario, int longest_warm_up) {
  Simulation simulation(scenario, subject, {.finds_state = true});
  int draw = 0;
  simulation.take_gradients_from([&](const GradientKey& key, const Tensor& gradient) {
    fill_gradient(scenario, {draw, key.rank, key.parameter}, gradient);
  });
  Observation now = observe_next(simulation);
  Observation before = now;
  for (int steps = 0; steps < kStepsToFit && draw < longest_warm_up + kStepsToFit;) {
    ++draw;
    before = std::exchange(now, observe_next(simulation));
    steps += now.compressed ? 1 : 0;
  }
  if (const std::optional<FeedbackForm> form = momentum_form(before, now)) {
    return *form;
  }
  return {.estimates = keeps_estimates(simulation, now)};
}

}  // namespace

FeedbackForm feedback_form(const Subject& subject, const Scenario& like) {
  for (const DType dtype : {DType::float32, like.model.parameters.front().dtype}) {
    const Scenario scenario{Model::sequential({{"matrix", {16, 256}, dtype}}),
                            like.ranks <= 8 ? like.ranks : 2};
    try {
      return form_in(subject, scenario, like.iterations);
    } catch (const UnsupportedError&) {
      continue;
    }
  }
  return {};
}

}  // namespace gradrig
