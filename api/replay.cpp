#include <regex>

#include "api/setup.hpp"
#include "sim/subject/memory_limit.hpp"

namespace gradrig::api {
namespace {

/// Checks more than the saved property, or a hook that now crashes earlier would seem fixed. On
/// real processes, properties that rerun are left out, since each rerun needs new processes.
Selection to_check(const Registry& registry, const Property& saved, bool simulated) {
  Selection checked = registry.properties();
  std::erase_if(checked, [&](const Property* other) {
    // A law continues the run from its end, so no other property may extend that run.
    if (!saved.takes_generated_cases) {
      return other != &saved && other->name != "shapes" && other->name != "collectives";
    }
    return (!simulated || !other->takes_generated_cases) && other->runs_again && other != &saved;
  });
  return checked;
}

/// A call's file and line move with any edit, and with any release.
std::string without_source_lines(const std::string& message) {
  static const std::regex place(R"( at [^ ]{1,300}:[0-9]{1,9})");
  return std::regex_replace(message, place, "");
}

/// A saved failure with no code is matched by its message.
bool is_saved_failure(const Failure& failure, const SavedFailure& saved) {
  if (!saved.code.empty()) {
    return same_failure(failure.violation, Violation({saved.code, saved.message}));
  }
  return failure.iteration == saved.iteration &&
         without_source_lines(failure.violation.what()) == without_source_lines(saved.message);
}

/// Real processes round in another order, and hang or die where the simulation sees a mismatch.
bool is_saved_failure_on_real_processes(const Violation& violation, const SavedFailure& saved) {
  if (saved.code.empty() || saved.property == "collectives") {
    return true;
  }
  const auto up_to_type = [](std::string_view text) { return text.substr(0, text.find(':')); };
  return violation.code == saved.code &&
         (saved.code != "exception" || up_to_type(violation.what()) == up_to_type(saved.message));
}

Target with_saved_defaults(Target target, const SavedFailure& saved) {
  target.hook = target.hook.value_or(saved.hook);
  if (!target.backend && !target.subject && saved.backend != "custom") {
    if (saved.backend == "python") {
      throw InputError("this counterexample is of Python code; use `gradrig replay`");
    }
    target.backend = saved.backend;
    target.transport = target.transport.value_or(saved.transport);
  }
  return target;
}

}  // namespace

ReplayResult replay(const SavedFailure& saved, const Target& target) {
  ReplayResult result{load_isolated(with_saved_defaults(target, saved)), saved, {}};
  const Capabilities capabilities = result.subject->capabilities();
  const bool simulated = capabilities.simulated;
  const Property& property = result.registry->property(saved.property);
  require_memory(3 * estimated_bytes(saved.scenario, *result.subject, Detail::everything));
  const AdjustedSubject adjusted(result.subject, expectations_of(saved.expect),
                                 saved.skipped_steps);
  // Which overflows are excused for a black box depends on its measured traits.
  std::optional<MeasuredSubject> measured;
  if (!capabilities.has_contract && simulated && saved.property == "finite") {
    const ScenarioOverrides overrides{.model = saved.scenario.model, .ranks = saved.scenario.ranks};
    measured.emplace(adjusted, overrides, measure(*result.subject, overrides), false);
  }
  result.examination = examine(
      saved.scenario, measured ? static_cast<const Subject&>(*measured) : adjusted,
      {.threads = threads_of({}), .properties = to_check(*result.registry, property, simulated)});

  const std::optional<Failure>& failure = result.finding().failure;
  result.same_failure =
      failure && (simulated ? is_saved_failure(*failure, saved)
                            : is_saved_failure_on_real_processes(failure->violation, saved));
  return result;
}

}  // namespace gradrig::api
