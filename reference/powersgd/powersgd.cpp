#include "reference/powersgd/powersgd.hpp"

#include <cmath>
#include <ranges>

#include "reference/allreduce.hpp"
#include "reference/elementwise.hpp"
#include "reference/powersgd/products.hpp"
#include "sim/collectives/offload.hpp"

namespace gradrig::reference {

/// The buffers of one bucket's step.
struct PowerSgd::Buffers {
  const PowerSgdRound& round;
  const Plan& plan;
  Tensor x;          ///< The gradients, then what the rank owes, and then the results.
  Tensor wide_owed;  ///< What the rank owes, if the residual's dtype is wider than the bucket's.
  Tensor wholes;
  Tensor ps;
  Tensor qs;
  Tensor start_qs;
  Tensor basis_qs;

  [[nodiscard]] Matrix p(const Unit& unit) const {
    return load_matrix(unit.p(ps), unit.rows, unit.rank);
  }
  [[nodiscard]] const Tensor& residual(const Unit& unit) const {
    return round.kept_for(unit).residual;
  }
  [[nodiscard]] Tensor owed(const Unit& unit) const {
    return unit.in(wide_owed.empty() ? x : wide_owed);
  }
  [[nodiscard]] bool fused(const Unit& unit) const {
    return residual(unit).empty() || fuses(x.dtype(), residual(unit).dtype());
  }

