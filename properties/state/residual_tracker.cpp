#include "properties/state/residual_tracker.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "properties/non_finite.hpp"
#include "sim/base/vectors.hpp"
#include "sim/step/rounding.hpp"

namespace gradrig {
namespace {

/// Momentum adds rounding errors of its own, and no drain can double-check a failure.
constexpr double kMomentumSlack = 4;
/// An error of this many bounds cannot be blamed on a bound that is too tight.
constexpr double kPlainMiss = 8;
constexpr int kMostAccounts = 6;

bool matches(std::span<const double> owed, std::span<const double> kept, double scale,
             double bound) {
  return std::ranges::equal(owed, kept,
                            [=](double a, double b) { return std::abs(a - (scale * b)) <= bound; });
}

bool is_same_place(const std::optional<FoundView>& a, const std::optional<FoundView>& b) {
  return a && b ? a->tensor->name == b->tensor->name && a->offset == b->offset : !a && !b;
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
  Rounding rounding;
  double peak;  ///< The largest of the step's gradients, results and old residuals.

  /// In the plain form.
  [[nodiscard]] std::vector<double> owed_after(const Account& before) const {
    std::vector<double> owed = before.owed;
    owed.resize(slot.size);
    add_share(owed, gradient, 1);
    add_share(owed, result, -1);
    return owed;
  }
  [[nodiscard]] double bound(double kept = 0) const { return rounding.at(std::max(peak, kept)); }
};

/// The first account is an empty residual.
ResidualTracker::Accounts ResidualTracker::any_in(const FoundState& state, int id,
                                                  double ranks) const {
  Accounts all(1);
  for (const FoundView& view : state.means(id)) {
    all.front().peak = std::max(all.front().peak, view.tensor->peak);
    for (const double scale : std::set{1.0, -1.0, ranks, form().scale}) {
      std::vector<double> kept(view.values.size());
      add_share(kept, view.values, 1 / scale);
      all.push_back({kept, view, view.tensor->peak});
      for (const FoundView& segment : scale == 1 ? state.segments(id) : std::vector<FoundView>()) {
        add_share(all.emplace_back(Account{kept, view, view.tensor->peak}).owed, segment.values, 1);
      }
    }
  }
  return all;
}

ResidualTracker::Accounts ResidualTracker::holding(const Entry& entry,
                                                   const std::vector<double>& owed) const {
  const double slack = form().is_plain() ? 1 : kMomentumSlack;
  Accounts all;
  const auto add = [&](std::vector<double> kept, const std::optional<FoundView>& view,
                       double peak) {
    const double miss = distance(owed, kept);
    all.push_back({std::move(kept), view, peak, miss});
  };
  if (matches(owed, owed, 0, slack * entry.bound())) {
    add(std::vector<double>(owed.size()), std::nullopt, 0);
  }
  const std::vector<FoundView> views = now_.means(entry.slot.id);
  // Hooks store either sign, and may divide the gradients by the number of ranks first.
  for (const double scale : {1.0, -1.0, entry.ranks, form().scale}) {
    for (const FoundView& view : views) {
      // A tensor that is not the residual must not widen the bound without limit.
      const double peak = std::min(std::abs(scale) * view.tensor->peak,
                                   entry.peak * (kPlainMiss + (2 * entry.ranks)));
      if (matches(owed, view.values, scale, slack * entry.bound(peak))) {
        std::vector<double> kept(owed.size());
        add_share(kept, view.values, 1 / scale);
        add(std::move(kept), view, peak);
      }
    }
  }
  // In a two-stage exchange, each rank also keeps what it did not send of its own segment.
  for (const FoundView& segment :
       all.empty() && form().is_plain() ? now_.segments(entry.slot.id) : std::vector<FoundView>()) {
    std::vector<double> rest = owed;
    add_share(rest, segment.values, -1);
    for (const FoundView& view : views) {
      if (matches(rest, view.values, 1, 2 * entry.bound())) {
        std::vector<double> kept(view.values.begin(), view.values.end());
        add_share(kept, segment.values, 1);
        add(std::move(kept), view, view.tensor->peak + segment.tensor->peak);
      }
    }
  }
  return all;
}

ResidualTracker::Accounts ResidualTracker::with_momentum(const Entry& entry,
                                                         const std::vector<double>& owed) const {
  std::vector<FoundView> momenta = before_.means(entry.slot.id);
  momenta.emplace_back();  // There may be none yet.
  Accounts all;
  for (const FoundView& momentum : momenta) {
    std::vector<double> added(owed.size());
    std::vector<double> total = owed;
    for (std::size_t i = 0; i < added.size(); ++i) {
      added[i] = ((form().gradient - 1) * entry.gradient[i]) +
                 (momentum.tensor ? form().momentum * momentum.values[i] : 0);
      total[i] += added[i];
    }
    for (Account& account : holding(entry, total)) {
      all.emplace_back(std::move(account)).from_momentum = added;
    }
  }
  return all;
}

/// Each rank may also keep a copy of the result. That is no evidence if the ranks' own estimates
/// differ.
ResidualTracker::Accounts ResidualTracker::as_estimate(const Entry& entry) const {
  const std::vector<FoundView> views = now_.means(entry.slot.id);
  const auto is_own = [](const FoundView& view) { return !view.tensor->same_on_all_ranks; };
  const FoundView* last = residual(entry.slot.id);
  const bool ranks_differ = std::ranges::any_of(views, [&](const FoundView& view) {
    return is_own(view) && last != nullptr && view.tensor->name == last->tensor->name;
  });
  Accounts all;
  for (const FoundView& view : views) {
    const double peak = std::max(entry.peak, view.tensor->peak);
    if ((is_own(view) || !ranks_differ) &&
        matches(entry.result, view.values, 1, (entry.iteration + 1) * entry.bound(peak))) {
      const double miss = is_own(view) ? distance(entry.result, view.values) : HUGE_VAL;
      all.push_back({{}, view, peak, miss});
    }
  }
  return all;
}

ResidualTracker::Accounts ResidualTracker::explanations(const Entry& entry) const {
  Accounts all = form().estimates ? as_estimate(entry) : Accounts();
  for (const Account& before : accounts_.at(entry.slot.id)) {
    const std::vector<double> owed = entry.owed_after(before);
    const std::size_t first = all.size();
    if (form().momentum != 0) {
      std::ranges::move(with_momentum(entry, owed), std::back_inserter(all));
    }
    // A warm-up, or a small parameter, may go without the momentum or the estimate.
    std::ranges::move(holding(entry, owed), std::back_inserter(all));
    for (Account& account : std::span(all).subspan(first)) {
      account.has_moved = !is_same_place(account.view, before.view);
    }
  }
  std::ranges::stable_sort(all, {}, &Account::miss);
  Accounts best;
  for (Account& account : all) {
    // Tied gradients give many accounts by chance. They must not crowd out one that stays in place.
    if (std::ranges::count(best, account.has_moved, &Account::has_moved) < kMostAccounts &&
        std::ranges::count(best, account.owed, &Account::owed) == 0) {
      best.push_back(std::move(account));
    }
  }
  return best;
}

const ResidualTracker::Entry* ResidualTracker::settle(const std::vector<Entry>& entries) {
  std::map<int, Accounts> settled;
  for (const Entry& entry : entries) {
    settled[entry.slot.id] = explanations(entry);
    if (settled[entry.slot.id].empty()) {
      return &entry;
    }
  }
  accounts_ = std::move(settled);
  return nullptr;
}

void ResidualTracker::fit_form(double ranks) {
  form_ = feedback_form(subject_, scenario_);
  // While the residual is small, a momentum looks like a plain residual, so the earlier accounts
  // may be wrong.
  for (auto& [id, earlier] : accounts_) {
    if (form().momentum != 0) {
      std::ranges::move(any_in(before_, id, ranks), std::back_inserter(earlier));
    }
  }
}

void ResidualTracker::record_loss(const Entry& entry) {
  Violation& loss = loss_.emplace(
      Symptom("residual-lost", form().estimates
                                   ? "the result is not the mean of the ranks' estimates"
                                   : "what has not been delivered is nowhere in the state"),
      Where{.parameter = entry.slot.name});
  const std::vector<FoundView> views = now_.means(entry.slot.id);
  const auto is_near = [&](const Account& before) {
    const std::vector<double> owed = entry.owed_after(before);
    return std::ranges::any_of(views, [&](const FoundView& view) {
      const double bound = kPlainMiss * entry.bound(view.tensor->peak);
      return std::ranges::any_of(std::array{1.0, -1.0, entry.ranks}, [&](double scale) {
        return matches(owed, view.values, scale, bound);
      });
    });
  };
  const Accounts& accounts = accounts_.at(entry.slot.id);
  is_large_ = std::ranges::none_of(accounts, is_near);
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
  plain_to_see_ =
      !is_near(accounts.front()) &&
      std::ranges::any_of(views, [&](const FoundView& view) { return is_same_place(view, *last); });
}

void ResidualTracker::start_from(const Transition& transition) {
  now_ = FoundState(transition.step);
  for (const BucketStep& bucket : transition.buckets) {
    for (const Slot& slot : bucket.layout().slots) {
      accounts_[slot.id] = any_in(now_, slot.id, bucket.ranks());
    }
  }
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
      peak = std::max(peak, accounts_.try_emplace(slot.id, 1).first->second.front().peak);
    }
  }
  std::vector<Entry> entries;
  for (const BucketStep& bucket : transition.buckets) {
    const DType dtype = bucket.layout().dtype;
    for (const Slot& slot : bucket.layout().slots) {
      entries.push_back({slot, dtype, transition.step.iteration, 1.0 * bucket.ranks(),
                         mean_input(bucket, slot), bucket.result(0, slot).values(),
                         black_box_rounding(bucket, transition.step.collectives), peaks[dtype]});
    }
  }
  const Entry* unexplained = settle(entries);
  if (unexplained != nullptr && !form_ && !now_.means(unexplained->slot.id).empty()) {
    fit_form(unexplained->ranks);
    unexplained = settle(entries);
  }
  if (unexplained != nullptr) {
    record_loss(*unexplained);
  }
}

std::span<const double> ResidualTracker::from_momentum(int id) const {
  const auto found = accounts_.find(id);
  return found == accounts_.end() ? std::span<const double>() : found->second.front().from_momentum;
}

const FoundView* ResidualTracker::residual(int id) const {
  const auto found = accounts_.find(id);
  if (found == accounts_.end()) {
    return nullptr;
  }
  const std::optional<FoundView>& view = found->second.front().view;
  return view ? &*view : nullptr;
}

}  // namespace gradrig
