#include "api/setup.hpp"

#include <fmt/format.h>

#include <thread>

#include "api/isolation/isolated_subject.hpp"
#include "datasets/builtin.hpp"
#include "properties/cases/generators.hpp"
#include "sim/scenario/bucketing.hpp"
#include "sim/scenario/event_type.hpp"
#include "sim/subject/memory_limit.hpp"
#include "sim/subject/user_subject.hpp"

namespace gradrig::api {
namespace {

constexpr const char* kUsualTrace = "digits-cnn";

void use_trace(const std::string& name, ScenarioOverrides& overrides, Observer& observer) {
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
  note_file(observer, name, recording.notes);
  overrides.model = std::move(recorded.model);
  overrides.trace = recorded.trace;
  overrides.ranks_are_the_traces = !overrides.ranks;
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

Event event_of(const EventOption& option, const std::optional<Model>& model) {
  const EventType& type = find_named("event", option.kind, event_types());
  const std::string flag = "--" + type.flag();
  if (option.place.empty()) {
    throw InputError(flag + " needs a value");
  }
  if (type.has_place()) {
    return {type.name, parse_place(flag, option.place, model)};
  }
  const int number = parse_index(flag, option.place);
  return type.scope == EventType::Scope::iteration
             ? Event{type.name, {number, kEvery, kEvery}}
             : Event{.kind = type.name, .value = 1.0 * number};
}

HookSpec spec_of(const Target& target, const Registry& registry) {
  try {
    return {target.hook.value_or("powersgd"), registry.compressors()};
  } catch (const InputError& error) {
    const std::string message = error.what();
    const bool may_be_own = message.starts_with("unknown hook") && target.plugins.empty();
    throw InputError(message + (may_be_own ? ", or load your own with --plugin" : ""));
  }
}

}  // namespace

Loaded load(const Target& target, const std::vector<std::string>& usual_backends,
            Communicator* peers, RaceDetection race_detection) {
  const auto registry = std::make_shared<Registry>(target);
  const auto named = registry->subjects().find(target.hook.value_or(""));
  if (target.subject || named != registry->subjects().end()) {
    const std::shared_ptr<const Subject> own = target.subject ? target.subject : named->second;
    // GRADRIG_SUITE names the reference for whatever is in a plugin's first file.
    const std::string backend = target.backend.value_or("reference");
    if ((backend != "reference" && backend != own->backend()) ||
        !target.transport.value_or("").empty()) {
      throw InputError(quote(own->name()) + " runs by itself; leave --backend and --transport out");
    }
    return {registry, target.subject ? own : std::make_shared<UserSubject>(own)};
  }

  HookSpec spec = spec_of(target, *registry);
  if (target.transport == "mpi" && peers == nullptr) {
    throw InputError("--transport mpi is only for run; to spread a search, use check --shard");
  }
  const auto has_hook = [&](const std::string& backend) {
    return registry->backend(backend).hooks.contains(spec.compressor().name);
  };
  const Backend& backend = registry->backend(
      target.backend ? *target.backend
                     : *std::find_if(usual_backends.begin(), usual_backends.end() - 1, has_hook));
  const HookSubject::Placement placement{target.transport.value_or(""), peers,
                                         &registry->backend("reference"), race_detection};
  return {registry, std::make_shared<HookSubject>(backend, std::move(spec), placement)};
}

Loaded load_isolated(const Target& target, int threads) {
  Loaded loaded = load(target);
  // The emulator's threads would wait on each other's page tables, so its runs need processes too.
  const std::string backend = loaded.subject->backend();
  if (!target.subject &&
      (target.plugins.empty() ? backend == "cuda-emulated" && threads > 1 : backend != "cuda")) {
    loaded.subject = isolated(loaded.subject);
  }
  return loaded;
}

ScenarioOverrides overrides_of(const ScenarioOptions& options, Observer& observer) {
  if (options.trace && options.model) {
    throw InputError(
        "--trace and --model cannot go together, since a trace has its own layout; keep one");
  }
  validate(Scenario{.model = Model::sequential({{"any", {1}}}),
                    .ranks = options.ranks.value_or(1),
                    .iterations = options.iterations.value_or(1)});
  ScenarioOverrides overrides{.dtype = options.dtype,
                              .ranks = options.ranks,
                              .iterations = options.iterations,
                              .ddp = options.ddp,
                              .bucket_cap_mb = options.bucket_cap_mb,
                              .first_bucket_mb = options.first_bucket_mb,
                              .static_graph = options.static_graph,
                              .find_unused_parameters = options.find_unused_parameters,
                              .pattern = options.pattern,
                              .steady = options.steady,
                              .schedule = options.schedule,
                              .workers = options.workers};
  if (options.model) {
    std::vector<std::string> notes;
    overrides.model = load_model(*options.model, &notes);
    note_file(observer, *options.model, notes);
  } else if (options.trace) {
    use_trace(*options.trace, overrides, observer);
  }
  for (const EventOption& option : options.events) {
    overrides.events.push_back(event_of(option, overrides.model));
  }
  return overrides;
}

void require_honoured(const ScenarioOptions& options, const Subject& subject) {
  const Capabilities capabilities = subject.capabilities();
  const auto refuse_if = [&](bool given, const std::string& flag, const std::string& reason) {
    if (given) {
      throw InputError(fmt::format("{} would have no effect on {}, {}; leave it out", flag,
                                   quote(subject.name()), reason));
    }
  };
  if (!capabilities.any_ddp) {
    const std::string reason = "which follows only today's DDP";
    refuse_if(options.ddp == DdpVersion::v1_8, "--ddp", reason);
    refuse_if(options.first_bucket_mb.has_value(), "--first-bucket-mb", reason);
  }
  for (const EventOption& option : options.events) {
    const EventType& type = find_named("event", option.kind, event_types());
    refuse_if(type.needs_model && capabilities.speed != Capabilities::Speed::interpreted,
              "--" + type.flag(), "which is no PyTorch code");
  }
  if (capabilities.kind.empty()) {
    return;
  }
  const std::string reason =
      fmt::format("which is of the kind {}, and no DDP hook", capabilities.kind);
  bool has_unused = options.trace || !capabilities.skipped_events.contains("unused");
  for (const EventOption& option : options.events) {
    const EventType& type = find_named("event", option.kind, event_types());
    const bool is_none = type.scope == EventType::Scope::run && parse_integer(option.place) == 0;
    // A built-in optimiser can meet every event, though a search gives it only some.
    refuse_if(
        !capabilities.has_contract && capabilities.skipped_events.contains(type.name) && !is_none,
        "--" + type.flag(), reason);
    has_unused = has_unused || type.name == "unused";
  }
  refuse_if(options.bucket_cap_mb.has_value(), "--bucket-cap-mb", reason);
  refuse_if(options.first_bucket_mb.has_value(), "--first-bucket-mb", reason);
  refuse_if(options.ddp == DdpVersion::v1_8, "--ddp", reason);
  refuse_if(options.static_graph == true, "--static-graph", reason);
  refuse_if(options.find_unused_parameters == true && !has_unused, "--find-unused-parameters",
            reason);
}

ScenarioOptions long_enough_for(const Subject& subject, ScenarioOptions options) {
  const Capabilities capabilities = subject.capabilities();
  if (!capabilities.has_contract || capabilities.kind != "optimizer" || options.trace) {
    return options;
  }
  options.model = options.model.value_or(kUsualTrace);
  const Scenario plain{Model::sequential({{"any", {1}}})};
  const BucketLayout bucket = initial_layout(plain).front();
  int steps = 1;
  while (steps < kLongestPeriod &&
         !subject.guarantees(plain, bucket, steps - 1).idle_reason.empty()) {
    ++steps;
  }
  options.iterations = options.iterations.value_or(std::max(plain.iterations, 2 * steps));
  return options;
}

Job job_of(Loaded loaded, ScenarioOptions options, Observer& observer) {
  options = long_enough_for(*loaded.subject, std::move(options));
  if (!options.model && !options.trace) {
    options.trace = kUsualTrace;
  }
  const ScenarioOverrides overrides = overrides_of(options, observer);
  Scenario scenario{.model = {}, .seed = options.seed};
  if (overrides.trace) {
    scenario.iterations = std::max(1, passes_in(*overrides.trace) / (overrides.no_sync() + 1));
  }
  overrides.apply(scenario);
  validate(scenario);
  return {std::move(loaded), std::move(scenario),
          options.model ? "seeded, for the layout of " + printable(*options.model)
                        : "recorded in " + printable(options.trace.value_or(""))};
}

int threads_of(const ScenarioOptions& options) {
  return std::max(1,
                  options.threads.value_or(static_cast<int>(std::thread::hardware_concurrency())));
}

Detail detail_for(const Job& job, const Observer& observer) {
  const bool everything =
      observer.draws_residuals && job.scenario.ranks <= 64 &&
      estimated_bytes(job.scenario, *job.subject, Detail::everything) < available_bytes() / 2;
  return everything ? Detail::everything : Detail::first_rank_results;
}

void note_file(Observer& observer, std::string_view file, const std::vector<std::string>& notes) {
  for (const std::string& note : notes) {
    observer.note(fmt::format("note: {}: {}", printable(file), note));
  }
}

void note_step(Observer& observer, const Step& step) {
  for (const std::string& line : step.log) {
    observer.note(fmt::format("iteration {}: {}", step.iteration, printable(line)));
  }
}

}  // namespace gradrig::api
