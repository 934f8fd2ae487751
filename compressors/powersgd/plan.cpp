#include "compressors/powersgd/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <gradrig/random.hpp>

#include "sim/base/memo.hpp"
#include "sim/base/text.hpp"

namespace gradrig {
namespace {

std::vector<Unit> parameter_units(const PowerSgdOptions& options, const BucketLayout& bucket,
                                  DdpVersion rules) {
  std::vector<Unit> units;
  for (const Slot& slot : bucket.slots) {
    const std::int64_t rank = std::min({slot.rows(), slot.columns(), options.rank});
    const auto factors = static_cast<double>((slot.rows() + slot.columns()) * rank);
    const bool compressed = rules == DdpVersion::v1_8 ? slot.shape.size() > 1
                                                      : factors * options.min_compression_rate <
                                                            static_cast<double>(slot.size);
    units.push_back({.number = slot.id,
                     .first_slot = units.size(),
                     .offset = slot.offset,
                     .rows = slot.rows(),
                     .columns = slot.columns(),
                     .rank = compressed ? rank : 0,
                     .q_name = "q/" + slot.name,
                     .residuals = {{"residual/" + slot.name, slot.offset, slot.size}}});
  }
  return units;
}

/// Gathers equal shapes, in order of first appearance.
void group_by_shape(std::span<Unit> matrices) {
  std::map<std::pair<std::int64_t, std::int64_t>, std::size_t> first_seen;
  for (const Unit& unit : matrices) {
    first_seen.try_emplace({unit.rows, unit.columns}, first_seen.size());
  }
  std::ranges::stable_sort(
      matrices, {}, [&](const Unit& unit) { return first_seen.at({unit.rows, unit.columns}); });
}

/// Q and the padding's residual mean nothing in another layout, so their names hold its hash.
Unit square_unit(const PowerSgdOptions& options, const BucketLayout& bucket) {
  const auto side = static_cast<std::int64_t>(std::ceil(std::sqrt(bucket.size)));
  Unit unit{.number = bucket.index,
            .slots = bucket.slots.size(),
            .rows = side,
            .columns = side,
            .rank = side == 0 ? 0 : options.rank};
  std::uint64_t hash = 0;
  for (const Slot& slot : bucket.slots) {
    hash = CounterRng(hash).bits(slot.id);
    unit.residuals.push_back({"residual/" + slot.name, slot.offset, slot.size});
  }
  const std::string folder = fmt::format("bucket/{}/{:016x}/", bucket.index, hash);
  unit.q_name = folder + "q";
  unit.residuals.push_back({folder + "padding", bucket.size, unit.size() - bucket.size});
  return unit;
}

Plan make_plan(const PowerSgdOptions& options, Grouping grouping, const BucketLayout& bucket,
               DdpVersion rules) {
  Plan plan;
  plan.units = grouping == Grouping::whole_bucket ? std::vector{square_unit(options, bucket)}
                                                  : parameter_units(options, bucket, rules);
  const auto wholes =
      std::ranges::stable_partition(plan.units, [](const Unit& unit) { return unit.rank > 0; });
  plan.matrix_count = plan.units.size() - wholes.size();
  if (rules == DdpVersion::v2) {
    group_by_shape(std::span(plan.units).first(plan.matrix_count));
  }
  for (Unit& unit : plan.units) {
    std::int64_t& wire_size = unit.rank > 0 ? plan.p_size : plan.whole_size;
    unit.wire_offset = wire_size;
    unit.q_offset = plan.q_size;
    wire_size += unit.rank > 0 ? unit.rows * unit.rank : unit.size();
    plan.q_size += unit.columns * unit.rank;
    plan.padded_size += unit.size();
    if (!options.error_feedback) {
      unit.residuals.clear();
    }
  }
  return plan;
}

}  // namespace

std::shared_ptr<const Plan> plan_powersgd(const PowerSgdOptions& options, Grouping grouping,
                                          const BucketLayout& bucket, DdpVersion rules) {
  using Plans =
      Memo<std::shared_ptr<const Plan>, PowerSgdOptions, Grouping, DdpVersion, BucketLayout>;
  thread_local std::array<Plans, 16> recent;
  const auto make = [&] {
    return std::make_shared<const Plan>(make_plan(options, grouping, bucket, rules));
  };
  return recent[bucket.index % recent.size()](make, options, grouping, rules, bucket);
}

Tensor draw_qs(const PowerSgdOptions& options, const Plan& plan, DType dtype, std::uint32_t seed) {
  TorchNormals normals(seed);
  Tensor qs = Tensor::uninitialized(dtype, plan.q_size);
  for (auto unit = plan.matrices().begin(); unit != plan.matrices().end();) {
    const auto next = std::find_if(unit + 1, plan.matrices().end(), [&](const Unit& other) {
      return !options.batch_tensors_with_same_shape || other.rows != unit->rows ||
             other.columns != unit->columns;
    });
    const std::int64_t size = (next - unit) * unit->columns * unit->rank;
    qs.slice(unit->q_offset, size).assign(normals.randn(dtype, size));
    unit = next;
  }
  return qs;
}

void count_and_log(const PowerSgdOptions& options, const Plan& plan, std::int64_t iteration,
                   Bucket& bucket, State& state) {
  Statistics{bucket.layout.size, plan.sent_size(),
             plan.sent_size() * traits(bucket.buffer.dtype()).bytes}
      .add_to(state);
  for (const Unit& unit : plan.units) {
    const std::int64_t sent = unit.rank > 0 ? (unit.rows + unit.columns) * unit.rank : unit.size();
    bucket.usage.push_back(
        {unit.first_slot, unit.slots, sent, sent * traits(bucket.buffer.dtype()).bytes});
  }
  std::int64_t& due = state.counter("statistics_due");
  if (bucket.layout.is_last && iteration >= due) {
    const Statistics totals = Statistics::of(state);
    bucket.log.push_back(fmt::format(
        "compression statistics: {} elements before, {} after, rate {:.2f}",
        with_commas(totals.numel_before), with_commas(totals.numel_after), totals.rate()));
    due = iteration + options.stats_every;
  }
}

}  // namespace gradrig
