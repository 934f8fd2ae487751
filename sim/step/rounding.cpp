#include "sim/step/rounding.hpp"

#include <bit>
#include <cmath>

#include "sim/base/clones.hpp"
#include "sim/base/dtypes.hpp"

namespace gradrig {
namespace {

Rounding cast(DType from, DType to) { return holds(to, from) ? Rounding{} : Rounding::of(to); }

GRADRIG_CLONED void add_shares(std::span<Mean> means, std::span<const double> values, double weight,
                               int ranks) {
  for (std::size_t i = 0; i < means.size(); ++i) {
    const double value = weight * values[i];
    const double share = value / ranks;  // Dividing first keeps huge float64 sums finite.
    means[i].value += share;
    means[i].magnitude += std::abs(share);
    means[i].whole = means[i].whole && value == std::trunc(value);
    means[i].terms += value == 0 ? 0 : 1;
  }
}

/// The rounding of the casts on the way to the hook, or on the way back.
Rounding along_casts(const BucketStep& bucket, bool inwards) {
  Rounding total;
  DType outer = bucket.layout().dtype;
  for (const DType inner : bucket.guarantees().casts) {
    total = total + (inwards ? cast(outer, inner) : cast(inner, outer));
    outer = inner;
  }
  return total;
}

}  // namespace

Rounding casts_in(const BucketStep& bucket) {
  Rounding total = along_casts(bucket, true);
  total.absolute *= bucket.guarantees().ledger.value_or(MomentumRule{}).owed.gradient;
  return total;
}

Rounding casts_out(const BucketStep& bucket) {
  return along_casts(bucket, false) + Rounding{0, bucket.record(0).resolution};
}

// A value meets one division and at most ranks - 1 additions.
Rounding averaging(const BucketStep& bucket) {
  const DType wire = bucket.guarantees().wire;
  return Rounding::of(wire, bucket.ranks()) + Rounding{0, traits(wire).underflow};
}

Rounding norm_rounding(const BucketStep& bucket, const Slot& unit) {
  const auto size = static_cast<double>(unit.size);
  Rounding total = averaging(bucket) + Rounding::of(bucket.guarantees().wire, 4) +
                   casts_out(bucket) + Rounding::of(DType::float64, (2 * bucket.ranks()) + size);
  total.absolute *= std::sqrt(size);
  return total;
}

Rounding black_box_rounding(const BucketStep& bucket, const std::vector<Call>& calls) {
  const DType dtype = bucket.layout().dtype;
  Rounding total =
      Rounding::of(dtype == DType::float64 ? DType::float32 : dtype, bucket.ranks() + 4);
  for (const DType narrow : {DType::float16, DType::bfloat16}) {
    if (narrow != dtype && std::ranges::count(calls, narrow, &Call::dtype) > 0) {
      total = total + Rounding::of(narrow, bucket.ranks() + 1);
    }
  }
  return total + Rounding{0, bucket.record(0).resolution};
}

// Three roundings for the momentum's sums and product. Clipping adds four: the norm, the limit,
// their ratio and the product with it.
Rounding momentum_rounding(const Guarantees& guarantees) {
  if (!guarantees.ledger) {
    return {};
  }
  return Rounding::of(guarantees.wire, std::isinf(guarantees.ledger->clip) ? 3 : 7);
}

DType residual_dtype(const Guarantees& guarantees, std::size_t slot) {
  return guarantees.state_dtype(guarantees.residuals[slot].tensor);
}

void Means::add(const Tensor& tensor, double weight) {
  tensor.read(offset_, values_);
  add_shares(means_, values_, weight, ranks_);
}

void Means::add(const std::map<int, Tensor>& views, const Slot& slot, double weight) {
  if (const auto found = views.find(slot.id); found != views.end()) {
    add(found->second, weight);
  }
}

void Means::add_weighed(const BucketStep& bucket, int rank, const Slot& slot,
                        const MomentumRule::Weights& weights) {
  add(bucket.input(rank, slot), weights.gradient * bucket.clip_factor(rank, slot));
  add(bucket.before(rank).momenta, slot, weights.momentum);
}

void Means::add_residual(const RankState& state, const Slot& slot) {
  add(state.residuals, slot);
  add(state.owned, slot);
}

void Means::add_inputs(const BucketStep& bucket, const Slot& slot) {
  for (int rank = 0; rank < bucket.ranks(); ++rank) {
    add_weighed(bucket, rank, slot, bucket.guarantees().ledger.value_or(MomentumRule{}).owed);
    add_residual(bucket.before(rank), slot);
  }
}

// A mean that is taken level by level may divide once at each level.
MeanBound::MeanBound(const BucketStep& bucket, std::size_t slot)
    : roundoff_(traits(bucket.guarantees().wire).roundoff),
      spare_roundings_(bucket.ranks() -
                       static_cast<int>(std::bit_width(static_cast<unsigned>(bucket.ranks())))) {
  const Guarantees& guarantees = bucket.guarantees();
  const int ranks = bucket.ranks();
  const Rounding of_check = Rounding::of(DType::float64, 2 * ranks);
  rounding_ = casts_in(bucket) + averaging(bucket) + casts_out(bucket) +
              momentum_rounding(guarantees) + of_check;
  if (!guarantees.residuals.empty()) {
    const DType residual = residual_dtype(guarantees, slot);
    rounding_ = rounding_ + Rounding::of(residual) + cast(residual, guarantees.wire);
  }

  double coarsest =
      std::max(traits(bucket.layout().dtype).roundoff, traits(guarantees.wire).roundoff);
  for (const DType dtype : guarantees.casts) {
    coarsest = std::max(coarsest, traits(dtype).roundoff);
  }
  // Integers up to 1 / roundoff are exact, and the magnitudes sum to ranks times their mean.
  if (std::has_single_bit(static_cast<unsigned>(ranks)) && !guarantees.ledger &&
      !bucket.record(0).weights) {
    exact_up_to_ = 1 / coarsest / ranks;
  }
}

}  // namespace gradrig
