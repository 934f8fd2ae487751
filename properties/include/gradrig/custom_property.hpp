// A user's own property. docs/adding-a-property.md is the guide.
#pragma once

#include <functional>
#include <gradrig/subject.hpp>
#include <gradrig/violation.hpp>
#include <string>

namespace gradrig {

struct CustomProperty {
  std::string name;  ///< Letters, digits, - and _.
  /// Sees a run's steps in order, and throws a Violation to fail. Each run gets its own copy, so a
  /// `mutable` lambda can remember earlier steps.
  std::function<void(const Step&)> check;
  std::string summary{};
  std::string hint{};  ///< What to look for when it fails.
  /// What a subject must expose. The property is not applicable to one that exposes less.
  Observables needs{};
  /// By default a run is checked only up to its first step with an overflow.
  bool sees_overflow = false;
};

}  // namespace gradrig
