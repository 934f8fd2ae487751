#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace gradrig {

/// The location of a failure, as far as it is known.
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

/// What went wrong: a sentence, and perhaps a code such as "residual-lost". Shrinking and replay
/// tell failures apart by the code, and without one by the words of the sentence.
struct Symptom {
  Symptom(std::string_view code, std::string_view text) : code(code), text(text) {}
  // NOLINTBEGIN(google-explicit-constructor): a sentence alone is a symptom
  Symptom(const char* text) : text(text) {}
  Symptom(const std::string& text) : text(text) {}
  // NOLINTEND(google-explicit-constructor)

  std::string_view code;
  std::string_view text;
};

/// A property throws this to fail.
class Violation : public std::runtime_error {
 public:
  explicit Violation(const Symptom& what, const Where& where = {}, std::optional<Miss> miss = {},
                     std::vector<std::string> details = {})
      : std::runtime_error(std::string(what.text)),
        code(what.code),
        rank(where.rank),
        parameter(where.parameter),
        element(where.element),
        miss(miss),
        details(std::move(details)) {}

  std::string code;
  std::optional<int> rank;
  std::string parameter;
  std::optional<std::int64_t> element;
  std::optional<Miss> miss;
  std::vector<std::string> details;
  /// Whether the message names the cause. If so, the property's usual hint would mislead.
  bool explained = false;
};

/// Counts what one property has checked.
struct Tally {
  std::int64_t checked = 0;       ///< Things checked, such as one parameter in one iteration.
  std::int64_t weak = 0;          ///< Of `checked`, those that got only a weaker check.
  std::int64_t inconclusive = 0;  ///< Things that no check applied to.
  double worst = 0;               ///< The largest error seen, as a share of its bound.

  double resolution = 0;  ///< The smallest error that a statistical test could detect, if one ran.

  std::string warning{};  ///< The first thing that went wrong without breaking a guarantee.
  /// If the warning concerns a situation that many correct methods do not support: its name.
  std::string limit{};
  /// The smallest relative error that the check would have rejected, if the check can compute it.
  double sensitivity = 0;

  Tally& operator+=(const Tally& other) {
    limit = warning.empty() ? other.limit : limit;
    sensitivity = std::max(sensitivity, other.sensitivity);
    warning = warning.empty() ? other.warning : warning;
    checked += other.checked;
    weak += other.weak;
    inconclusive += other.inconclusive;
    worst = std::max(worst, other.worst);
    resolution = std::max(resolution, other.resolution);
    return *this;
  }

  /// Throws a Violation unless `actual` is within `bound` of `expected`. NaN never is.
  void require_near(const Symptom& what, const Where& where, double expected, double actual,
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
