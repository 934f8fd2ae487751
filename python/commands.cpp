#include "python/commands.hpp"

namespace gradrig::python {
namespace {

using Paths = std::vector<std::optional<std::string>>;

/// `others`, and the file of each FILE.py:FUNCTION.
Paths inputs_of(const std::string& hook, std::vector<std::string> functions, Paths others) {
  functions.push_back(hook);
  for (const std::string& function : functions) {
    others.emplace_back(function.substr(0, function.rfind(':')));
  }
  return others;
}

void add_property_setting(api::Settings& settings, std::vector<std::string>& properties) {
  settings.repeated("--property", "FILE.py:FUNCTION", properties,
                    "Also check a property of your own");
}

class Replay final : public cli::Command {
 public:
  Replay(const PythonHost& host, bool on_gloo)
      : Command(on_gloo ? "confirm" : "replay",
                on_gloo ? "Run a saved counterexample on real gloo processes"
                        : "Run a saved counterexample again",
                " FILE.json"),
        host_(host),
        on_gloo_(on_gloo) {
    operand.emplace(Operand{"file", "A counterexample that check saved", file_});
    settings.group("What to test");
    settings.text("--hook", "FILE.py:FUNCTION", target.hook, "In place of the saved one");
    add_property_setting(settings, properties_);
    outputs.add_settings(settings, {.junit = true});
    add_strict_setting();
  }

  cli::ExitStatus run() override {
    const std::string file = file_.value_or("");
    const SavedFailure saved = load_counterexample(file);
    if (saved.backend != "python") {
      throw InputError("this counterexample is of a C++ hook; use `gradrig replay`");
    }
    const std::string hook = target.hook.value_or(saved.hook);
    outputs.open(inputs_of(hook, properties_, {file}));
    target.subject = host_.subject(hook, saved.expect, on_gloo_);
    target.properties = host_.properties(properties_);
    return replay(file, saved);
  }

 private:
  const PythonHost& host_;
  bool on_gloo_;
  std::optional<std::string> file_;
  std::vector<std::string> properties_;
};

}  // namespace

Check::Check(const PythonHost& host)
    : Command("check", "Search for a broken property in a PyTorch hook, under real DDP",
              " hooks.py:register --expect error-feedback"),
      host_(host) {
  operand.emplace(Operand{
      "hook", "FILE.py:FUNCTION, which registers the hook on the DDP that it is given", hook});
  settings.group("What to test", true);
  settings.repeated("--expect", "WORD", expect_,
                    "error-feedback, lossless, unbiased or overflow-safe");
  settings.group("What to test");
  add_property_setting(settings, properties_);
  api::add_settings(settings, options_, false);
  outputs.add_settings(settings, {.html = true, .timing = true, .junit = true, .verbose = true});
  add_strict_setting();
}

api::CheckResult Check::search() {
  const std::string function = hook.value_or("");
  outputs.open(
      inputs_of(function, properties_, {options_.scenario.trace, options_.scenario.model}));
  outputs.style.program = kProgram;
  outputs.style.add_replay_flags("--property", properties_);
  target.subject = host_.subject(function, expect_, false);
  target.properties = host_.properties(properties_);
  return cli::search(target, options_, settings, outputs);
}

cli::Commands commands(const PythonHost& host) {
  cli::Commands all;
  all.push_back(std::make_unique<Check>(host));
  all.push_back(std::make_unique<Replay>(host, false));
  all.push_back(std::make_unique<Replay>(host, true));
  return all;
}

}  // namespace gradrig::python
