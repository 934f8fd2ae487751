#include "python/commands.hpp"

#include "cli/run_commands.hpp"
#include "sim/base/text.hpp"

namespace gradrig::python {
namespace {

using cli::Paths;

bool names_function(const std::string& hook) { return hook.find(".py:") != std::string::npos; }

std::string file_of(const std::string& function) { return function.substr(0, function.rfind(':')); }

/// `others`, and the file of each FILE.py:FUNCTION.
Paths inputs_of(const std::string& hook, std::vector<std::string> functions, Paths others) {
  functions.push_back(hook);
  for (const std::string& function : functions) {
    others.emplace_back(file_of(function));
  }
  return others;
}

void add_property_setting(api::Settings& settings, std::vector<std::string>& properties) {
  settings.repeated("--property", "FILE.py:FUNCTION", properties,
                    "Also check a property of your own");
}

void add_kind_setting(api::Settings& settings, std::string& kind) {
  settings.text("--kind", "KIND", kind, "hook, codec, reducer, optimizer or fsdp; default hook");
}

void add_device_setting(api::Settings& settings, std::optional<std::string>& device) {
  settings.text("--device", "DEVICE", device,
                "cuda, for virtual GPUs and NCCL's rules, or cpu, for gloo; default cuda");
}

void require_device(const std::string& device, const std::string& place) {
  if (device != "cuda" && device != "cpu") {
    throw InputError(place + " is " + quote(device) + ", but must be cuda or cpu");
  }
}

/// The overlapped schedule is gloo's, so asking for it chooses the CPU. NCCL's is the ordered one.
bool choose_gpu(const std::optional<std::string>& device, ScenarioOptions& options) {
  require_device(device.value_or("cuda"), "--device");
  const bool is_overlapped = options.schedule == Schedule::overlapped;
  if (device == "cuda" && is_overlapped) {
    throw InputError("--schedule overlapped is gloo's, so it needs --device cpu");
  }
  const bool on_gpu = device != "cpu" && !is_overlapped;
  options.schedule = on_gpu ? Schedule::ordered : options.schedule;
  return on_gpu;
}

bool raised(const api::ReplayResult& result) {
  const std::optional<Fault>& fault = result.examination.run.fault;
  return fault && fault->kind == Fault::Kind::exception && !result.same_failure;
}

constexpr const char* kFunctionHelp =
    "FILE.py:FUNCTION. For a hook, it registers that on the DDP that it is given";

class Diff final : public cli::Command {
 public:
  explicit Diff(const PythonHost& host)
      : Command("diff", "Compare your code with a built-in reference, or with another function",
                " hooks.py:register --against topk:density=0.25"),
        host_(host) {
    operand.emplace(Operand{"hook", kFunctionHelp, hook_});
    settings.group("What to test");
    add_kind_setting(settings, kind_);
    add_device_setting(settings, device_);
    settings.text("--against", "HOOK", against_,
                  "A built-in, such as topk:k=8, or FILE.py:FUNCTION of the same kind");
    api::add_settings(settings, options_, false);
    outputs.add_settings(settings, {.html = true, .junit = true});
    add_strict_setting();
  }

  cli::ExitStatus run() override {
    if (!against_) {
      throw InputError("diff needs --against, with a built-in such as fp16 or FILE.py:FUNCTION");
    }
    const std::string function = hook_.value_or("");
    const std::string other = *against_;
    outputs.open(inputs_of(function, {other}, {options_.trace, options_.model}),
                 api::source_file(options_));
    outputs.style.variant = settings.choices();
    const bool on_gpu = choose_gpu(device_, options_);
    target.subject = host_.subject({function, kind_, on_gpu});
    const Target reference = names_function(other)
                                 ? Target{.subject = host_.subject({other, kind_, on_gpu})}
                                 : Target{.hook = other};
    cli::TerminalObserver observer(outputs.has_html());
    const api::DiffResult result = api::diff(target, reference, options_, observer);
    deliver(result);
    return status_for(result.diff.verdict());
  }

 private:
  const PythonHost& host_;
  std::optional<std::string> hook_;
  std::optional<std::string> against_;
  std::string kind_ = "hook";
  std::optional<std::string> device_;
  ScenarioOptions options_;
};

/// `run` or `train`, whose hooks may then be functions.
template <typename Base>
class WithFunctions final : public Base {
 public:
  explicit WithFunctions(const PythonHost& host) : host_(host) {
    this->operand.emplace(cli::Command::Operand{"hook", kFunctionHelp, function_, false});
    this->example = " hooks.py:register --ranks 4";
    this->settings.group("What to test");
    add_kind_setting(this->settings, kind_);
    add_device_setting(this->settings, device_);
  }

