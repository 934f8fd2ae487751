#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace gradrig {

/// As much as is known of where something went wrong.
struct Where {
  std::optional<int> rank{};
  std::string_view parameter{};
  std::optional<std::int64_t> element{};
};

struct Miss {
  double expected;
  double actual;
  double bound;
};

/// A property throws this to fail.
class Violation : public std::runtime_error {
 public:
  explicit Violation(const std::string& what, const Where& where = {},
                     std::optional<Miss> miss = {}, std::vector<std::string> details = {})
      : std::runtime_error(what),
        rank(where.rank),
        parameter(where.parameter),
        element(where.element),
        miss(miss),
        details(std::move(details)) {}

  std::optional<int> rank;
  std::string parameter;
  std::optional<std::int64_t> element;
  std::optional<Miss> miss;
  std::vector<std::string> details;
  /// Whether it names its own cause, so that the property's usual one would only mislead.
  bool explained = false;
};

/// What one property has looked at.
struct Tally {
  std::int64_t checked = 0;       ///< Things checked, such as one parameter in one iteration.
  std::int64_t weak = 0;          ///< Those among them that only weaker checks applied to.
  std::int64_t inconclusive = 0;  ///< Things that no check applied to.
  double worst = 0;               ///< The largest error seen, as a share of its bound.

  double resolution = 0;  ///< The smallest fault that a statistical test could see, if one ran.

  std::string warning{};  ///< The first thing that went wrong without breaking a guarantee.

  Tally& operator+=(const Tally& other) {
    warning = warning.empty() ? other.warning : warning;
    checked += other.checked;
    weak += other.weak;
    inconclusive += other.inconclusive;
    worst = std::max(worst, other.worst);
    resolution = std::max(resolution, other.resolution);
    return *this;
  }

  /// Throws a Violation unless `actual` is within `bound` of `expected`. NaN never is.
  void require_near(const char* what, const Where& where, double expected, double actual,
                    double bound) {
    const double error = std::abs(actual - expected);
    const bool near = error <= bound && std::isfinite(error);
    if (!near) {
      throw Violation(what, where, Miss{expected, actual, bound});
    }
    if (error > worst * bound) {
      worst = error / bound;
    }
  }
};

}  // namespace gradrig
