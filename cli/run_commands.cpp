#include "cli/run_commands.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "sim/base/text.hpp"
#include "sim/subject/installation.hpp"

namespace gradrig::cli {

RunOnce::RunOnce()
    : HookCommand(
          "run", "Simulate once, and show layouts, traffic and compression",
          {"hooks.py:register --ranks 4", "fp16+powersgd:rank=4 --model resnet18 --ranks 4"}) {
  add_function_settings();
  api::add_settings(settings, options_);
  outputs.add_settings(settings, {.html = true, .timing = true});
}

ExitStatus RunOnce::run_hook() {
  ScenarioOptions& scenario = options_.scenario;
  require_use_for_function_flags({hook()});
  if (names_function(hook())) {
    target.subject = load_function({.name = hook(), .may_fork = false}, scenario);
  }
  if (target.transport == "mpi") {
    join_job();
  }
  if (peers != nullptr && peers->rank() != 0) {
    api::Observer silent;  // Only the first process prints.
    return status_of(api::run(target, options_, silent).run.fault.has_value());
  }
  outputs.open(inputs({hook()}, {scenario.trace, scenario.model}), api::source_file(scenario),
               options_.out);
  TerminalObserver observer(outputs.has_html());
  const api::RunResult result = api::run(target, options_, observer);
  if (const std::optional<Fault>& fault = result.run.fault; fault && outputs.as_json) {
    observer.note(fmt::format("gradrig: iteration {}: {}", result.run.iterations.back().iteration,
                              printable(fault->message)));
  }
  deliver(result);
  return status_of(result.run.fault.has_value());
}

// NOLINTBEGIN(concurrency-mt-unsafe): no thread of ours has started
void RunOnce::join_job() {
  options_.peers = peers = &join_peers();
  if (const char* size = std::getenv("PMI_SIZE");
      size != nullptr && parse_integer(size) > peers->size()) {
    throw InputError(
        "this mpirun is not of the MPI that gradrig was built with, so each process would run "
        "alone; try mpirun.openmpi");
  }
  // mpirun gives each process a terminal, wherever the output goes in the end.
  setenv("NO_COLOR", "1", 0);
}
// NOLINTEND(concurrency-mt-unsafe)

Train::Train()
    : HookCommand("train", "Train a small classifier with each hook, beside plain all-reduce",
                  {"--hook hooks.py:register --hook fp16", "topk:density=0.01 --ranks 4"},
                  &hooks_) {
  add_function_settings();
  api::add_settings(settings, options_);
  outputs.add_settings(settings, {.html = true});
}

ExitStatus Train::run_hook() {
  require_use_for_function_flags(hooks_);
  std::vector<Target> targets(std::max<std::size_t>(hooks_.size(), 1), target);
  for (std::size_t i = 0; i < hooks_.size(); ++i) {
    targets[i].hook = hooks_[i];
    if (names_function(hooks_[i])) {
      targets[i].subject = load_function({.name = hooks_[i], .may_fork = false}, options_.scenario);
    }
  }
  outputs.open(inputs(hooks_, {options_.data}), options_.data, options_.out);
  TerminalObserver observer(outputs.has_html());
  const api::TrainComparison all = api::train(targets, options_, observer);
  targets.size() == 1 ? deliver(all.trainings.front()) : deliver(all);
  return status_of(std::ranges::any_of(
      all.trainings, [](const api::TrainResult& one) { return one.hooked.run.fault.has_value(); }));
}

Sanitize::Sanitize()
    : Command("sanitize",
              "Run a CUDA program, or with no file the command after --, and report its races",
              {"--gpus 4 -- torchrun --nproc-per-node 4 train.py",
               "quantise.cu main.cu -I include -- arguments"}) {
  program.emplace(Program{options_.files, options_.arguments});
  settings.group("For a CUDA program");
  settings.repeated("-I", "FOLDER", options_.include_folders, "Look for headers there too");
  settings.repeated("-D", "NAME[=VALUE]", options_.definitions, "Define a macro");
  settings.group("For both");
  settings.integer("--gpus", job_.gpus, 1, 64,
                   "Virtual GPUs in all; default 8 for a CUDA program, one for each of torchrun's "
                   "ranks, or else 2");
  settings.group("For a command that uses PyTorch", true);
  settings.integer("--nodes", job_.nodes, 1, 64, "Machines that torchrun's ranks seem to be on");
  settings.toggle("--baseline", job_.baseline,
                  "Run it again with no hooks, and compare the losses");
  settings.repeated("--skip", "NAME", job_.skip, "Leave out these properties");
  settings.number("--bandwidth-gbps", job_.bandwidth_gbps, 1e-9, 1e9,
                  "For the estimate: gigabits a second that a rank can send; default 100");
  settings.number("--latency-us", job_.latency_us, 0, 1e9,
                  "Microseconds that each message takes besides; default 5");
  outputs.add_settings(settings, {.html = true, .junit = true, .verbose = true});
  add_strict_setting();
}

ExitStatus Sanitize::run() {
  if (options_.files.empty()) {
    return run_job();
  }
  if (!settings.choices().empty() || outputs.has_files()) {
    throw InputError("with a CUDA file, sanitize takes only -I, -D, --gpus, --json and --strict");
  }
  options_.gpus = job_.gpus;
  const api::SanitizeResult result = api::run_sanitized(options_);
  deliver(result);
  return result.verdict() == Verdict::unsupported ? kBadInput : status_for(result.verdict());
}

ExitStatus Sanitize::run_job() {
  job_.command = options_.arguments;
  if (!options_.include_folders.empty() || !options_.definitions.empty()) {
    throw InputError("-I and -D are for a CUDA file, and none is given");
  }
  outputs.open({job_.command.begin(), job_.command.end()});
  const api::JobResult result = api::run_job(job_, [this](const api::JobRequest& request) {
    return python_for("a command after --").job(request);
  });
  deliver(result);
  return result.verdict() == Verdict::unsupported ? kBadInput : status_for(result.verdict());
}

}  // namespace gradrig::cli
