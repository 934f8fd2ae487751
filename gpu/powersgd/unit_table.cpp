#include "gpu/powersgd/unit_table.hpp"

#include <algorithm>
#include <bit>

#include "sim/base/bytes.hpp"

namespace gradrig::gpu {
namespace {

constexpr std::int64_t kRowOfWhole = 1024;

/// Rounds up to 8 elements, which is a multiple of 16 bytes in every dtype.
std::int64_t aligned(std::int64_t offset) { return divide_up(offset, 8) * 8; }

DeviceUnit describe_unit(const Unit& unit, const PowerSgdRound::Kept& kept) {
  const std::int64_t columns =
      unit.rank > 0 ? unit.columns : std::clamp<std::int64_t>(unit.size(), 1, kRowOfWhole);
  const auto lanes = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(columns / 8));
  return {.residual = kept.residual.empty() ? nullptr : kept.residual.data(),
          .kept_q = kept.q.data(),
          .number = unit.number,
          .size = unit.size(),
          .rows = divide_up(unit.size(), columns),
          .columns = columns,
          .rank = unit.rank,
          .offset = unit.offset,
          .owed_offset = 0,
          .p_offset = unit.wire_offset,
          .q_offset = unit.q_offset,
          .lanes = std::clamp<std::int64_t>(lanes, 1, kWarp),
          .first_warp = 0};
}

}  // namespace

void UnitTable::update(const PowerSgdRound& round, StreamContext& context) {
  const Plan& plan = *round.plan;
  units = {.count = static_cast<int>(plan.units.size()),
           .matrices = static_cast<int>(plan.matrix_count)};
  batches.clear();
  wholes_offset = 0;
  std::vector<DeviceUnit> table;
  for (const Unit& unit : plan.units) {
    DeviceUnit& entry = table.emplace_back(describe_unit(unit, round.kept_for(unit)));
    entry.first_warp = units.warps;
    units.warps += divide_up(entry.rows * entry.lanes, kWarp);
    if (unit.rank == 0) {
      entry.owed_offset = wholes_offset + unit.wire_offset;
      continue;
    }
    if (batches.empty() || batches.back().first.rows != unit.rows ||
        batches.back().first.columns != unit.columns) {
      entry.owed_offset = wholes_offset;
      batches.push_back({entry, 0});
    }
    entry.owed_offset = batches.back().first.owed_offset + (batches.back().count++ * entry.size);
    wholes_offset = aligned(entry.owed_offset + entry.size);
    units.longest_p = std::max(units.longest_p, unit.rows);
    units.longest_q = std::max(units.longest_q, unit.columns);
  }
  if (table != on_host_) {
    on_device_ = context.upload(bytes_at(std::span(table)));
    on_host_ = std::move(table);
  }
  units.table = static_cast<const DeviceUnit*>(on_device_.data());
}

}  // namespace gradrig::gpu
