#include "sim/step/comparison.hpp"

#include <algorithm>

#include "sim/base/tiles.hpp"
#include "sim/step/rounding.hpp"

namespace gradrig {

bool all_nan(const Tensor& result) {
  return std::ranges::all_of(result.values(), [](double value) { return std::isnan(value); });
}

void require_equal(const Symptom& what, Where where, const Tensor& expected, const Tensor& actual) {
  if (identical(expected, actual)) {
    return;
  }
  const std::vector<double> wanted = expected.values();
  const std::vector<double> found = actual.values();
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i] != found[i] && !(std::isnan(wanted[i]) && std::isnan(found[i]))) {
      where.element = i;
      throw Violation(what, where, Miss{wanted[i], found[i], 0});
    }
  }
}

void compare_exactly(const BucketComparison& comparison) {
  const auto& [reference, checked, tally, judged_state] = comparison;
  for (const Slot& slot : checked.layout().slots) {
    for (int rank = 0; rank < checked.ranks(); ++rank) {
      require_equal({"result-differs", "the result differs from the reference's"},
                    {rank, slot.name}, reference.result(rank, slot), checked.result(rank, slot));
    }
    ++tally.checked;
  }
}

bool compare_mean(const BucketComparison& comparison, std::size_t slot_number) {
  const BucketStep& checked = comparison.checked;
  const Slot& slot = checked.layout().slots[slot_number];
  const Tensor expected = comparison.reference.result(0, slot);
  const Tensor actual = checked.result(0, slot);
  const bool overflowed =
      (std::isinf(expected.peak()) || std::isinf(actual.peak())) && checked.may_overflow(slot);

  const MeanBound bound(checked, slot_number);
  bool conclusive = true;
  for_each_tile(slot.size, [&](std::int64_t offset, std::span<double> found) {
    std::vector<double> wanted(found.size());
    expected.read(offset, wanted);
    actual.read(offset, found);
    Means means(checked.ranks(), offset, found.size());
    means.add_inputs(checked, slot);
    for (std::size_t i = 0; i < found.size(); ++i) {
      const int finite_sides = int{std::isfinite(wanted[i])} + int{std::isfinite(found[i])};
      // Finite values may overflow in one order and not in another. An infinite one always shows.
      if (overflowed && finite_sides == 1 && std::isfinite(means[i].magnitude)) {
        conclusive = false;
      } else if (!overflowed || finite_sides > 0) {
        comparison.tally.require_near({"result-differs", "the mean differs from the reference's"},
                                      {0, slot.name, offset + i}, wanted[i], found[i],
                                      2 * bound.at(means[i]));
      }
    }
  });
  return conclusive;
}

void compare_means(const BucketComparison& comparison) {
  for (std::size_t slot = 0; slot < comparison.checked.layout().slots.size(); ++slot) {
    ++(compare_mean(comparison, slot) ? comparison.tally.checked : comparison.tally.inconclusive);
  }
}

}  // namespace gradrig
