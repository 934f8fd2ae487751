#include "compressors/powersgd/state.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "sim/base/memo.hpp"

namespace gradrig {

PowerSgdState::PowerSgdState(const HookSetup& setup, Grouping grouping)
    : setup_(setup),
      options_(setup.options),
      grouping_(grouping),
      seeds_(options_.seed, setup.state) {}

std::optional<PowerSgdRound> PowerSgdState::begin(Bucket& bucket) {
  State& state = setup_.state;
  const std::int64_t iteration = state.counter("iteration");
  state.counter("iteration") += bucket.layout.is_last ? 1 : 0;
  if (iteration < options_.start_iter) {
    return std::nullopt;
  }

  const DType dtype = bucket.buffer.dtype();
  PowerSgdRound round{
      plan_powersgd(options_, grouping_, bucket.layout),
      options_.error_feedback ? powersgd_residual_dtype(setup_.options, dtype) : dtype,
      options_.seed, iteration};
  count_and_log(options_, *round.plan, iteration, bucket, state);
  provide_qs(round, bucket);
  round.kept.reserve(round.plan->units.size());
  for (const Unit& unit : round.plan->units) {
    round.kept.push_back({unit.rank > 0 ? state.at(unit.q_name) : Tensor(),
                          provide_residual(unit, round.residual_dtype, bucket.layout.index)});
  }
  return round;
}

// The state stores each parameter's residual separately. The parts are moved into one contiguous
// buffer once, and then stay there.
Tensor PowerSgdState::provide_residual(const Unit& unit, DType dtype, int bucket) {
  const auto stored = [&](const ResidualPart& part) {
    return setup_.state.find_or_zeros(part.name, dtype, part.size);
  };
  if (unit.residuals.size() <= 1) {
    return unit.residuals.empty() ? Tensor() : stored(unit.residuals.front());
  }
  Tensor& joined = joined_residuals_[bucket];
  const auto in_place = [&](const ResidualPart& part) {
    return stored(part).data() == joined.slice(part.offset, part.size).data();
  };
  if (joined.size() != unit.size() || !std::ranges::all_of(unit.residuals, in_place)) {
    joined = setup_.device.allocate(dtype, unit.size());
    for (const ResidualPart& part : unit.residuals) {
      const Tensor place = joined.slice(part.offset, part.size);
      setup_.device.copy(place, stored(part));
      setup_.state.put(part.name, place);
    }
  }
  return joined;
}

// PyTorch spends a seed on a new bucket even if it holds no matrix. A unit that is sent whole
// therefore has an empty Q, which marks it as seen.
void PowerSgdState::provide_qs(const PowerSgdRound& round, Bucket& bucket) {
  const Plan& plan = *round.plan;
  State& state = setup_.state;
  const auto is_new = [&](const Unit& unit) { return !state.contains(unit.q_name); };
  const bool any_new = std::ranges::any_of(plan.units, is_new);
  if (options_.warm_start && !any_new) {
    return;
  }
  if (any_new) {
    state.erase_starting_with(fmt::format("bucket/{}/", bucket.layout.index));
  }
  const DType dtype = bucket.buffer.dtype();
  const std::uint32_t seed = seeds_.next();
  thread_local Memo<Tensor, std::shared_ptr<const Plan>, DType, std::uint32_t> drawn;
  const Tensor qs =
      drawn([&] { return draw_qs(options_, plan, dtype, seed); }, round.plan, dtype, seed);
  if (!options_.warm_start) {
    bucket.evidence[kDrawnQs] = qs;
  }
  for (const Unit& unit : plan.units) {
    if (is_new(unit) || !options_.warm_start) {
      const Tensor q = unit.q(qs);
      setup_.device.copy(state.find_or_zeros(unit.q_name, q.dtype(), q.size()), q);
    }
  }
}

Tensor PowerSgdState::padded(Bucket& bucket, std::int64_t size) const {
  const Tensor& values = bucket.buffer;
  if (size == values.size()) {
    return values;
  }
  Tensor longer = bucket.scratch("padded", values.dtype(), size);
  setup_.device.copy(longer.slice(0, values.size()), values);
  setup_.device.zero(longer.slice(values.size(), size - values.size()));
  return longer;
}

}  // namespace gradrig