  cli::ExitStatus run() override {
    if (function_) {
      this->settings.set("--hook", *function_);
    }
    return Base::run();
  }

 private:
  void find_subject(Target& of_hook, ScenarioOptions& scenario) override {
    const std::string hook = of_hook.hook.value_or("");
    if (names_function(hook) || hook.ends_with(".py")) {
      this->sources.emplace_back(file_of(hook));
      of_hook.subject = host_.subject({.name = hook,
                                       .kind = kind_,
                                       .on_gpu = choose_gpu(device_, scenario),
                                       .may_fork = false});
    }
  }

  const PythonHost& host_;
  std::optional<std::string> function_;
  std::string kind_ = "hook";
  std::optional<std::string> device_;
};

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
    if (!saved.device.empty()) {
      require_device(saved.device, file + ": device");
    }
    const std::string hook = target.hook.value_or(saved.hook);
    outputs.open(inputs_of(hook, properties_, {file}), file);
    target.properties = host_.properties(properties_);
    if (on_gloo_ && (saved.property == "streams" || saved.property == "kernels")) {
      throw InputError("confirm runs on gloo and the CPU, and this failure needs a GPU");
    }
    // A case must fail as it did, and version 1 was found without gloo's rules.
    SubjectRequest request{.name = hook,
                           .kind = saved.kind.empty() ? "hook" : saved.kind,
                           .on_gpu = saved.device == "cuda" && !on_gloo_,
                           .expect = saved.expect,
                           .on_gloo = on_gloo_,
                           .gloo_rules = saved.version > 1,
                           .gpu_rules = !saved.device.empty()};
    if (saved.device.empty() && !on_gloo_ && !runs_on_the_cpu(request, saved)) {
      request.on_gpu = true;
    }
    target.subject = host_.subject(request);
    return replay(file, saved);
  }

 private:
  /// A file with no device was found on the CPU, even if its code names CUDA. Such code now gets
  /// virtual GPUs that, like the CPU then, refuse nothing.
  bool runs_on_the_cpu(const SubjectRequest& request, const SavedFailure& saved) {
    try {
      target.subject = host_.subject(request);
      return !raised(api::replay(saved, target));
    } catch (const InputError&) {
      return false;
    }
  }

  const PythonHost& host_;
  bool on_gloo_;
  std::optional<std::string> file_;
  std::vector<std::string> properties_;
};

}  // namespace

Check::Check(const PythonHost& host)
    : Command("check", "Search for a broken property in your PyTorch code",
              " hooks.py:register --expect error-feedback"),
      host_(host) {
  operand.emplace(Operand{"hook", kFunctionHelp, hook});
  settings.group("What to test", true);
  add_kind_setting(settings, kind_);
  add_device_setting(settings, device_);
  settings.repeated("--expect", "WORD", expect_,
                    "error-feedback, lossless, unbiased, overflow-safe, recovers or single-device");
  settings.group("What to test");
  add_property_setting(settings, properties_);
  api::add_settings(settings, options_, false);
  outputs.add_settings(settings, {.html = true, .timing = true, .junit = true, .verbose = true});
  add_strict_setting();
}

api::CheckResult Check::search() {
  const std::string function = hook.value_or("");
  outputs.open(inputs_of(function, properties_, {options_.scenario.trace, options_.scenario.model}),
               api::source_file(options_.scenario));
  outputs.style.program = kProgram;
  outputs.style.add_replay_flags("--property", properties_);
  target.properties = host_.properties(properties_);
  const bool on_gpu = choose_gpu(device_, options_.scenario);
  target.subject = host_.subject({function, kind_, on_gpu, expect_, false, !properties_.empty()});
  return cli::search(target, options_, settings, outputs);
}

cli::Commands commands(const PythonHost& host) {
  cli::Commands all;
  all.push_back(std::make_unique<Check>(host));
  all.push_back(std::make_unique<Diff>(host));
  all.push_back(std::make_unique<Replay>(host, false));
  all.push_back(std::make_unique<Replay>(host, true));
  all.push_back(std::make_unique<WithFunctions<cli::RunOnce>>(host));
  all.push_back(std::make_unique<WithFunctions<cli::Train>>(host));
  all.push_back(std::make_unique<cli::Sanitize>(
      [&host](const api::JobRequest& request) { return host.job(request); }));
  return all;
}

}  // namespace gradrig::python
