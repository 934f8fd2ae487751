#include "cli/setup.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "cli/backends.hpp"
#include "cli/embedding.hpp"
#include "cli/plugins.hpp"
#include "cli/terminal.hpp"
#include "datasets/builtin.hpp"
#include "datasets/formats/cells.hpp"
#include "sim/scenario/event_type.hpp"

namespace gradrig::cli {
namespace {

constexpr const char* kUsualTrace = "digits-cnn";

void pin_trace(const std::string& name, ScenarioOverrides& overrides) {
  Recording recording = load_trace(name);
  Scenario& recorded = recording.scenario;
  if (overrides.ranks.value_or(recorded.ranks) != recorded.ranks ||
      (overrides.iterations > recorded.iterations && overrides.steady != true)) {
    throw InputError(fmt::format(
        "the trace {} has {} and {}; for other numbers, give it as --model, which seeds gradients "
        "for its layout",
        quote(name), counted(recorded.ranks, "rank"), counted(recorded.iterations, "iteration")));
  }
  if (overrides.pattern) {
    throw InputError(fmt::format(
        "--pattern is for seeded gradients, and {} is a trace; give a --model", quote(name)));
  }
  log_notes(name, recording.notes);
  overrides.model = std::move(recorded.model);
  overrides.trace = recorded.trace;
  overrides.ranks = recorded.ranks;
}

int parse_index(std::string_view flag, std::string_view text) {
  const auto value = parse_integer(text);
  if (!value || *value < 0 || *value >= kMaxIterations) {
    throw InputError(
        fmt::format("{} has {} where it needs a whole number, counted from 0", flag, quote(text)));
  }
  return static_cast<int>(*value);
}

/// ITERATION[/RANK[/NAME]]. A name may hold slashes.
GradientKey parse_place(std::string_view flag, std::string_view text,
                        const std::optional<Model>& model) {
  const auto next_index = [&] {
    const std::string_view part = text.substr(0, text.find('/'));
    text.remove_prefix(std::min(text.size(), part.size() + 1));
    return part.empty() || part == "*" ? kEvery : parse_index(flag, part);
  };
  GradientKey place{next_index(), next_index(), kEvery};
  if (!text.empty() && text != "*") {
    if (!model) {
      throw InputError(fmt::format("{} names the parameter {}, so it needs --model or --trace",
                                   flag, quote(text)));
    }
    place.parameter = static_cast<int>(&find_named("parameter", text, model->parameters) -
                                       model->parameters.data());
  }
  return place;
}

template <typename Enum>
std::optional<Enum> parse_if_given(std::string_view kind, const std::optional<std::string>& word) {
  return word ? std::optional(parse_word<Enum>(kind, *word)) : std::nullopt;
}

}  // namespace

void log_notes(std::string_view file, const std::vector<std::string>& notes) {
  for (const std::string& note : notes) {
    log_line(fmt::format("note: {}: {}", printable(file), note));
  }
}

ScenarioOverrides overrides_from(const Arguments& arguments) {
  if (arguments.trace && arguments.model) {
    throw InputError(
        "--trace and --model cannot go together, since a trace has its own layout; keep one");
  }
  ScenarioOverrides overrides{
      .dtype = arguments.dtype ? std::optional(require_dtype(*arguments.dtype)) : std::nullopt,
      .ranks = arguments.ranks,
      .iterations = arguments.iterations,
      .ddp = parse_if_given<DdpVersion>("DDP version", arguments.ddp),
      .bucket_cap_mb = arguments.bucket_cap_mb,
      .first_bucket_mb = arguments.first_bucket_mb,
      .static_graph = arguments.static_graph,
      .find_unused_parameters = arguments.find_unused_parameters,
      .pattern = parse_if_given<Pattern>("pattern", arguments.pattern),
      .steady = arguments.steady,
      .schedule = parse_if_given<Schedule>("schedule", arguments.schedule),
      .workers = arguments.workers,
      .real_ddp = arguments.python_host != nullptr};
  if (arguments.model) {
    std::vector<std::string> notes;
    overrides.model = load_model(*arguments.model, &notes);
    log_notes(*arguments.model, notes);
  } else if (arguments.trace) {
    pin_trace(*arguments.trace, overrides);
  }
  for (const auto& [kind, values] : arguments.events) {
    const EventType& type = find_named("event", kind, event_types());
    for (const std::string& text : values) {
      const std::string flag = "--" + type.flag();
      overrides.events.push_back(type.scope == EventType::Scope::run
                                     ? Event{.kind = kind, .value = 1.0 * parse_index(flag, text)}
                                     : Event{kind, parse_place(flag, text, overrides.model)});
    }
  }
  return overrides;
}

Scenario scenario_from(const Arguments& arguments) {
  Arguments complete = arguments;
  if (!arguments.model && !arguments.trace) {
    complete.trace = kUsualTrace;
  }
  const ScenarioOverrides overrides = overrides_from(complete);
  Scenario scenario{.model = {}, .seed = arguments.seed};
  if (overrides.trace) {
    scenario.iterations = std::max(1, passes_in(*overrides.trace) / (overrides.no_sync() + 1));
  }
  overrides.apply(scenario);
  validate(scenario);
  return scenario;
}

std::string source_of(const Arguments& arguments) {
  return arguments.model ? fmt::format("seeded, for the layout of {}", printable(*arguments.model))
                         : "recorded in " + printable(arguments.trace.value_or(kUsualTrace));
}

void protect_inputs(const Arguments& arguments) {
  using Path = std::optional<std::string>;
  std::vector<Path> taken{arguments.trace, arguments.model, arguments.file};
  taken.insert(taken.end(), arguments.plugins.begin(), arguments.plugins.end());
  if (arguments.command == train_command) {
    taken.emplace_back(arguments.data);
  } else if (arguments.python_host != nullptr && arguments.hook) {
    taken.emplace_back(arguments.hook->substr(0, arguments.hook->rfind(':')));
  }
  for (const auto& [flag, output] : {std::pair("--out", arguments.out),
                                     {"--junit", arguments.junit},
                                     {"--report", arguments.report}}) {
    for (const Path& other : taken) {
      if (std::error_code absent;
          output && other && !other->empty() &&
          (other == output || std::filesystem::equivalent(*other, *output, absent))) {
        throw InputError(
            fmt::format("{} would replace {}, which this command also uses; name another file",
                        flag, quote(*other)));
      }
    }
    taken.push_back(output);
  }
}

std::optional<Link> link_from(const Arguments& arguments) {
  if (arguments.bandwidth_gbps) {
    return Link{*arguments.bandwidth_gbps * 1e9, arguments.latency_us.value_or(0) * 1e-6};
  }
  if (arguments.latency_us) {
    throw InputError("--latency-us needs --bandwidth-gbps too");
  }
  return std::nullopt;
}

HookSpec hook_spec_from(const Arguments& arguments) {
  try {
    return {arguments.hook.value_or("powersgd"), known_compressors()};
  } catch (const InputError& error) {
    const std::string message = error.what();
    const bool may_be_own = message.starts_with("unknown hook") && arguments.plugins.empty();
    throw InputError(message + (may_be_own ? ", or load your own with --plugin" : ""));
  }
}

Subject subject_from(const Arguments& arguments, HookSpec hook_spec,
                     std::string_view usual_backend) {
  if (arguments.transport == "mpi" && arguments.peers == nullptr) {
    throw InputError("--transport mpi is only for run; to spread a search, use check --shard");
  }
  return {open_backend(arguments.backend.value_or(std::string(usual_backend))),
          std::move(hook_spec), arguments.transport.value_or(""), arguments.peers};
}

Subject subject_from(const Arguments& arguments) {
  if (arguments.python_host != nullptr) {
    return arguments.python_host->subject(arguments);
  }
  HookSpec hook_spec = hook_spec_from(arguments);
  const bool in_reference = open_backend("reference").hooks.contains(hook_spec.compressor().name);
  return subject_from(arguments, std::move(hook_spec),
                      in_reference ? "reference" : "cuda-emulated");
}

}  // namespace gradrig::cli
