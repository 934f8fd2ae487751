#include "cli/check_command.hpp"

#include "cli/signals.hpp"

namespace gradrig::cli {

Check::Check()
    : HookCommand("check",
                  "Search generated cases for a broken property, and shrink what breaks it",
                  {"hooks.py:register --expect error-feedback", "bug-rebuild-scrambles-residual"}) {
  add_property_setting();
  add_function_settings();
  settings.repeated("--expect", "WORD", expect_,
                    "error-feedback, lossless, unbiased, overflow-safe, recovers or single-device");
  api::add_settings(settings, options_);
  outputs.add_settings(settings, {.html = true, .timing = true, .junit = true, .verbose = true});
  add_strict_setting();
}

api::CheckResult Check::search(bool is_function) {
  ScenarioOptions& scenario = options_.scenario;
  outputs.open(inputs({hook()}, {scenario.trace, scenario.model}), api::source_file(scenario));
  outputs.style.add_replay_flags("--plugin", target.plugins);
  outputs.style.add_replay_flags("--property", property_names);
  outputs.style.variant = settings.choices();
  load_properties();
  if (is_function) {
    target.subject = load_function(
        {.name = hook(), .expect = expect_, .beside_properties = !property_names.empty()},
        scenario);
  } else if (!property_names.empty()) {
    scenario.threads = 1;  // Only the first thread has the interpreter.
  }
  TerminalObserver observer(outputs.has_html());
  const Interruption interruption;
  observer.interruption = &Interruption::flag();
  return api::check(target, options_, observer);
}

ExitStatus Check::run_hook() {
  require_use_for_function_flags({hook()});
  const api::CheckResult result = search(names_function(hook()));
  if (result.found.verdict() == Verdict::unsupported) {
    print_result(outputs.as_json ? outputs.render(result) : "");
    throw UnsupportedError(result.found.refusal);
  }
  deliver(result);
  return result.found.interrupted ? kInterrupted : status_for(result.found.verdict());
}

}  // namespace gradrig::cli
