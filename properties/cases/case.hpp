#pragma once

#include <gradrig/subject.hpp>

#include "sim/scenario/scenario.hpp"
#include "sim/subject/adjusted_subject.hpp"

namespace gradrig {

/// One generated test: a scenario, and values for the hook's options that the user left open.
struct Case {
  Scenario scenario;
  std::string hook;
  ByName<std::string> options{};
  /// Guarantees inferred for a black box from a simpler case, which the user did not declare.
  std::optional<Expectations> apparent{};
  /// Python is slow, so most of its cases run on a stand-in for DDP, and skip the slower checks.
  bool stand_in = false;
  bool brief = false;
  bool must_recover = false;  ///< Must recover from an overflow, since the user's job has float16.
  int skipped_steps = 0;  ///< See RunOptions. Set if the case skips more steps than the warm-up.

  /// The hook with this case's options, as `--hook` takes it.
  [[nodiscard]] std::string full_hook() const {
    std::string text = hook;
    for (const auto& [name, value] : options) {
      text += text.find(':') == std::string::npos ? ':' : ',';
      text.append(name).append("=").append(value);
    }
    return text;
  }

  /// Applies this case's options to `base`, which must outlive the result.
  [[nodiscard]] std::shared_ptr<const Subject> subject(const Subject& base) const {
    auto chosen = options.empty() ? std::shared_ptr<const Subject>(std::shared_ptr<void>(), &base)
                                  : base.with_options(full_hook());
    Expectations more = apparent.value_or(Expectations());
    more.recovers = must_recover;
    return apparent || must_recover || skipped_steps > 0
               ? std::make_shared<AdjustedSubject>(chosen, more, skipped_steps)
               : chosen;
  }
};

}  // namespace gradrig
