#include "cli/replay_command.hpp"

#include "sim/base/text.hpp"

namespace gradrig::cli {

Replay::Replay(bool on_gloo)
    : Command(on_gloo ? "confirm" : "replay",
              on_gloo ? "Run a saved counterexample of Python code on real gloo processes"
                      : "Run a saved counterexample again, as it was or with another hook",
              {"FILE.json", "FILE.json --hook fixed.py:register"}),
      on_gloo_(on_gloo) {
  operand.emplace(Operand{"file", "A counterexample that check saved", file_});
  if (on_gloo) {
    settings.group("What to test");
    settings.text("--hook", "FILE.py:FUNCTION", target.hook, "In place of the saved one");
  } else {
    api::add_settings(settings, target);
  }
  add_property_setting();
  outputs.add_settings(settings, {.junit = true});
  add_strict_setting();
}

ExitStatus Replay::run() {
  const std::string file = file_.value_or("");
  const SavedFailure saved = load_counterexample(file);
  const std::string hook = target.hook.value_or(saved.hook);
  const bool is_of_function = saved.backend == "python";
  // Python and C++ hooks support different DDP settings and events.
  if (target.hook && names_function(hook) != is_of_function) {
    throw InputError(
        is_of_function ? "this counterexample is of Python code, so --hook must be FILE.py:FUNCTION"
                       : "this counterexample is of a C++ hook, so --hook must name one too");
  }
  if (on_gloo_ && !is_of_function) {
    throw InputError("this counterexample is of a C++ hook; use `gradrig replay`");
  }
  outputs.open(inputs({hook}, {file}), file);
  outputs.style.variant = std::filesystem::path(file).filename();
  load_properties();
  if (is_of_function) {
    load_function(hook, saved);
  }
  const api::ReplayResult result = api::replay(saved, target);
  deliver(result);
  return status_for(result.verdict());
}

void Replay::load_function(const std::string& function, const SavedFailure& saved) {
  const Interpreter& python = python_for("a counterexample of " + quote(saved.hook));
  if (!saved.device.empty()) {
    require_device(saved.device, file_.value_or("") + ": device");
  }
  if (on_gloo_ && (saved.property == "streams" || saved.property == "kernels")) {
    throw InputError("confirm runs on gloo and the CPU, and this failure needs a GPU");
  }
  // A case must fail as it did when saved, and version 1 files were found without gloo's rules.
  SubjectRequest request{.name = function,
                         .kind = saved.kind.empty() ? "hook" : saved.kind,
                         .on_gpu = saved.device == "cuda" && !on_gloo_,
                         .expect = saved.expect,
                         .on_gloo = on_gloo_,
                         .gloo_rules = saved.version > 1,
                         .gpu_rules = !saved.device.empty()};
  if (saved.device.empty() && !on_gloo_ && !runs_on_the_cpu(python, request, saved)) {
    request.on_gpu = true;
  }
  target.subject = python.subject(request);
}

/// A case saved without a device was found on the CPU, even if its code names CUDA. Such code now
/// gets virtual GPUs with their checks off, since the CPU had none either.
bool Replay::runs_on_the_cpu(const Interpreter& python, const SubjectRequest& request,
                             const SavedFailure& saved) {
  try {
    target.subject = python.subject(request);
    const api::ReplayResult result = api::replay(saved, target);
    const std::optional<Fault>& fault = result.examination.run.fault;
    return !fault || fault->kind != Fault::Kind::exception || result.same_failure;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace gradrig::cli