  /// What a rank owes is its gradient plus its residual.
  void add_residual(const Unit& unit) const {
    if (!residual(unit).empty()) {
      add(owed(unit), unit.in(x), residual(unit));
      unit.in(x).assign(owed(unit));
    }
  }
};

Task PowerSgd::reduce(Bucket& bucket, Group& group) {
  if (takes_turns()) {
    co_await group.turn();
  }
  if (const std::optional<PowerSgdRound> round = state_.begin(bucket)) {
    co_await compress(*round, bucket, group);
  } else {
    co_await average(bucket.buffer, group);
  }
}

Task PowerSgd::compress(const PowerSgdRound& round, Bucket& bucket, Group& group) {
  const Plan& plan = *round.plan;
  const DType dtype = bucket.buffer.dtype();
  const std::int64_t size = plan.padded_size;
  const Tensor room = Tensor::uninitialized(dtype, plan.sent_size() + plan.q_size);
  const Buffers buffers{.round = round,
                        .plan = plan,
                        .x = state_.padded(bucket, size),
                        .wide_owed = round.residual_dtype == dtype
                                         ? Tensor()
                                         : bucket.scratch("owed", round.residual_dtype, size),
                        .wholes = room.slice(0, plan.whole_size),
                        .ps = room.slice(plan.whole_size, plan.p_size),
                        .qs = room.slice(plan.whole_size + plan.p_size, plan.q_size),
                        .start_qs = Tensor::uninitialized(DType::float64, plan.q_size),
                        .basis_qs = room.slice(plan.sent_size(), plan.q_size)};
  bucket.evidence.emplace("start_q", buffers.start_qs);
  bucket.evidence.emplace("basis_q", buffers.basis_qs);
  bucket.evidence.emplace("p", buffers.ps);

  const auto first_pass = [&] { find_ps(buffers); };
  co_await Offload(group, size, first_pass);
  co_await group.all_reduce(buffers.wholes);
  divide(buffers.wholes, group.size());
  co_await wait_for(group.all_reduce(buffers.ps));

  const auto second_pass = [&] { find_qs(buffers); };
  co_await Offload(group, size, second_pass);
  co_await wait_for(group.all_reduce(buffers.qs));

  const auto third_pass = [&] {
    divide(buffers.qs, group.size());
    find_results(buffers);
  };
  co_await Offload(group, size, third_pass);
  if (size != bucket.buffer.size()) {
    bucket.buffer.assign(buffers.x.slice(0, bucket.buffer.size()));
  }
}

// P = M Q, with Q orthonormal
void PowerSgd::find_ps(const Buffers& buffers) const {
  const PowerSgdRound& round = buffers.round;
  for (const Unit& unit : buffers.plan.wholes()) {
    buffers.add_residual(unit);
    unit.whole(buffers.wholes).assign(unit.in(buffers.x));
  }
  for (const Unit& unit : buffers.plan.matrices()) {
    Matrix q = load_matrix(round.kept_for(unit).q, unit.columns, unit.rank);
    const Tensor basis = unit.q(buffers.basis_qs);
    store_matrix(basis, basis_of_q(q, redraws(round.seed, round.iteration, unit.number)));
    store_matrix(unit.q(buffers.start_qs), q);
    if (!buffers.fused(unit)) {
      buffers.add_residual(unit);
    }
    store_matrix(unit.p(buffers.ps),
                 times(unit.in(buffers.x), load_matrix(basis, unit.columns, unit.rank),
                       buffers.fused(unit) ? buffers.residual(unit) : Tensor()));
  }
}

// Q = Mᵀ P, with P orthonormal. Going backwards finds the last pass's matrices still in the cache.
void PowerSgd::find_qs(const Buffers& buffers) const {
  for (const Unit& unit : std::views::reverse(buffers.plan.matrices())) {
    store_matrix(unit.p(buffers.ps), basis_of_p(buffers.p(unit)));
    store_matrix(unit.q(buffers.qs), transposed_times(unit.in(buffers.x), buffers.p(unit)));
  }
}

// M = P Qᵀ
void PowerSgd::find_results(const Buffers& buffers) const {
  const auto copy_of_owed = [&](const Unit& unit) {
    const Tensor owed = buffers.owed(unit);
    return buffers.residual(unit).empty() ? Tensor() : owed.copy_as(owed.dtype());
  };
  for (const Unit& unit : buffers.plan.matrices()) {
    const Matrix p = buffers.p(unit);
    const Matrix q = load_matrix(unit.q(buffers.qs), unit.columns, unit.rank);
    // No entry of the product exceeds this bound, so the step cannot overflow and be skipped.
    if (buffers.fused(unit) && p.norm() * q.norm() < traits(buffers.x.dtype()).largest / 2) {
      store_product(unit.in(buffers.x), p, q, buffers.residual(unit));
      buffers.round.kept_for(unit).q.assign(unit.q(buffers.qs));
    } else {
      const Tensor owed = copy_of_owed(unit);
      store_product(unit.in(buffers.x), p, q);
      settle(buffers, unit, owed);
    }
  }
  for (const Unit& unit : buffers.plan.wholes()) {
    const Tensor owed = copy_of_owed(unit);
    unit.in(buffers.x).assign(unit.whole(buffers.wholes));
    settle(buffers, unit, owed);
  }
}

// An overflow reaches the result on every rank, so all of them skip the unit together.
void PowerSgd::settle(const Buffers& buffers, const Unit& unit, const Tensor& owed) const {
  const Tensor result = unit.in(buffers.x);
  if (skips(result)) {
    return result.fill(std::nan(""));
  }
  buffers.round.kept_for(unit).q.assign(unit.q(buffers.qs));
  // The difference can overflow on one rank alone, and an infinity would never leave the state.
  const double largest = traits(owed.dtype()).largest;
  compute(buffers.residual(unit), owed, result, [&](const Values& due, const Values& sent) {
    return (due - sent).max(-largest).min(largest);
  });
}

Matrix PowerSgd::basis_of_q(Matrix& q, const CounterRng& redraws) const {
  return orthonormalized_with_redraws(q, redraws);
}

Matrix PowerSgd::basis_of_p(Matrix p) const {
  return orthonormalized(std::move(p), state_.options().epsilon);
}

bool PowerSgd::skips(const Tensor& result) const { return std::isinf(result.peak()); }

}  // namespace gradrig::reference
