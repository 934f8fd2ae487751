#include "cli/commands.hpp"

#include "cli/check_command.hpp"
#include "cli/replay_command.hpp"
#include "cli/run_commands.hpp"

namespace gradrig::cli {
namespace {

class Diff final : public HookCommand {
 public:
  Diff()
      : HookCommand("diff", "Compare GPU code with its reference, or one hook with another",
                    {"hooks.py:register --against topk:density=0.25",
                     "powersgd:rank=2 --trace digits-cnn --bucket-cap-mb 0.004"}) {
    settings.text(
        "--against", "HOOK", against_,
        "A built-in, or FILE.py:FUNCTION of the same kind; default a built-in's reference");
    add_function_settings();
    api::add_settings(settings, options_);
    settings.toggle(
        "--no-race-detection", skips_races_,
        "On the emulator, look neither for races nor for unwritten memory: for large models");
    outputs.add_settings(settings, {.html = true, .timing = true, .junit = true});
    add_strict_setting();
  }

 private:
  ExitStatus run_hook() override {
    const std::vector<std::string> hooks{hook(), against_.value_or("")};
    require_use_for_function_flags(hooks);
    if (!against_ && names_function(hook())) {
      throw InputError("diff needs --against, with a built-in such as fp16 or FILE.py:FUNCTION");
    }
    if (against_ && skips_races_) {
      throw InputError("--no-race-detection would have no effect with --against; leave it out");
    }
    outputs.open(inputs(hooks, {options_.trace, options_.model}), api::source_file(options_));
    outputs.style.variant = settings.choices();
    TerminalObserver observer(outputs.has_html());
    const api::DiffResult result = against_ ? compare_with(*against_, observer)
                                            : api::diff(target, options_, observer, !skips_races_);
    deliver(result);
    return status_for(result.diff.verdict());
  }

  api::DiffResult compare_with(const std::string& other, api::Observer& observer) {
    Target reference{.hook = other, .plugins = target.plugins};
    for (Target* side : {&target, &reference}) {
      if (const std::string side_hook = side->hook.value_or(""); names_function(side_hook)) {
        side->subject = load_function({.name = side_hook}, options_);
      }
    }
    return api::diff(target, reference, options_, observer);
  }

  std::optional<std::string> against_;
  ScenarioOptions options_;
  bool skips_races_ = false;
};

class Repro final : public Command {
 public:
  Repro()
      : Command("repro", "Reproduce a catalogued bug, explain it, and show the fix passing",
                {"start-iter-1"}) {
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
      : Command("list", "Show hooks and their options, back ends, properties, bugs and data",
                {"--json"}) {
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

Commands all_commands() {
  Commands all;
  all.push_back(std::make_unique<Check>());
  all.push_back(std::make_unique<Diff>());
  all.push_back(std::make_unique<Replay>(false));
  all.push_back(std::make_unique<Replay>(true));
  all.push_back(std::make_unique<RunOnce>());
  all.push_back(std::make_unique<Train>());
  all.push_back(std::make_unique<Repro>());
  all.push_back(std::make_unique<Sanitize>());
  all.push_back(std::make_unique<List>());
  return all;
}

}  // namespace gradrig::cli
