#include "cli/arguments.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <cmath>
#include <thread>

#include "sim/base/text.hpp"
#include "sim/scenario/event_type.hpp"

namespace gradrig::cli {
namespace {

/// Adds flags under one heading of a command's help. Numbers are read here, since CLI11 takes
/// 010 for eight and -1 for a huge seed.
class Flags {
 public:
  Flags(CLI::App& command, std::string heading) : command_(command), heading_(std::move(heading)) {}

  template <typename Target>
  void text(const std::string& name, const std::string& kind, Target& target,
            const std::string& help) {
    add(name, kind, help, [&target](const std::string& value) { target = value; });
  }

  template <typename Target>
  void integer(const std::string& name, Target& target, std::int64_t least, std::int64_t most,
               const std::string& help) {
    add(name, "N", help, [=, &target](const std::string& text) {
      const std::int64_t value = parse_integer(text).value_or(least - 1);
      if (value < least || value > most) {
        throw InputError(
            fmt::format("{} is {}, but must be a whole number from {} to the limit of {}", name,
                        quote(text), least, with_commas(most)));
      }
      target = value;
    });
  }

  void number(const std::string& name, std::optional<double>& target, const std::string& help) {
    add(name, "X", help, [=, &target](const std::string& text) {
      target = parse_number(text);
      if (!target) {
        throw InputError(
            fmt::format("{} is {}, but must be a number such as 0.5", name, quote(text)));
      }
    });
  }

  template <typename Target>
  void number(const std::string& name, Target& target, double least, double most,
              const std::string& help) {
    add(name, "X", help, [=, &target](const std::string& text) {
      const double value = parse_number(text).value_or(std::nan(""));
      if (std::isnan(value) || value < least || value > most) {
        throw InputError(fmt::format("{} is {}, but must be a number from {:g} to {:g}", name,
                                     quote(text), least, most));
      }
      target = value;
    });
  }

  void flag(const std::string& name, bool& target, const std::string& help) {
    command_.add_flag(name, target, help)->group(heading_);
  }

  /// `--name=false` pins it off.
  void flag(const std::string& name, std::optional<bool>& target, const std::string& help) {
    command_.add_flag_function(
                name, [&target](std::int64_t count) { target = count > 0; }, help)
        ->group(heading_);
  }

  void repeated(const std::string& name, const std::string& kind, std::vector<std::string>& target,
                const std::string& help) {
    command_.add_option(name, target, help)
        ->allow_extra_args(false)
        ->type_name(kind)
        ->group(heading_);
  }

 private:
  void add(const std::string& name, const std::string& kind, const std::string& help,
           const std::function<void(const std::string&)>& take) {
    const auto take_one = [=](const CLI::results_t& values) {
      if (values.size() > 1) {
        throw InputError(name + " is given more than once; keep one");
      }
      take(values.front());
      return true;
    };
    command_.add_option(name, take_one, help)->take_all()->type_name(kind)->group(heading_);
  }

