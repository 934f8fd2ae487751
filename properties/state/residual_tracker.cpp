#include "properties/state/residual_tracker.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "properties/non_finite.hpp"
#include "sim/base/vectors.hpp"
#include "sim/step/rounding.hpp"

namespace gradrig {
namespace {

/// A momentum's own sums round too, and no drain can give a second opinion on it.
constexpr double kMomentumSlack = 4;
/// A miss of this many bounds is not the bound's fault.
constexpr double kPlainMiss = 8;

bool matches(std::span<const double> owed, std::span<const double> kept, double scale,
             double bound) {
  return std::ranges::equal(owed, kept,
                            [=](double a, double b) { return std::abs(a - (scale * b)) <= bound; });
}

}  // namespace

/// One parameter in one step.
struct ResidualTracker::Entry {
  const Slot& slot;
  DType dtype;
  int iteration;
  double ranks;
  std::vector<double> gradient;
  std::vector<double> result;
  std::vector<double> owed;  ///< In the plain form.
  Rounding rounding;
  double peak;  ///< Of the step's gradients and results, and the residuals before it.

  [[nodiscard]] double bound(double kept = 0) const { return rounding.at(std::max(peak, kept)); }
};

std::optional<ResidualTracker::Account> ResidualTracker::holding(const Entry& entry,
                                                                 std::vector<double> owed) const {
  const double slack = form().is_plain() ? 1 : kMomentumSlack;
  std::optional<Account> best;
  double least_miss = HUGE_VAL;
  const auto consider = [&](const std::optional<FoundView>& view, double scale, double peak) {
    const std::span<const double> kept = view ? view->values : owed;
    if (!matches(owed, kept, scale, slack * entry.bound(peak))) {
      return;
    }
    std::vector<double> values(owed.size());
    std::ranges::transform(kept, values.begin(), [=](double value) { return scale * value; });
    if (const double miss = distance(owed, values); miss < least_miss) {
      least_miss = miss;
      best = Account{std::move(values), view, {}, peak};
    }
  };
  consider(std::nullopt, 0, 0);
  const std::vector<FoundView> views = now_.means(entry.slot.id);
  // The sign is a matter of taste, and the gradients may be divided by the ranks first.
  for (const double scale : {1.0, -1.0, entry.ranks, form().scale}) {
    for (const FoundView& view : views) {
      // A tensor that is not the residual must not widen the bound without limit.
      consider(view, scale,
               std::min(std::abs(scale) * view.tensor->peak,
                        entry.peak * (kPlainMiss + (2 * entry.ranks))));
    }
  }
  if (best) {
    return best;
  }
  // In a two-stage exchange, each rank also keeps what it did not send of its own segment.
  const std::vector<FoundView> segments = now_.segments(entry.slot.id);
  for (const FoundView& view : views) {
    std::vector<double> rest = owed;
    add_share(rest, view.values, -1);
    for (const FoundView& segment : segments) {
      if (matches(rest, segment.values, 1, 2 * entry.bound())) {
        std::ranges::transform(view.values, segment.values, owed.begin(), std::plus());
        return Account{std::move(owed), view, {}, view.tensor->peak + segment.tensor->peak};
      }
    }
  }
  return std::nullopt;
}

std::optional<ResidualTracker::Account> ResidualTracker::with_momentum(const Entry& entry) const {
  std::vector<FoundView> momenta = before_.means(entry.slot.id);
  momenta.emplace_back();  // There may be none yet.
  for (const FoundView& momentum : momenta) {
    std::vector<double> added(entry.owed.size());
    std::vector<double> owed = entry.owed;
    for (std::size_t i = 0; i < added.size(); ++i) {
      added[i] = ((form().gradient - 1) * entry.gradient[i]) +
                 (momentum.tensor ? form().momentum * momentum.values[i] : 0);
      owed[i] += added[i];
    }
    if (std::optional<Account> account = holding(entry, std::move(owed))) {
      account->from_momentum = std::move(added);
      return account;
    }
  }
  return std::nullopt;
}

/// Each rank may also keep the result itself, which shows nothing where their own estimates differ.
std::optional<ResidualTracker::Account> ResidualTracker::as_estimate(const Entry& entry) const {
  const std::vector<FoundView> views = now_.means(entry.slot.id);
  const auto is_own = [](const FoundView& view) { return !view.tensor->same_on_all_ranks; };
  const FoundView* last = residual(entry.slot.id);
  const bool ranks_differ = std::ranges::any_of(views, [&](const FoundView& view) {
    return is_own(view) && (last == nullptr || view.tensor->name == last->tensor->name);
  });
  for (const bool own : {true, false}) {
    for (const FoundView& view : views) {
      const double peak = std::max(entry.peak, view.tensor->peak);
      if (is_own(view) == own && (own || !ranks_differ) &&
          matches(entry.result, view.values, 1, (entry.iteration + 1) * entry.bound(peak))) {
        return Account{std::vector<double>(entry.owed.size()), view, {}, peak};
      }
    }
  }
  return std::nullopt;
}

void ResidualTracker::settle(const Entry& entry) {
  const auto in_its_form = [&] {
    return form().estimates ? as_estimate(entry)
                            : (form().is_plain() ? std::nullopt : with_momentum(entry));
  };
  std::optional<Account> account = in_its_form();
  // A warm-up, or a small parameter, may go without the momentum.
  account = account ? account : holding(entry, entry.owed);
  if (!account && !form_ && !now_.means(entry.slot.id).empty()) {
    form_ = feedback_form(subject_, scenario_);
    account = in_its_form();
  }
  if (account) {
    accounts_[entry.slot.id] = std::move(*account);
  } else {
    record_loss(entry);
  }
}

void ResidualTracker::record_loss(const Entry& entry) {
  Violation& loss = loss_.emplace(
      Symptom("residual-lost", form().estimates
                                   ? "the result is not the mean of the ranks' estimates"
                                   : "what has not been delivered is nowhere in the state"),
      Where{.parameter = entry.slot.name});
  const FoundView* last = residual(entry.slot.id);
  if (last == nullptr) {
    return;
  }
  const std::string& name = last->tensor->name;
  loss.details.push_back(fmt::format("{} held the {} of '{}' up to iteration {}, but not after {}",
                                     name, form().estimates ? "estimate" : "residual",
                                     entry.slot.name, entry.iteration - 1, entry.iteration));
  if (const DType kept = last->tensor->by_rank.front().dtype();
      traits(kept).roundoff > traits(entry.dtype).roundoff) {
    loss.details.push_back(fmt::format("{} is {}, and the gradients are {}", name, name_of(kept),
                                       name_of(entry.dtype)));
  }
  const std::vector<FoundView> views = now_.means(entry.slot.id);
  const auto is_near = [&](const FoundView& view) {
    const double bound = kPlainMiss * entry.bound(view.tensor->peak);
    return std::ranges::any_of(std::array{1.0, -1.0, entry.ranks}, [&](double scale) {
      return matches(entry.owed, view.values, scale, bound);
    });
  };
  plain_to_see_ = std::ranges::none_of(views, is_near) &&
                  std::ranges::any_of(views, [&](const FoundView& view) {
                    return view.tensor->name == name && view.offset == last->offset;
                  });
}

void ResidualTracker::add(const Transition& transition) {
  if (loss_) {
    return;
  }
  before_ = std::exchange(now_, FoundState(transition.step));
  // Parameters may share a scale, also across buckets.
  std::map<DType, double> peaks;
  for (const BucketStep& bucket : transition.buckets) {
    double& peak = peaks[bucket.layout().dtype];
    peak = std::max({peak, largest_input(bucket), bucket.record(0).result.peak()});
    for (const Slot& slot : bucket.layout().slots) {
      peak = std::max(peak, accounts_[slot.id].peak);
    }
  }
  for (const BucketStep& bucket : transition.buckets) {
    const double peak = peaks[bucket.layout().dtype];
    for (const Slot& slot : bucket.layout().slots) {
      Entry entry{slot,
                  bucket.layout().dtype,
                  transition.step.iteration,
                  1.0 * bucket.ranks(),
                  mean_input(bucket, slot),
                  bucket.result(0, slot).values(),
                  accounts_[slot.id].owed,
                  black_box_rounding(bucket, transition.step.collectives),
                  peak};
      entry.owed.resize(slot.size);
      add_share(entry.owed, entry.gradient, 1);
      add_share(entry.owed, entry.result, -1);
      if (!loss_) {
        settle(entry);
      }
    }
  }
}

std::span<const double> ResidualTracker::from_momentum(int id) const {
  const auto found = accounts_.find(id);
  return found == accounts_.end() ? std::span<const double>() : found->second.from_momentum;
}

const FoundView* ResidualTracker::residual(int id) const {
  const auto found = accounts_.find(id);
  if (found == accounts_.end()) {
    return nullptr;
  }
  const std::optional<FoundView>& view = found->second.view;
  return view ? &*view : nullptr;
}

}  // namespace gradrig
