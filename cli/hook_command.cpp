#include "cli/hook_command.hpp"

#include "sim/base/text.hpp"

namespace gradrig::cli {
namespace {

constexpr const char* kFunctionGroup = "For FILE.py:FUNCTION";

}  // namespace

HookCommand::HookCommand(std::string name, std::string summary, std::vector<std::string> examples,
                         std::vector<std::string>* hooks)
    : Command(std::move(name), std::move(summary), std::move(examples)) {
  operand.emplace(Operand{"HOOK", "The same as --hook", operand_, false});
  api::add_settings(settings, target, hooks);
}

ExitStatus HookCommand::run() {
  if (operand_) {
    settings.set("--hook", *operand_);
  }
  return run_hook();
}

void HookCommand::add_function_settings() {
  settings.group(kFunctionGroup, true);
  settings.text("--kind", "KIND", kind_,
                "hook, codec, reducer, optimizer or fsdp; default hook, for which the function "
                "registers a hook on the DDP that it is given");
  settings.text("--device", "DEVICE", device_,
                "cuda, for virtual GPUs and NCCL's rules, or cpu, for gloo; default cuda");
}

void HookCommand::require_use_for_function_flags(const std::vector<std::string>& hooks) const {
  if (std::ranges::any_of(hooks, names_function)) {
    return;
  }
  for (const api::Setting& setting : settings.all()) {
    if (setting.group == kFunctionGroup && !setting.given.empty()) {
      const bool is_named = !hooks.empty() && !hooks.front().empty();
      throw InputError(
          setting.name + " is only for FILE.py:FUNCTION, and " +
          (is_named ? quote(hooks.front()) + " is not of that form" : "none is given"));
    }
  }
}

std::shared_ptr<const Subject> HookCommand::load_function(SubjectRequest request,
                                                          ScenarioOptions& scenario) const {
  require_device(device_.value_or("cuda"), "--device");
  // The overlapped schedule is gloo's, so asking for it chooses the CPU. NCCL's is the ordered one.
  const bool is_overlapped = scenario.schedule == Schedule::overlapped;
  if (device_ == "cuda" && is_overlapped) {
    throw InputError("--schedule overlapped is gloo's, so it needs --device cpu");
  }
  request.kind = kind_;
  request.on_gpu = device_ != "cpu" && !is_overlapped;
  if (request.on_gpu) {
    scenario.schedule = Schedule::ordered;
  }
  return python_for(quote(request.name)).subject(request);
}

}  // namespace gradrig::cli
