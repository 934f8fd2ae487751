#include "cli/command.hpp"

#include "cli/signals.hpp"
#include "sim/base/text.hpp"

namespace gradrig::cli {

bool names_function(const std::string& hook) {
  return hook.find(".py:") != std::string::npos || hook.ends_with(".py");
}

void require_device(const std::string& device, const std::string& place) {
  if (device != "cuda" && device != "cpu") {
    throw InputError(place + " is " + quote(device) + ", but must be cuda or cpu");
  }
}

void Command::add_strict_setting() {
  settings.toggle("--strict", outputs.style.strict,
                  "On by default: exit with 0 only for a pass. With --strict=false, also for "
                  "inconclusive and not-applicable");
}

ExitStatus Command::status_for(Verdict verdict) const {
  return status_of(outputs.style.strict ? verdict != Verdict::pass : verdict == Verdict::fail);
}

const Interpreter& Command::python_for(const std::string& what) const {
  if (interpreter == nullptr) {
    throw InputError(what +
                     " needs gradrig's Python package, and this is the C++ program; install the "
                     "wheel, or run `pip install .` in the checkout, and use `python -m gradrig`");
  }
  restore_signals();
  return *interpreter;
}

void Command::add_property_setting() {
  settings.repeated("--property", "FILE.py:FUNCTION", property_names,
                    "Also check a property of your own");
}

void Command::load_properties() {
  for (const std::string& property : property_names) {
    target.properties.push_back(python_for("--property").property(property));
  }
}

Paths Command::inputs(std::vector<std::string> hooks, Paths others) const {
  others.insert(others.end(), target.plugins.begin(), target.plugins.end());
  hooks.insert(hooks.end(), property_names.begin(), property_names.end());
  for (const std::string& hook : hooks) {
    if (names_function(hook)) {
      others.emplace_back(hook.substr(0, hook.rfind(':')));
    }
  }
  return others;
}

}  // namespace gradrig::cli