  CLI::App& command_;
  std::string heading_;
};

void add_subject_flags(CLI::App& command, Arguments& to) {
  Flags flags(command, "What to test");
  flags.text("--hook", "HOOK", to.hook,
             "[WRAPPER+]NAME[:key=value,...], such as topk:k=8; default powersgd");
  flags.text("--backend", "NAME", to.backend, "reference, cuda or cuda-emulated");
  flags.text("--transport", "NAME", to.transport,
             "On a GPU back end: nccl or shared-device. For run under mpirun: mpi");
  flags.repeated("--plugin", "FILE", to.plugins, "A library of your own compressors");
}

void add_gradient_flags(CLI::App& command, Arguments& to) {
  Flags gradients(command, "Gradients");
  gradients.text("--trace", "FILE|NAME", to.trace,
                 "Recorded gradients, in safetensors or CSV; default digits-cnn");
  gradients.text("--model", "FILE|NAME", to.model, "A layout in CSV, with seeded gradients");
  gradients.integer("--ranks", to.ranks, 1, kMaxRanks, "Ranks to simulate");
  gradients.integer("--iterations", to.iterations, 1, kMaxIterations, "Iterations to run");
  gradients.text("--dtype", "TYPE", to.dtype,
                 "Casts every parameter: float64, float32, float16 or bfloat16");
  gradients.text("--pattern", "NAME", to.pattern, "Of seeded gradients; `gradrig list` shows them");
  gradients.flag("--steady", to.steady, "Repeat the first iteration's gradients");

  Flags events(command,
               "Events (a PLACE is ITERATION[/RANK[/NAME]]; * or nothing means every one)");
  for (const EventType& type : event_types()) {
    events.repeated("--" + type.flag(), type.scope == EventType::Scope::gradient ? "PLACE" : "N",
                    to.events[type.name], type.help);
  }
}

void add_job_flags(CLI::App& command, Arguments& to) {
  Flags ddp(command, "DDP");
  ddp.number("--bucket-cap-mb", to.bucket_cap_mb, "MiB at which a bucket closes; default 25");
  ddp.flag("--static-graph", to.static_graph, "Rebuild before iteration 2, not 1");
  ddp.flag("--find-unused-parameters", to.find_unused_parameters,
           "Allow unused parameters, and never rebuild");
  // A Python hook runs under the installed DDP, which has neither.
  if (to.python_host == nullptr) {
    ddp.number("--first-bucket-mb", to.first_bucket_mb,
               "MiB at which the first bucket closes; default 1");
    ddp.text("--ddp", "VERSION", to.ddp, "The PyTorch to follow: 2.x or 1.8");
  }

  Flags execution(command, "Execution");
  execution.text("--schedule", "NAME", to.schedule,
                 "ordered, as on NCCL, or overlapped, as on gloo");
  execution.integer("--workers", to.workers, 1, 1024,
                    "Each rank's callback threads when overlapped");
  execution.integer("--seed", to.seed, 0, std::numeric_limits<std::int64_t>::max(),
                    "Fixes all that is random");
  execution.integer("--threads", to.threads, 1, 1024,
                    "Most threads to use; results never depend on it");
}

void add_scenario_flags(CLI::App& command, Arguments& to) {
  add_gradient_flags(command, to);
  add_job_flags(command, to);
}

void add_training_flags(CLI::App& command, Arguments& to) {
  Flags flags(command, "Training");
  flags.text("--data", "FILE|NAME", to.data,
             "Numeric features and a label, in CSV; default digits");
  flags.text("--label", "COLUMN", to.label, "The column to predict; default label");
  flags.integer("--ranks", to.ranks, 1, kMaxRanks, "Ranks to simulate; default 4");
  flags.integer("--epochs", to.training.epochs, 1, 100'000, "Passes over the data; default 30");
  flags.integer("--batch-size", to.training.batch_size, 1, 1'000'000,
                "Rows on each rank in a step; default 16");
  flags.integer("--hidden", to.training.hidden, 1, 65'536, "Hidden units; default 128");
  flags.number("--lr", to.training.learning_rate, 0, 1e6,
               "Learning rate; default 0.05, or 0.001 for a vote");
  flags.number("--momentum", to.training.momentum, 0, 1,
               "The optimiser's, unless the hook has its own; default 0.9");
  flags.text("--dtype", "TYPE", to.dtype, "Of the gradients; the weights stay float32");
}

void add_network_flags(CLI::App& command, Arguments& to) {
  Flags flags(command, "An estimate of communication time");
  flags.number("--bandwidth-gbps", to.bandwidth_gbps, 1e-9, 1e9,
               "Gigabits a second that a rank can send");
  flags.number("--latency-us", to.latency_us, 0, 1e9,
               "Microseconds that each message takes besides; default 0");
}

enum class Extras : std::uint8_t { none, report, report_and_timing };

Flags add_output_flags(CLI::App& command, Arguments& to, Extras extras) {
  Flags flags(command, "Output");
  flags.flag("--json", to.json, "Print one JSON object and nothing else");
  if (extras != Extras::none) {
    flags.text("--report", "FILE", to.report, "Also write a page of HTML, with drawings");
  }
  if (extras == Extras::report_and_timing) {
    flags.flag("--timing", to.timing, "Add measured times");
  }
  return flags;
}

void add_junit_flag(Flags flags, Arguments& to) {
  flags.text("--junit", "FILE", to.junit, "Also write the verdicts as JUnit XML");
}

void add_search_flags(CLI::App& command, Arguments& to) {
  Flags flags(command, "Search (each flag of the groups below pins that part of every case)");
  flags.integer("--cases", to.cases, 1, 1'000'000'000'000,
                "Cases to generate; by default, some seconds' worth");
  flags.text("--shard", "I/N", to.shard,
             "Run only share I of N of the cases, counted from 0 or from 1");
  flags.repeated("--only", "NAME", to.only, "Check only these properties");
  flags.repeated("--skip", "NAME", to.skip, "Leave these properties out");
  flags.flag("--fail-fast", to.fail_fast, "Stop soon after the first failure");
  flags.text("--replay-dir", "FOLDER", to.replay_dir,
             "Where counterexamples go; default gradrig-failures");
}

auto command_adder(CLI::App& app, Arguments& to) {
  return [&app, &to](const std::string& name, decltype(to.command) command,
                     const std::string& summary, const std::string& example) -> CLI::App& {
    return *app.add_subcommand(name, summary)
                ->footer(fmt::format("Example:\n  {} {}{}", app.get_name(), name, example))
                ->callback([&to, command, name] {
                  to.command = command;
                  to.on_gloo = name == "confirm";
                });
  };
}

void add_python_commands(CLI::App& app, Arguments& to) {
  const auto add = command_adder(app, to);
  CLI::App& check =
      add("check", check_command, "Search for a broken property in a PyTorch hook, under real DDP",
          " hooks.py:register --expect error-feedback");
  check
      .add_option_function<std::string>(
          "hook", [&to](const std::string& target) { to.hook = target; },
          "FILE.py:FUNCTION, which registers the hook on the DDP that it is given")
      ->type_name("")
      ->required();
  Flags(check, "What to test")
      .repeated("--expect", "WORD", to.expect,
                "error-feedback, lossless, unbiased or overflow-safe");
  add_search_flags(check, to);
  add_scenario_flags(check, to);
  add_junit_flag(add_output_flags(check, to, Extras::report_and_timing), to);

  for (const auto& [name, summary] :
       {std::pair("replay", "Run a saved counterexample again"),
        {"confirm", "Run a saved counterexample on real gloo processes"}}) {
    CLI::App& command = add(name, replay_command, summary, " FILE.json");
    command.add_option("file", to.file, "A counterexample that check saved")
        ->type_name("")
        ->required();
    Flags(command, "What to test")
        .text("--hook", "FILE.py:FUNCTION", to.hook, "In place of the saved one");
    add_junit_flag(add_output_flags(command, to, Extras::none), to);
  }
}

void add_commands(CLI::App& app, Arguments& to) {
  const auto add = command_adder(app, to);

  CLI::App& diff = add("diff", diff_command,
                       "Compare the GPU code with the reference, through the bucket rebuild",
                       " --hook powersgd:rank=2 --trace digits-cnn --bucket-cap-mb 0.004");
  add_subject_flags(diff, to);
  add_scenario_flags(diff, to);
  add_junit_flag(add_output_flags(diff, to, Extras::report_and_timing), to);

  CLI::App& check = add("check", check_command,
                        "Search generated cases for a broken property, and shrink what breaks it",
                        " --hook bug-rebuild-scrambles-residual");
  add_subject_flags(check, to);
  add_search_flags(check, to);
  add_scenario_flags(check, to);
  add_junit_flag(add_output_flags(check, to, Extras::report_and_timing), to);

  CLI::App& replay = add("replay", replay_command,
                         "Run a saved counterexample again, as it was or with another hook",
                         " FILE.json --hook powersgd");
  replay.add_option("file", to.file, "A counterexample that check saved")
      ->type_name("")
      ->required();
  add_subject_flags(replay, to);
  add_junit_flag(add_output_flags(replay, to, Extras::none), to);

  CLI::App& run =
      add("run", run_command, "Simulate once, and show layouts, traffic and compression",
          " --hook fp16+powersgd:rank=4 --model resnet18 --ranks 4");
  add_subject_flags(run, to);
  add_scenario_flags(run, to);
  add_network_flags(run, to);
  add_output_flags(run, to, Extras::report_and_timing)
      .text("--out", "FILE", to.out, "Save rank 0's results as a safetensors trace");

  CLI::App& train =
      add("train", train_command, "Train a small classifier with a hook, beside plain all-reduce",
          " --hook topk:density=0.01 --ranks 4");
  add_subject_flags(train, to);
  add_training_flags(train, to);
  add_job_flags(train, to);
  Flags output = add_output_flags(train, to, Extras::report);
  output.text("--out", "FILE", to.out, "Save every rank's first gradients as a safetensors trace");
  output.integer("--out-iterations", to.out_iterations, 1, kMaxIterations,
                 "Iterations to save; default 16");

  CLI::App& repro =
      add("repro", repro_command,
          "Reproduce a catalogued bug, explain it, and show the fix passing", " start-iter-1");
  repro.add_option("name", to.bug, "A bug from `gradrig list`")->type_name("");
  repro.add_flag("--all", to.all, "Every bug in the catalogue");
  add_junit_flag(add_output_flags(repro, to, Extras::report), to);

  CLI::App& list = add("list", list_command,
                       "Show hooks and their options, back ends, properties, bugs and data", "");
  add_output_flags(list, to, Extras::none)
      .repeated("--plugin", "FILE", to.plugins, "Also show a library of your own compressors");
}

/// Whether `next`, which follows a flag that needs a value, is surely another flag.
bool is_flag(const std::string& next, const CLI::Option& option, const CLI::App& command) {
  const std::string kind = option.get_type_name();
  return next.size() > 1 && next[0] == '-' &&
         (next[1] == '-' || kind.starts_with("FILE") || kind == "FOLDER" ||
          command.get_option_no_throw(next) != nullptr ||
          command.get_option_no_throw("-" + next) != nullptr);
}

/// CLI11 would take -hook for -h, and give a flag with no value whichever flag comes next.
void reject_slips(const CLI::App& app, std::span<const char* const> words) {
  const CLI::App* command = &app;
  for (std::size_t i = 1; i < words.size(); ++i) {
    const std::string word = words[i];
    const std::string name = word.substr(0, word.find('='));
    const CLI::Option* option =
        word.starts_with("--") ? command->get_option_no_throw(name) : nullptr;
    if (word == "--" && command->get_option_no_throw("file") != nullptr) {
      return;
    }
    if (option != nullptr && option->get_items_expected_max() > 0) {
      const std::string next = word == name && i + 1 < words.size() ? words[++i] : "";
      if (word == name + "=" || is_flag(next, *option, *command)) {
        throw InputError(fmt::format("{} needs a value{}", name,
                                     next.empty() ? "" : ", but is followed by " + quote(next)));
      }
    } else if (word.size() > 2 && word[0] == '-' && word[1] != '-') {
      throw InputError(fmt::format("{} is no flag; flags begin with two dashes, as in -{}",
                                   quote(word), printable(name)));
    } else if (command == &app) {
      const auto named =
          app.get_subcommands([&](const CLI::App* one) { return one->check_name(word); });
      command = named.empty() ? command : named.front();
    }
  }
}

/// The flags that choose what is tested, as they were typed.
std::string variant_of(const CLI::App& command) {
  const std::set<std::string> apart{"--hook",  "--backend", "--plugin",    "--only",      "--skip",
                                    "--cases", "--threads", "--fail-fast", "--replay-dir"};
  std::vector<std::string> words;
  for (const CLI::Option* option : command.get_options()) {
    if (option->nonpositional() && option->get_group() != "Output" &&
        !apart.contains(option->get_name())) {
      for (const std::string& value : option->results()) {
        words.push_back(fmt::format("{}={}", option->get_name(), value));
      }
    }
  }
  return fmt::format("{}", fmt::join(words, " "));
}

/// CLI11's own message lists every leftover word, backwards, and suggests nothing.
void reject_leftovers(CLI::App& app) {
  const std::vector<std::string> leftovers = app.remaining(true);
  if (leftovers.empty()) {
    return;
  }
  const std::string word = leftovers.front().substr(0, leftovers.front().find('='));
  std::vector<std::string> known;
  if (app.get_subcommands().empty()) {
    for (const CLI::App* command : app.get_subcommands({})) {
      known.push_back(command->get_name());
    }
    throw InputError(unknown_name("command", word, known));
  }
  const CLI::App& command = *app.get_subcommands().front();
  for (const CLI::Option* option : command.get_options()) {
    known.push_back(option->get_name());
  }
  throw InputError(fmt::format("{0} does not take {1}{2}; see `{3} {0} --help`", command.get_name(),
                               quote(word), suggestion(word, known), app.get_name()));
}

}  // namespace

std::optional<Arguments> parse_arguments(int count, const char* const* words,
                                         PythonHost* python_host) {
  Arguments arguments;
  arguments.threads = std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
  CLI::App app("A correctness testbed for gradient compression",
               python_host == nullptr ? "gradrig" : "python -m gradrig");
  arguments.python_host = python_host;
  app.set_version_flag("--version", "gradrig " GRADRIG_VERSION);
  app.allow_extras()->require_subcommand(0, 1);
  python_host == nullptr ? add_commands(app, arguments) : add_python_commands(app, arguments);
  app.footer(fmt::format("Each command has its own help, with an example:\n  {} check --help",
                         app.get_name()));
  reject_slips(app, {words, static_cast<std::size_t>(count)});
  try {
    app.parse(count, words);
  } catch (const CLI::Success& request) {
    reject_leftovers(app);  // `check -h dgc` was meant to check something.
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw InputError(fmt::format("{}; see --help", printable(error.what())));
  }
  if (app.get_subcommands().empty() && !app.remaining().empty() &&
      app.remaining().front() == "help") {
    app.exit(CLI::CallForHelp());
    return std::nullopt;
  }
  reject_leftovers(app);
  if (arguments.command == nullptr) {
    throw InputError(fmt::format("no command is given; try `{0} {1}`, or see `{0} --help`",
                                 app.get_name(), app.get_subcommands({}).front()->get_name()));
  }
  arguments.variant = variant_of(*app.get_subcommands().front());
  // Python runs on one thread.
  arguments.threads = python_host == nullptr ? arguments.threads : 1;
  return arguments;
}

}  // namespace gradrig::cli
