#include "properties/traits/residual_in_sight.hpp"

#include <algorithm>

#include "properties/faults.hpp"
#include "properties/state/found_state.hpp"
#include "properties/values/law_run.hpp"
#include "sim/base/vectors.hpp"
#include "sim/step/rounding.hpp"

namespace gradrig {
namespace {

/// The least-squares share of `old` in `residual`. Snaps to 0 or 1 within four standard errors.
std::optional<double> fitted_share(std::span<const double> residual, std::span<const double> old,
                                   std::span<const double> unsent, double least, double rounding) {
  std::vector<double> rest(residual.begin(), residual.end());
  add_share(rest, unsent, -1);
  const double share = dot(rest, old) / dot(old, old);
  for (std::size_t i = 0; i < rest.size(); ++i) {
    rest[i] -= share * old[i];
  }
  // Rule out look-alikes. A copy of the gradient resembles a sparse method's residual, but still
  // holds what was sent. A momentum resembles the negated residual, but lacks the gradient.
  if (!(2 * norm(rest) <= std::min(norm(residual), least))) {
    return std::nullopt;
  }
  const double tolerance = rounding + (4 * norm(rest) / norm(old) / std::sqrt(rest.size()));
  if (std::abs(share - 1) <= tolerance) {
    return 1;
  }
  return std::abs(share) <= tolerance ? 0 : share;
}

std::optional<double> share_for(const BucketStep& bucket, const Slot& slot,
                                std::span<const double> unsent, const FoundState& before,
                                const FoundState& now) {
  const DType dtype = bucket.layout().dtype;
  const double least =
      std::min(norm(bucket.result(0, slot).values()), norm(mean_input(bucket, slot)));
  for (const FoundView& view : now.means(slot.id)) {
    for (const FoundView& old : before.means(slot.id)) {
      // A residual in a narrower dtype is meant to lose something.
      if (old.tensor->name != view.tensor->name || old.offset != view.offset ||
          traits(view.tensor->by_rank.front().dtype()).roundoff > traits(dtype).roundoff) {
        continue;
      }
      // Hooks store either sign, and may divide the gradients by the number of ranks first.
      for (const double scale : {1.0, -1.0, 1.0 * bucket.ranks()}) {
        std::vector<double> in_its_units(unsent.size());
        add_share(in_its_units, unsent, scale);
        if (const auto share = fitted_share(view.values, old.values, in_its_units,
                                            least / std::abs(scale), 16 * traits(dtype).roundoff)) {
          return share;
        }
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<double> share_of_residual_kept(const Subject& subject, const Scenario& scenario) {
  Step earlier;
  Step step;
  for (Simulation simulation(scenario, subject, {.finds_state = true}); !simulation.done();) {
    earlier = std::exchange(step, simulation.step());
    require_no_fault(step);
  }
  const std::vector<RankState> no_state;
  const Transition transition(no_state, step);
  if (transition.buckets.empty() || earlier.ranks.empty()) {
    return std::nullopt;
  }
  const FoundState before(earlier);
  const FoundState now(step);
  // The largest parameter gives the best fit.
  std::map<std::int64_t, double> by_size;
  for (const BucketStep& bucket : transition.buckets) {
    for (const Slot& slot : bucket.layout().slots) {
      std::vector<double> unsent = mean_input(bucket, slot);
      const double given = norm(unsent);
      add_share(unsent, bucket.result(0, slot).values(), -1);
      if (norm(unsent) <= black_box_rounding(bucket, step.collectives).relative * given) {
        continue;
      }
      const std::optional<double> share = share_for(bucket, slot, unsent, before, now);
      if (!share) {
        return std::nullopt;
      }
      by_size[slot.size] = *share;
    }
  }
  return by_size.empty() ? std::nullopt : std::optional(by_size.rbegin()->second);
}

}  // namespace gradrig
