#include "properties/job/residual.hpp"

#include <algorithm>

#include "sim/base/vectors.hpp"

namespace gradrig::job {
namespace {

/// With fewer elements, any tensor may fit by chance.
constexpr std::size_t kFewestToFind = 16;
/// A model has a residual for each parameter, so each pair is tried on a sample first.
constexpr std::size_t kSampleSize = 64;
constexpr double kLeastCosine = 0.9;

/// The view with this name, preferring the one at `offset`.
const FoundView* view_at(const std::vector<FoundView>& views, const std::string& name,
                         std::int64_t offset) {
  const FoundView* named = nullptr;
  for (const FoundView& view : views) {
    if (view.tensor->name == name && (named == nullptr || view.offset == offset)) {
      named = &view;
    }
  }
  return named;
}

double cosine(std::span<const double> a, std::span<const double> b) {
  return norm(a) > 0 && norm(b) > 0 ? dot(a, b) / norm(a) / norm(b) : 0;
}

/// The ranks' residuals may cancel in their mean, and their rounding errors do not.
double magnitude_of(const FoundView& view) {
  double sum = 0;
  for (const Tensor& own : view.tensor->by_rank) {
    sum += own.empty() ? 0 : norm(own.slice(view.offset, std::ssize(view.values)).values());
  }
  return sum / static_cast<double>(view.tensor->by_rank.size());
}

DType dtype_of(const FoundView& view) {
  return std::ranges::max(view.tensor->by_rank, {}, &Tensor::size).dtype();
}

}  // namespace

bool Balance::holds() const { return norm(defect) <= bound; }

ResidualStep::ResidualStep(const ParameterMeans& parameter, const ScaledState& before,
                           const ScaledState& now)
    : parameter_(parameter),
      before_(before),
      now_(now),
      old_views_(before.found.means(parameter.slot->id)),
      views_(now.found.means(parameter.slot->id)) {}

Balance ResidualStep::balance_of(const ResidualPlace& units, const FoundView& view,
                                 const FoundView* old, double gain, std::size_t stride) const {
  const double new_unit = units.factor / (units.has_loss_scale ? now_.loss_scale : 1);
  const double old_unit = units.factor / (units.has_loss_scale ? before_.loss_scale : 1);
  std::vector<double> defect;
  std::vector<double> kept;
  for (std::size_t i = 0; i < view.values.size(); i += stride) {
    kept.push_back(old == nullptr ? 0 : old->values[i] * old_unit);
    defect.push_back((view.values[i] * new_unit) - kept.back() - parameter_.mean[i] +
                     (parameter_.result[i] / gain));
  }
  const double lost = norm(kept) > 0 ? -dot(defect, kept) / dot(kept, kept) : 0;
  std::vector<double> rest = defect;
  for (std::size_t i = 0; i < rest.size(); ++i) {
    rest[i] += lost * kept[i];
  }
  double bound = 0;
  if (stride == 1) {
    const double magnitude = std::abs(magnitude_of(view) * new_unit) +
                             (old == nullptr ? 0 : std::abs(magnitude_of(*old) * old_unit));
    const Rounding stored = Rounding::of(dtype_of(view), 2);
    bound =
        parameter_.rounding_bound(magnitude) +
        Rounding{stored.relative, stored.absolute * std::sqrt(rest.size()) * std::abs(new_unit)}.at(
            magnitude);
  }
  return {std::move(defect), bound, 1 - lost, norm(rest),
          old != nullptr && old->tensor->mean.size() > old->values.size()};
}

std::optional<ResidualStep::Found> ResidualStep::find(int ranks) const {
  const std::size_t size = parameter_.mean.size();
  if (size < kFewestToFind) {
    return std::nullopt;
  }
  std::optional<Found> best;
  double least = 0;
  const std::size_t stride = std::max<std::size_t>(size / kSampleSize, 2);
  const auto try_with = [&](const FoundView& view, const ResidualPlace& place, double gain) {
    const FoundView* old = view_at(old_views_, place.name, place.offset);
    const double residual =
        norm(view.values) * std::abs(place.factor) / (place.has_loss_scale ? now_.loss_scale : 1);
    if (!(balance_of(place, view, old, gain, stride).rest * std::sqrt(stride) < residual)) {
      return;
    }
    // Rule out look-alikes. A copy of the gradient resembles a sparse method's residual, but still
    // holds what was sent. A momentum resembles the negated residual, but lacks the gradient.
    const Balance balance = balance_of(place, view, old, gain);
    const double most = std::min({residual, norm(parameter_.result), norm(parameter_.mean)}) / 2;
    if (!(balance.rest < most) || (gain != 1 && !balance.holds())) {
      return;
    }
    if (best && best->place.name != place.name && std::max(least, balance.rest) <= balance.bound) {
      best->place.twins.push_back(place.name);
    } else if (!best || balance.rest < least) {
      best = {place, gain};
      least = balance.rest;
    }
  };
  for (const FoundView& view : views_) {
    for (const double gain : {1.0, 1.0 * ranks, 1.0 / ranks}) {
      for (const double factor : {1.0, -1.0, 1.0 * ranks}) {
        for (const bool has_loss_scale : {true, false}) {
          try_with(view, {view.tensor->name, view.offset, has_loss_scale, factor}, gain);
        }
      }
    }
  }
  return best;
}

std::optional<Balance> ResidualStep::balance(ResidualPlace& place) const {
  const FoundView* old = view_at(old_views_, place.name, place.offset);
  const FoundView* own = view_at(views_, place.name, place.offset);
  if (own != nullptr) {
    place.offset = own->offset;
    if (Balance there = balance_of(place, *own, old); there.holds()) {
      return there;
    }
  }
  // The residual may have moved to another tensor, or restarted from zeros.
  for (const FoundView* start : {static_cast<const FoundView*>(nullptr), old}) {
    const auto found = std::ranges::find_if(
        views_, [&](const FoundView& view) { return balance_of(place, view, start).holds(); });
    own = found == views_.end() ? own : &*found;
  }
  if (own == nullptr) {
    return std::nullopt;
  }
  place.name = own->tensor->name;
  place.offset = own->offset;
  return balance_of(place, *own, old);
}

bool ResidualStep::is_explained(const ResidualPlace& place, const Balance& balance) const {
  const FoundView* own = view_at(views_, place.name, place.offset);
  const auto has_parted = [&](const std::string& name) {
    return std::ranges::none_of(views_, [&](const FoundView& view) {
      return view.tensor->name == name && std::ranges::equal(view.values, own->values);
    });
  };
  const auto is_momentum = [&](const FoundView& old) {
    return old.tensor->name != place.name &&
           cosine(balance.defect, old.values) * std::copysign(1, place.factor) > kLeastCosine;
  };
  const auto takes_up_defect = [&](const std::vector<FoundView>& olds,
                                   const std::vector<FoundView>& news) {
    return std::ranges::any_of(news, [&](const FoundView& view) {
      std::vector<double> change(view.values.begin(), view.values.end());
      if (const FoundView* old = view_at(olds, view.tensor->name, view.offset)) {
        add_share(change, old->values, -1);
      }
      return view.tensor->name != place.name &&
             std::abs(cosine(balance.defect, change)) > kLeastCosine;
    });
  };
  const int id = parameter_.slot->id;
  return std::ranges::any_of(place.twins, has_parted) ||
         std::ranges::any_of(old_views_, is_momentum) || takes_up_defect(old_views_, views_) ||
         takes_up_defect(before_.found.segments(id), now_.found.segments(id));
}

}  // namespace gradrig::job
