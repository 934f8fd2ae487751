#pragma once

#include <gradrig/verdict.hpp>

#include "properties/property.hpp"

namespace gradrig {

struct Failure {
  int iteration;
  Violation violation;
};

/// What one property found in one run.
struct Finding {
  const Property* property;
  Tally tally{};
  /// The first failure. Nothing is checked after it.
  std::optional<Failure> failure{};

  [[nodiscard]] Verdict verdict() const;
  /// The tally's warning, with its `limit` if it has one.
  [[nodiscard]] std::string warning() const;

  /// Runs `checker(tally)`, and keeps its Violation.
  template <typename Check>
  void check(int iteration, Check checker) {
    try {
      if (!failure) {
        checker(tally);
      }
    } catch (const Violation& violation) {
      failure = {iteration, violation};
    }
  }
};

}  // namespace gradrig
