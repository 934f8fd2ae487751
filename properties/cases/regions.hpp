// A region is one condition that a subject may meet, such as a dtype or a tensor size. Each has one
// case, which differs from the plain job in that respect only.
#pragma once

#include <functional>

#include "properties/cases/case.hpp"
#include "properties/cases/overrides.hpp"

namespace gradrig {

/// What a search has decided before it asks the properties for their cases.
struct SearchPlan {
  const Subject& subject;
  ScenarioOverrides overrides;  ///< Without the user's trace.
  std::uint64_t seed = 0;
  std::int64_t cases = 0;  ///< The case count of the whole search.
  /// Steady jobs on law_model(), which end past the warm-up. There is a second, larger one if only
  /// that is compressed, and none if the subject refuses them all.
  std::vector<Scenario> plain{};
  Expectations apparent{};
};

enum class Aspect : std::uint8_t { plain, options, dtype, shape, size, ranks, steps, event };

struct Region {
  Aspect aspect;
  std::string name;  ///< Such as "bfloat16" or "32 ranks".
  Case value;
  /// For a size or a rank count: builds the same region at another `extent`, greater than `least`.
  std::function<Region(std::int64_t extent)> at{};
  std::int64_t least = 0;
  std::int64_t extent = 0;
  /// The number of steps recorded for the canaries, so that a long run need not be repeated.
  int recorded_steps = 0;
  bool is_too_large = false;  ///< If so, the region is not run, and is reported as not judged.
};

/// "matrix", "vector", "tiny" and "twin". The rebuild reverses them, and so puts the twin in the
/// matrix's place.
Model law_model(DType dtype, std::int64_t side = 40);
/// The side for a subject that does not compress the default matrices. It gives over 2^16 elements.
inline constexpr std::int64_t kLargeSide = 272;

/// The plain jobs, and for C++ also one with other options, dtype and ranks for every 1,000 cases.
std::vector<Region> plain_regions(const SearchPlan& plan);

/// A region that crosses `threshold`. Empty if it would take too much time or memory.
std::optional<Region> region_past(const SearchPlan& plan, const Threshold& threshold);

/// The plain regions, or none if the subject has a contract, whose checks are stronger.
std::vector<Region> black_box_regions(const SearchPlan& plan);

/// The plain regions, and for a black box the regions of these aspects, within what the user has
/// fixed.
std::vector<Region> regions_of(const SearchPlan& plan, std::initializer_list<Aspect> aspects);

}  // namespace gradrig
