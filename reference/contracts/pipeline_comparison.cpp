#include "reference/contracts/pipeline_comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <gradrig/wire.hpp>

#include "sim/step/rounding.hpp"

namespace gradrig::reference {
namespace {

/// Returns whether the scales are equal. Throws a Violation if they differ by over `places` ulps.
bool same_scale(float expected, float actual, int places, const Where& where) {
  if (expected == actual || (std::isnan(expected) && std::isnan(actual))) {
    return true;
  }
  float reach = expected;
  for (int place = 0; place < places; ++place) {
    reach = std::nextafter(reach, actual);
  }
  if (reach != actual) {
    throw Violation({"scale-differs", "a scale differs from the reference's"}, where,
                    Miss{expected, actual, std::abs(reach - expected)});
  }
  return false;
}

/// The evidence of that name, from the reference and from the checked side.
std::pair<Tensor, Tensor> evidence_of(const BucketComparison& comparison, int rank,
                                      const std::string& name) {
  const auto find = [&](const BucketStep& side) {
    const auto found = side.record(rank).evidence.find(name);
    return found == side.record(rank).evidence.end() ? Tensor() : found->second;
  };
  return {find(comparison.reference), find(comparison.checked)};
}

/// Returns false if a scale has rounded the other way.
bool same_scales(const BucketComparison& comparison, const CodedUnit& unit) {
  const auto same_on_all_ranks = [&](const std::string& name, std::int64_t count, int places) {
    bool same = true;
    for (int rank = 0; rank < comparison.checked.ranks(); ++rank) {
      const auto [expected, actual] = evidence_of(comparison, rank, name);
      for (std::int64_t i = 0; i < count && !expected.empty() && !actual.empty(); ++i) {
        same = same_scale(scalar_at(bytes_of(expected), i), scalar_at(bytes_of(actual), i), places,
                          {rank, unit.place.name}) &&
               same;
      }
    }
    return same;
  };
  // A measured scale may be a multiple of the sum, where one ulp can become two and round again.
  const int places = unit.format.measured ? 3 : 1;
  // Each scale depends on the earlier ones, so stop at the first difference.
  return same_on_all_ranks(scale_name(unit), 1, places) &&
         same_on_all_ranks(message_name(unit), unit.format.summed_scales, 1) &&
         same_on_all_ranks(second_scale_name(unit), 1, places);
}

/// Whether byte `at` is part of a number that is NaN in both messages. A GPU's NaN has other bits
/// than the host's, and a message does not say where its numbers lie.
bool inside_nan(const Tensor& expected, const Tensor& actual, std::int64_t at) {
  const auto bits = [](const Tensor& message, std::int64_t start, int bytes) {
    std::uint32_t value = 0;
    std::memcpy(&value, bytes_of(message) + start, bytes);
    return value & ((1U << ((8 * bytes) - 1)) - 1);
  };
  const auto size = static_cast<std::int64_t>(expected.bytes());
  // Bit patterns above infinity's are NaN. A GPU's NaN has all of those bits set.
  for (const auto& [bytes, infinity, of_gpu] :
       {std::tuple(4, 0x7F80'0000U, 0x7FFF'FFFFU), {2, 0x7C00U, 0x7FFFU}}) {
    for (std::int64_t start = std::max<std::int64_t>(0, at + 1 - bytes);
         start <= at && start + bytes <= size; ++start) {
      const std::uint32_t found = bits(actual, start, bytes);
      if (bits(expected, start, bytes) > infinity &&
          (found == of_gpu || (bytes == 4 && found == 0x7FC0'0000U))) {
        return true;
      }
    }
  }
  return false;
}

void require_same_bytes(const Tensor& expected, const Tensor& actual, const Where& where) {
  if (expected.bytes() != actual.bytes()) {
    throw Violation(
        {"message-length-differs", "the message's length differs from the reference's"}, where,
        Miss{static_cast<double>(expected.bytes()), static_cast<double>(actual.bytes()), 0});
  }
  if (identical(expected, actual)) {
    return;
  }
  for (std::int64_t at = 0; at < static_cast<std::int64_t>(expected.bytes()); ++at) {
    const double wanted = bytes_of(expected)[at];
    const double found = bytes_of(actual)[at];
    if (wanted != found && !inside_nan(expected, actual, at)) {
      throw Violation({"message-differs",
                       fmt::format("byte {} of the message differs from the reference's", at)},
                      where, Miss{wanted, found, 0});
    }
  }
}

void require_same_messages(const BucketComparison& comparison, const CodedUnit& unit) {
  const std::string whole = message_name(unit);
  for (int rank = 0; rank < comparison.checked.ranks(); ++rank) {
    const ByName<Tensor>& evidence = comparison.reference.record(rank).evidence;
    // All-to-all has several messages, each named by a suffix.
    for (auto entry = evidence.lower_bound(whole);
         entry != evidence.end() && entry->first.starts_with(whole); ++entry) {
      if (entry->first == whole || entry->first[whole.size()] == '/') {
        const auto [expected, actual] = evidence_of(comparison, rank, entry->first);
        require_same_bytes(expected, actual, {rank, unit.place.name});
      }
    }
  }
}

void excuse_state(const BucketComparison& comparison, const CodedUnit& unit) {
  for (const Slot& slot : unit.slots) {
    comparison.judged_state.insert({residual_name(slot), momentum_name(slot), owned_name(slot)});
  }
}

/// Compares two sums of the same messages that were added in different orders.
void compare_sums(const BucketComparison& comparison, const CodedUnit& unit) {
  const BucketStep& checked = comparison.checked;
  const Guarantees& guarantees = checked.guarantees();
  const Rounding rounding = casts_in(checked) + averaging(checked) +
                            Rounding::of(guarantees.wire, 2) + momentum_rounding(guarantees) +
                            casts_out(checked);
  for (const Slot& slot : unit.slots) {
    Means means(checked.ranks(), 0, slot.size);
    means.add_inputs(checked, slot);
    const std::vector<double> wanted = comparison.reference.result(0, slot).values();
    const std::vector<double> found = checked.result(0, slot).values();
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      comparison.tally.require_near({"result-differs", "the mean differs from the reference's"},
                                    {0, slot.name, i}, wanted[i], found[i],
                                    2 * rounding.at(unit.format.growth * means[i].magnitude));
    }
    if (guarantees.ledger && unit.format.dense) {
      // The conservation property checks each side's momentum against its own inputs.
      comparison.judged_state.insert(momentum_name(slot));
    }
  }
}

}  // namespace

void compare_unit(const BucketComparison& comparison, const CodedUnit& unit, bool all_reduced) {
  const Tensor expected = comparison.reference.result(0, unit.place);
  const Tensor actual = comparison.checked.result(0, unit.place);
  const bool overflowed = std::isinf(expected.peak() + actual.peak());
  bool conclusive = same_scales(comparison, unit);
  if (conclusive) {
    // If both sides skip the unit, its codes may be casts of NaN, which differ between machines.
    // Those codes are discarded anyway.
    const bool excused = overflowed && comparison.checked.may_overflow();
    const bool skipped = excused && all_nan(expected) && all_nan(actual);
    if (!skipped) {
      require_same_messages(comparison, unit);
    }
    // Finite values may overflow in one order of summing and not in another.
    conclusive = !all_reduced || !excused || skipped;
  }
  if (!conclusive) {
    excuse_state(comparison, unit);
  } else if (all_reduced && !overflowed) {
    compare_sums(comparison, unit);
  } else {
    require_equal({"result-differs", "the result differs from the reference's"},
                  {0, unit.place.name}, expected, actual);
  }
  (conclusive ? comparison.tally.checked : comparison.tally.inconclusive) += std::ssize(unit.slots);
}

}  // namespace gradrig::reference
