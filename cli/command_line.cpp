#include "cli/command_line.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>

namespace gradrig::cli {
namespace {

/// CLI11 only splits the words, since it would parse 010 as eight, and -1 as a huge seed.
void add_flag(CLI::App& app, api::Settings& settings, const api::Setting& setting) {
  const auto set = [&settings, name = setting.name](const std::string& text) {
    settings.set(name, text);
  };
  const auto set_each = [set](const CLI::results_t& values) {
    std::ranges::for_each(values, set);
    return true;
  };
  const auto set_switch = [set](std::int64_t count) { set(count > 0 ? "true" : "false"); };
  if (setting.value_name.empty()) {
    app.add_flag_function(setting.name, set_switch, setting.help)->group(setting.group);
  } else {
    app.add_option(setting.name, set_each, setting.help)
        ->take_all()
        ->type_name(setting.value_name + (setting.repeats ? " ..." : ""))
        ->group(setting.group);
  }
}

void add_command(CLI::App& app, Command& command) {
  std::string examples = "Examples:";
  for (const std::string& example : command.examples) {
    examples += fmt::format("\n  gradrig {} {}", command.name, example);
  }
  CLI::App& own = *app.add_subcommand(command.name, command.summary)->footer(examples);
  if (const std::optional<Command::Operand>& operand = command.operand) {
    own.add_option_function<std::string>(
           operand->name, [&value = operand->value](const std::string& text) { value = text; },
           operand->help)
        ->type_name("")
        ->required(operand->required);
  }
  if (command.program) {
    own.add_option("files", command.program->files,
                   "CUDA sources, or a program that gradrig_add_sanitize_test has built")
        ->type_name("");
  }
  for (const api::Setting& setting : command.settings.all()) {
    add_flag(own, command.settings, setting);
  }
}

/// Whether `next`, which follows a flag that needs a value, is surely another flag.
bool is_flag(const std::string& next, const CLI::Option& option, const CLI::App& command) {
  const std::string kind = option.get_type_name();
  return next.size() > 1 && next[0] == '-' &&
         (next[1] == '-' || kind.starts_with("FILE") || kind == "FOLDER" ||
          command.get_option_no_throw(next) != nullptr ||
          command.get_option_no_throw("-" + next) != nullptr);
}

/// Whether the word is a short flag joined to its value, such as -Iinclude.
bool is_joined_to_value(const std::string& word, const CLI::App& command) {
  const CLI::Option* option = command.get_option_no_throw(word.substr(0, 2));
  return option != nullptr && option->get_items_expected_max() > 0;
}

[[noreturn]] void reject_missing_value(const std::string& name, const std::string& next) {
  throw InputError(fmt::format("{} needs a value{}", name,
                               next.empty() ? "" : ", but is followed by " + quote(next)));
}

/// Returns `app` itself if it has no such command.
const CLI::App* command_named(const std::string& word, const CLI::App& app) {
  const auto named =
      app.get_subcommands([&](const CLI::App* one) { return one->check_name(word); });
  return named.empty() ? &app : named.front();
}

/// Rejects slips that CLI11 would accept: it reads -hook and `-h dgc` as -h, and uses the next flag
/// as a missing value.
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
    if (word == "-h" && command != &app && i + 1 < words.size() && words[i + 1][0] != '-') {
      throw InputError(fmt::format("-h asks for help, and does not take {}", quote(words[i + 1])));
    }
    if (option != nullptr && option->get_items_expected_max() > 0) {
      const std::string next = word == name && i + 1 < words.size() ? words[++i] : "";
      if (word == name + "=" || is_flag(next, *option, *command)) {
        reject_missing_value(name, next);
      }
    } else if (word.size() > 2 && word[0] == '-' && word[1] != '-' &&
               !is_joined_to_value(word, *command)) {
      throw InputError(fmt::format("{} is no flag; flags begin with two dashes, as in -{}",
                                   quote(word), printable(name)));
    } else if (command == &app) {
      command = command_named(word, app);
    }
  }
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

/// Moves the words after `--` to the command that runs a program, and returns the rest.
std::span<const char* const> without_programs_arguments(std::span<const char* const> words,
                                                        const Commands& commands) {
  const auto dashes = std::ranges::find(words, std::string_view("--"));
  for (const std::unique_ptr<Command>& command : commands) {
    if (auto& program = command->program;
        program && dashes != words.end() && command->name == words[1]) {
      program->arguments.assign(dashes + 1, words.end());
      return {words.begin(), dashes};
    }
  }
  return words;
}

}  // namespace

Command* parse_command_line(std::span<const char* const> words, const Commands& commands) {
  CLI::App app("A correctness testbed for gradient compression", "gradrig");
  app.set_version_flag("--version", "gradrig " GRADRIG_VERSION);
  app.allow_extras()->require_subcommand(0, 1);
  for (const std::unique_ptr<Command>& command : commands) {
    add_command(app, *command);
  }
  app.footer("Each command has its own help, with examples:\n  gradrig check --help");
  words = without_programs_arguments(words, commands);
  reject_slips(app, words);
  try {
    app.parse(static_cast<int>(words.size()), words.data());
  } catch (const CLI::Success& request) {
    reject_leftovers(app);
    app.exit(request);
    return nullptr;
  } catch (const CLI::ParseError& error) {
    throw InputError(fmt::format("{}; see --help", printable(error.what())));
  } catch (const std::logic_error&) {  // From the std::stoll with which CLI11 reads a switch.
    throw InputError("a switch, such as --json, can only be set to true or false");
  }
  if (app.get_subcommands().empty() && !app.remaining().empty() &&
      app.remaining().front() == "help") {
    app.exit(CLI::CallForHelp());
    return nullptr;
  }
  reject_leftovers(app);
  for (const std::unique_ptr<Command>& command : commands) {
    if (app.got_subcommand(command->name)) {
      return command.get();
    }
  }
  throw InputError("no command is given; try `gradrig diff`, or see `gradrig --help`");
}

}  // namespace gradrig::cli
