#include "cli/commands.hpp"

#include <fmt/format.h>

#include "cli/run_commands.hpp"
#include "cli/signals.hpp"

namespace gradrig::cli {
namespace {

class Check final : public Command {
 public:
  Check()
      : Command("check", "Search generated cases for a broken property, and shrink what breaks it",
                " --hook bug-rebuild-scrambles-residual") {
    api::add_settings(settings, target);
    api::add_settings(settings, options_);
    outputs.add_settings(settings, {.html = true, .timing = true, .junit = true, .verbose = true});
    add_strict_setting();
  }

  ExitStatus run() override {
    outputs.open(inputs_of(target, {options_.scenario.trace, options_.scenario.model}),
                 api::source_file(options_.scenario));
    outputs.style.add_replay_flags("--plugin", target.plugins);
    return conclude(search(target, options_, settings, outputs));
  }

 private:
  CheckOptions options_;
};

class Diff final : public Command {
 public:
  Diff()
      : Command("diff", "Compare the GPU code with the reference, through the bucket rebuild",
                " --hook powersgd:rank=2 --trace digits-cnn --bucket-cap-mb 0.004") {
    api::add_settings(settings, target);
    api::add_settings(settings, options_);
    settings.toggle(
        "--no-race-detection", skips_races_,
        "On the emulator, look neither for races nor for unwritten memory: for large models");
    outputs.add_settings(settings, {.html = true, .timing = true, .junit = true});
    add_strict_setting();
  }

  ExitStatus run() override {
    outputs.open(inputs_of(target, {options_.trace, options_.model}), api::source_file(options_));
    outputs.style.variant = settings.choices();
    TerminalObserver observer(outputs.has_html());
    const api::DiffResult result = api::diff(target, options_, observer, !skips_races_);
    deliver(result);
    return status_for(result.diff.verdict());
  }

 private:
  ScenarioOptions options_;
  bool skips_races_ = false;
};

class Replay final : public Command {
 public:
  Replay()
      : Command("replay", "Run a saved counterexample again, as it was or with another hook",
                " FILE.json --hook powersgd") {
    operand.emplace(Operand{"file", "A counterexample that check saved", file_});
    api::add_settings(settings, target);
    outputs.add_settings(settings, {.junit = true});
    add_strict_setting();
  }

  ExitStatus run() override {
    const std::string file = file_.value_or("");
    outputs.open(inputs_of(target, {file}), file);
    return replay(file, load_counterexample(file));
  }

 private:
  std::optional<std::string> file_;
};

class Repro final : public Command {
 public:
  Repro()
      : Command("repro", "Reproduce a catalogued bug, explain it, and show the fix passing",
                " start-iter-1") {
    operand.emplace(Operand{"name", "A bug from `gradrig list`", bug_, false});
    settings.group("Options");
    settings.toggle("--all", all_, "Every bug in the catalogue");
    outputs.add_settings(settings, {.html = true, .junit = true});
  }

  ExitStatus run() override {
    if (all_ == bug_.has_value()) {
      throw InputError("repro needs either a bug's name or --all; `gradrig list` shows the bugs");
    }
    outputs.open({});
    const api::ReproResult result = api::repro(bug_);
    deliver(result);
    return status_of(result.confirmed() < std::ssize(result.bugs));
  }

 private:
  std::optional<std::string> bug_;
  bool all_ = false;
};

class List final : public Command {
 public:
  List()
      : Command("list", "Show hooks and their options, back ends, properties, bugs and data", "") {
    outputs.add_settings(settings, {});
    settings.repeated("--plugin", "FILE", target.plugins,
                      "Also show what a library of your own adds");
  }

  ExitStatus run() override {
    api::Registry registry(target);
    outputs.style.colours = stdout_has_colours();
    print_result(outputs.render(registry));
    return kAllHeld;
  }
};

}  // namespace

Paths inputs_of(const Target& target, Paths others) {
  others.insert(others.end(), target.plugins.begin(), target.plugins.end());
  return others;
}

api::CheckResult search(const Target& target, const CheckOptions& options,
                        const api::Settings& settings, report::Outputs& outputs) {
  outputs.style.variant = settings.choices();
  TerminalObserver observer(outputs.has_html());
  const Interruption interruption;
  observer.interruption = &Interruption::flag();
  return api::check(target, options, observer);
}

void Command::add_strict_setting() {
  settings.toggle("--strict", outputs.style.strict,
                  "On by default: exit with 0 only for a pass. With --strict=false, also for "
                  "inconclusive and not-applicable");
}

ExitStatus Command::status_for(Verdict verdict) const {
  return status_of(outputs.style.strict ? verdict != Verdict::pass : verdict == Verdict::fail);
}

ExitStatus Command::conclude(const api::CheckResult& result) {
  if (result.found.verdict() == Verdict::unsupported) {
    print_result(outputs.as_json ? outputs.render(result) : "");
    throw UnsupportedError(result.found.refusal);
  }
  deliver(result);
  return result.found.interrupted ? kInterrupted : status_for(result.found.verdict());
}

ExitStatus Command::replay(const std::string& file, const SavedFailure& saved) {
  outputs.style.variant = std::filesystem::path(file).filename();
  const api::ReplayResult result = api::replay(saved, target);
  deliver(result);
  return status_for(result.verdict());
}

Commands program_commands() {
  Commands all;
  all.push_back(std::make_unique<Diff>());
  all.push_back(std::make_unique<Check>());
  all.push_back(std::make_unique<Replay>());
  all.push_back(std::make_unique<RunOnce>());
  all.push_back(std::make_unique<Train>());
  all.push_back(std::make_unique<Repro>());
  all.push_back(std::make_unique<Sanitize>(nullptr));
  all.push_back(std::make_unique<List>());
  return all;
}

}  // namespace gradrig::cli
