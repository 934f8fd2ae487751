#include "reference/contracts/pipeline_contract.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <gradrig/wire.hpp>
#include <memory>

#include "compressors/codecs/composition.hpp"
#include "reference/contracts/pipeline_comparison.hpp"
#include "sim/base/vectors.hpp"

namespace gradrig::reference {
namespace {

using Units = std::shared_ptr<const std::vector<CodedUnit>>;

/// Null for an empty parameter.
const Format* format_of(const Units& units, const Slot& place) {
  const auto found = std::ranges::lower_bound(
      *units, place.offset, {}, [](const CodedUnit& unit) { return unit.place.offset; });
  return place.size == 0 ? nullptr : &found->format;
}

MomentumRule momentum_rule_of(const Composition& parts, int ranks) {
  const double m = static_cast<float>(parts.options.number("momentum"));
  const bool nesterov = parts.options.flag("nesterov");
  return {.owed = {nesterov ? 1 + m : 1, m},
          .kept = {nesterov ? m : 1, m},
          .masked = parts.options.flag("masking"),
          .clip = parts.clip_limit(ranks)};
}

std::int64_t budget_of(const Composition& parts, const CodedUnit& unit) {
  const std::int64_t scale = unit.format.shares_scale ? kScalarBytes : 0;
  if (!parts.has_segments() || unit.format.dense) {
    return scale + unit.format.bytes;
  }
  const int ranks = unit.chunk.ranks;
  const Chunk longest = segment_of(unit, unit.chunk, 0);
  const std::int64_t bytes = parts.spec.format(parts.options, longest).bytes;
  if (parts.exchange == CodecSpec::Exchange::two_level) {
    const int nodes = ranks / ranks_per_node(parts.options, ranks);
    return scale + (bytes * (ranks + nodes)) + (kScalarBytes * longest.size);
  }
  return scale + (bytes * (ranks + 1));
}

double error_of(const Format& format, std::span<const double> values, bool twice) {
  const auto general = [&](double size) {
    return (format.contraction * size) + (format.floor * std::sqrt(values.size()));
  };
  const double first = format.error_bound ? format.error_bound(values) : general(norm(values));
  return twice ? first + general(norm(values) + first) : first;
}

/// With an error of at most q |x| a step, a residual stays within 1 / (1 - q) of its inflow.
double steps_behind(const Format& format, bool twice) {
  if (format.contraction >= 1) {
    return format.patience > 0 ? format.patience : HUGE_VAL;
  }
  const double steps = 1 / (1 - format.contraction);
  // The owner's inflow is a gradient, plus the old residual, less the new one.
  return twice ? steps + (steps * (1 + (2 * steps))) : steps;
}

/// The second encoding's steps are no longer than the mean of the first one's.
void encode_again(std::vector<Distribution>& all, const Format& format) {
  for (Distribution& one : all) {
    one = {one.mean, std::nan(""), 3 * one.spread, one.bias + format.floor};
  }
}

void guarantee_laws(Guarantees& guarantees, const Composition& parts, const Units& units) {
  const bool twice = parts.has_segments();
  const bool feeds_back = !guarantees.residuals.empty();
  const auto all_have = [&](auto holds) {
    return std::ranges::all_of(*units, holds, &CodedUnit::format);
  };
  if (parts.spec.votes) {
    return;
  }
  // The bound is on what is encoded, and a momentum rule or an owner's residual hides that.
  if (!guarantees.ledger && !(twice && feeds_back) &&
      all_have([](const Format& format) { return std::isfinite(format.contraction); })) {
    guarantees.error_bound = [=](const Slot& place, std::span<const double> values) {
      const Format* format = format_of(units, place);
      return format == nullptr ? 0 : error_of(*format, values, twice);
    };
  }
  if (feeds_back &&
      all_have([=](const Format& format) { return std::isfinite(steps_behind(format, twice)); })) {
    const auto [owed, kept, masked, clip] = guarantees.ledger.value_or(MomentumRule{});
    const double inflow = owed.gradient + (owed.momentum * kept.gradient / (1 - kept.momentum));
    guarantees.backlog = [=](const Slot& place) {
      const Format* format = format_of(units, place);
      return format == nullptr
                 ? ResidualBound{}
                 : ResidualBound{inflow * steps_behind(*format, twice), format->floor};
    };
  }
  if (parts.memory == CodecSpec::Memory::none &&
      all_have([](const Format& format) { return bool{format.distribution}; })) {
    guarantees.distribution = [=](const Slot& place, std::span<const double> values) {
      const Format* format = format_of(units, place);
      std::vector<Distribution> all =
          format == nullptr ? std::vector<Distribution>() : format->distribution(values);
      if (twice && format != nullptr) {
        encode_again(all, *format);
      }
      return all;
    };
  }
}

void guarantee_memory(Guarantees& guarantees, const Composition& parts, const BucketInfo& info,
                      const Units& units) {
  if (parts.memory != CodecSpec::Memory::residual && parts.memory != CodecSpec::Memory::momentum) {
    return;
  }
  for (const Slot& slot : info.bucket.slots) {
    guarantees.residuals.push_back({residual_name(slot), 0, momentum_name(slot)});
  }
  if (parts.memory == CodecSpec::Memory::momentum) {
    guarantees.ledger = momentum_rule_of(parts, info.ranks);
  } else if (parts.exchange == CodecSpec::Exchange::all_to_all) {
    for (const CodedUnit& unit : *units) {
      guarantees.residuals[unit.first_slot].owned = owned_name(unit.place);
      guarantees.residuals[unit.first_slot].segment = unit.format.dense ? 0 : segment_length(unit);
    }
  }
}

Guarantees pipeline_guarantees(const CodecSpec& spec, const BucketInfo& info) {
  const Composition parts(spec, info.options);
  const auto units = std::make_shared<const std::vector<CodedUnit>>(
      parts.units(info.bucket, info.dtype, info.iteration, 0, info.ranks));
  if (info.iteration < parts.start_iter) {
    Guarantees guarantees = allreduce_guarantees(info);
    guarantees.idle_reason = fmt::format("compression starts at start_iter={}", parts.start_iter);
    return guarantees;
  }

  Guarantees guarantees{.wire = DType::float32,
                        .packs = true,
                        .lossless = std::vector(info.bucket.slots.size(), false),
                        .one_unit = parts.whole_bucket,
                        .compresses_mean = spec.message == CodecSpec::Message::linear,
                        .depends_on_layout = parts.whole_bucket,
                        .direction_only = spec.votes,
                        .follows_loss_scale = true};
  if (info.dtype != DType::float32) {
    guarantees.casts = {DType::float32};
    guarantees.overflows_unseen = true;
  }
  guarantee_memory(guarantees, parts, info, units);
  guarantee_laws(guarantees, parts, units);

  const auto [owed, kept, masked, clip] = guarantees.ledger.value_or(MomentumRule{});
  double growth = 1;
  std::int64_t budget = 0;
  for (const CodedUnit& unit : *units) {
    growth =
        std::max({growth, unit.format.growth, std::isinf(clip) ? 1 : std::sqrt(unit.chunk.size)});
    budget += budget_of(parts, unit);
    std::fill_n(guarantees.lossless.begin() + static_cast<std::ptrdiff_t>(unit.first_slot),
                unit.slots.size(), unit.format.lossless);
  }
  // Sums are taken in float32 before they are divided, which leaves float16 room to spare.
  guarantees.headroom =
      1.01 * growth * owed.gradient * (info.dtype == DType::float16 ? 1 : info.ranks);
  guarantees.payload_bytes = budget;
  if (std::ranges::all_of(*units, [](const CodedUnit& unit) { return unit.format.dense; })) {
    guarantees.idle_reason =
        parts.exchange == CodecSpec::Exchange::two_level
            ? "there is only one node, or no matrix whose size is a multiple of twice the ranks"
            : "every parameter is empty, or takes the dense path, as one with fewer than two "
              "dimensions does";
  }
  guarantees.compare = [units, reduced = parts.exchange == CodecSpec::Exchange::all_reduce](
                           const BucketComparison& comparison) {
    for (const CodedUnit& unit : *units) {
      compare_unit(comparison, unit, reduced || unit.format.dense);
    }
  };
  return guarantees;
}

}  // namespace

Compressor compressor_of(const CodecSpec& spec) {
  return {spec.name, spec.summary, options_of(spec),
          [&spec](const BucketInfo& info) { return pipeline_guarantees(spec, info); }};
}

}  // namespace gradrig::reference
