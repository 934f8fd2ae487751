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
  /// What nobody declared of a black box, but it was seen to keep in a plainer case.
  std::optional<Expectations> apparent{};
  /// An interpreter is slow, so most of its cases run on stand-ins, and without the slower checks.
  bool stand_in = false;
  bool brief = false;
  bool must_recover = false;  ///< From an overflow, since the user's job has float16.
  int skipped_steps = 0;      ///< As in RunOptions, if it needs more than the warm-up's.

  /// The hook with those options, as `--hook` takes it.
  [[nodiscard]] std::string full_hook() const {
    std::string text = hook;
    for (const auto& [name, value] : options) {
      text += text.find(':') == std::string::npos ? ':' : ',';
      text.append(name).append("=").append(value);
    }
    return text;
  }

  /// `base`, which must outlive the result, with those options.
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
