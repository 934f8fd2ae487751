#include <algorithm>
#include <cmath>
#include <map>

#include "properties/property.hpp"
#include "sim/base/vectors.hpp"
#include "sim/step/comparison.hpp"
#include "sim/step/rounding.hpp"

namespace gradrig {
namespace {

/// One unit's history. A unit that is a whole bucket starts afresh with each layout.
class Account {
 public:
  void check(const BucketStep& bucket, const Slot& unit, Tally& tally) {
    const ResidualBound limit = bucket.guarantees().backlog(unit);
    if (steps_ >= limit.horizon()) {
      return;
    }
    std::vector<double> gradient(unit.size);
    std::vector<double> residual(unit.size);
    double gradient_norm = 0;
    double kept_norm = 0;
    double momentum_norm = 0;
    for (int rank = 0; rank < bucket.ranks(); ++rank) {
      const std::vector<double> own = bucket.gradient(rank, unit);
      add_share(gradient, own, bucket.ranks());
      add_share(residual, bucket.residual(bucket.after(rank), unit), bucket.ranks());
      gradient_norm += norm(own) / bucket.ranks();
      kept_norm += norm(bucket.residual(bucket.before(rank), unit)) / bucket.ranks();
      if (const auto& momenta = bucket.before(rank).momenta;
          steps_ == 0 && momenta.contains(unit.id)) {
        momentum_norm += norm(momenta.at(unit.id).values()) / bucket.ranks();
      }
    }
    const std::int64_t zeros = std::ranges::count(gradient, 0.0);
    guaranteed_ = guaranteed_ && (!limit.dense_only || zeros == 0 || zeros == unit.size);
    if (!guaranteed_) {
      return;
    }

    // Rounding acts on each rank's own residual, which may drift, and adds to what must be sent.
    inherited_ = steps_++ == 0 ? kept_norm : inherited_;
    inflow_ = std::max(inflow_, std::max(gradient_norm, momentum_norm) +
                                    norm_rounding(bucket, unit).at(gradient_norm + kept_norm) +
                                    (limit.floor * std::sqrt(unit.size)));
    const double bound = inherited_ + (limit.steps * inflow_);
    if (std::isfinite(bound)) {
      tally.require_near(
          bucket.result(0, unit).peak() == 0
              ? Symptom("no-update",
                        "the parameter gets no update, and the norm of its mean residual has "
                        "passed its bound")
              : Symptom("residual-unbounded", "the norm of the mean residual has passed its bound"),
          {.parameter = unit.name}, 0, norm(residual), bound);
      tally.checked += steps_ >= limit.horizon() ? 1 : 0;
    }
  }

 private:
  int steps_ = 0;
  double inherited_ = 0;  ///< The mean norm of the residuals at the start.
  double inflow_ = 0;     ///< The largest mean norm of the gradients, or of an inherited momentum.
  bool guaranteed_ = true;
};

Checker begin_delivery(const RunContext& context) {
  if (!context.scenario.steady) {
    return {};
  }
  return [accounts = std::map<std::string, Account>(), layout = std::shared_ptr<const Layout>()](
             const Transition& transition, Tally& tally) mutable {
    const bool is_new = std::exchange(layout, transition.step.layout) != transition.step.layout;
    if (is_new && std::ranges::any_of(transition.step.guarantees, &Guarantees::one_unit)) {
      accounts.clear();
    }
    for (const BucketStep& bucket : transition.buckets) {
      for (const Slot& unit : bucket.guarantees().backlog ? bucket.units() : std::vector<Slot>()) {
        if (!bucket.may_overflow()) {
          accounts[unit.name].check(bucket, unit, tally);
        } else if (!all_nan(bucket.result(0, unit))) {
          accounts.erase(unit.name);  // The step happened, but the bound does not cover it.
        }
      }
    }
  };
}

}  // namespace

void register_delivery(std::vector<Property>& all) {
  all.push_back({.name = "delivery",
                 .summary = "If the same gradient comes at every step, the residual stays bounded",
                 .hint = "Some values are never sent. Check whether the same elements are chosen "
                         "at every step, or whether the state is stuck, as a factor of zero is.",
                 .begin = begin_delivery,
                 .needs = {.state = true},
                 .position = 100});
}

}  // namespace gradrig
