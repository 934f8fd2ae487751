#include <cmath>
#include <limits>

#include "api/settings.hpp"
#include "datasets/formats/cells.hpp"
#include "sim/scenario/event_type.hpp"

namespace gradrig::api {
namespace {

template <typename Enum>
auto word_for(std::optional<Enum>& target, std::string_view kind) {
  return [&target, kind](const std::string& text) { target = parse_word<Enum>(kind, text); };
}

auto dtype_for(std::optional<DType>& target) {
  return [&target](const std::string& text) { target = require_dtype(text); };
}

void add_gradient_settings(Settings& settings, ScenarioOptions& to) {
  settings.group("Gradients", true);
  settings.text("--trace", "FILE|NAME", to.trace,
                "Recorded gradients, in safetensors or CSV; default digits-cnn");
  settings.text("--model", "FILE|NAME", to.model,
                "A layout in CSV, or a checkpoint, with seeded gradients");
  settings.integer("--ranks", to.ranks, 1, kMaxRanks, "Ranks to simulate");
  settings.integer("--iterations", to.iterations, 1, kMaxIterations, "Iterations to run");
  settings.add("--dtype", "TYPE", "Casts every parameter: float64, float32, float16 or bfloat16",
               dtype_for(to.dtype));
  settings.add("--pattern", "NAME", "Of seeded gradients, such as normal, sparse, tiny or huge",
               word_for(to.pattern, "pattern"));
  settings.toggle("--steady", to.steady, "Repeat the first iteration's gradients");

  settings.group("Events (a PLACE is ITERATION[/RANK[/NAME]]; * or nothing means every one)", true);
  for (const EventType& type : event_types()) {
    settings
        .add("--" + type.flag(), type.has_place() ? "PLACE" : "N", type.help,
             [&](const std::string& place) { to.events.push_back({type.name, place}); })
        .repeats = type.scope != EventType::Scope::run;
  }
}

void add_job_settings(Settings& settings, ScenarioOptions& to) {
  settings.group("DDP", true);
  settings.number("--bucket-cap-mb", to.bucket_cap_mb, 0, HUGE_VAL,
                  "MiB at which a bucket closes; default 25");
  settings.toggle("--static-graph", to.static_graph, "Rebuild before iteration 2, not 1");
  settings.toggle("--find-unused-parameters", to.find_unused_parameters,
                  "Allow unused parameters, and never rebuild");
  settings.number("--first-bucket-mb", to.first_bucket_mb, 0, HUGE_VAL,
                  "MiB at which the first bucket closes; default 1");
  settings.add("--ddp", "VERSION", "The PyTorch to follow: 2.x or 1.8",
               word_for(to.ddp, "DDP version"));

  settings.group("Execution", true);
  settings.add("--schedule", "NAME", "ordered, as on NCCL, or overlapped, as on gloo",
               word_for(to.schedule, "schedule"));
  settings.integer("--workers", to.workers, 1, 1024,
                   "Each rank's callback threads when overlapped");
  settings.integer("--seed", to.seed, 0, std::numeric_limits<std::int64_t>::max(),
                   "Fixes all that is random");
  settings.group("Execution");
  settings.integer("--threads", to.threads, 1, 1024,
                   "Most threads to use; results never depend on it");
}

}  // namespace

void add_settings(Settings& settings, Target& to, std::vector<std::string>* hooks) {
  settings.group("What to test");
  const std::string hook =
      "FILE.py:FUNCTION, or a built-in as [WRAPPER+]NAME[:key=value,...], such as topk:k=8; "
      "default powersgd";
  if (hooks == nullptr) {
    settings.text("--hook", "HOOK", to.hook, hook);
  } else {
    settings.repeated("--hook", "HOOK", *hooks, hook + ". Give several to compare them");
  }
  settings.text("--backend", "NAME", to.backend, "reference, cuda or cuda-emulated");
  settings
      .text("--transport", "NAME", to.transport,
            "On a GPU back end: nccl or shared-device. For run under mpirun: mpi")
      .chooses_cases = true;
  settings.repeated("--plugin", "FILE", to.plugins,
                    "A library of your own compressors or properties");
}

void add_settings(Settings& settings, ScenarioOptions& to) {
  add_gradient_settings(settings, to);
  add_job_settings(settings, to);
}

void add_settings(Settings& settings, CheckOptions& to) {
  settings.group("Search (each flag of the groups below fixes that part of every case)");
  settings.integer("--cases", to.cases, 1, 1'000'000'000'000,
                   "Cases to generate; by default, some seconds' worth");
  settings.text("--shard", "I/N", to.shard, "Run only the cases where index % N == I % N")
      .chooses_cases = true;
  settings.repeated("--only", "NAME", to.only, "Check only these properties");
  settings.repeated("--skip", "NAME", to.skip, "Leave these properties out");
  settings.repeated("--skip-event", "KIND", to.skip_event,
                    "Generate no such event, such as join or resume");
  settings.repeated("--supports", "WORD", to.supports,
                    "Generate only these models: some dtypes, matrices, or multiple-of-N");
  settings.toggle("--fail-fast", to.fail_fast, "Stop soon after the first failure");
  settings.text("--replay-dir", "FOLDER", to.replay_dir,
                "Where counterexamples go; default gradrig-failures");
  add_settings(settings, to.scenario);
}

void add_settings(Settings& settings, RunCommandOptions& to) {
  add_settings(settings, to.scenario);
  settings.group("An estimate of communication time");
  settings.number("--bandwidth-gbps", to.bandwidth_gbps, 1e-9, 1e9,
                  "Gigabits a second that a rank can send");
  settings.number("--latency-us", to.latency_us, 0, 1e9,
                  "Microseconds that each message takes besides; default 0");
  settings.group("Output");
  settings.text("--out", "FILE", to.out, "Save rank 0's results as a safetensors trace");
}

void add_settings(Settings& settings, TrainOptions& to) {
  settings.group("Training");
  settings.text("--data", "FILE|NAME", to.data,
                "Numeric features and a label, in CSV; default digits");
  settings.text("--label", "COLUMN", to.label, "The column to predict; default label");
  settings.integer("--ranks", to.scenario.ranks, 1, kMaxRanks, "Ranks to simulate; default 4");
  settings.integer("--epochs", to.settings.epochs, 1, 100'000, "Passes over the data; default 30");
  settings.integer("--batch-size", to.settings.batch_size, 1, 1'000'000,
                   "Rows on each rank in a step; default 16");
  settings.integer("--hidden", to.settings.hidden, 1, 65'536, "Hidden units; default 128");
  settings.number("--lr", to.settings.learning_rate, 0, 1e6,
                  "Learning rate; default 0.05, or 0.001 for a vote");
  settings.number("--momentum", to.settings.momentum, 0, 1,
                  "The optimiser's, unless the hook has its own; default 0.9");
  settings.add("--dtype", "TYPE", "Of the gradients; the weights stay float32",
               dtype_for(to.scenario.dtype));
  add_job_settings(settings, to.scenario);
  settings.group("Output");
  settings.text("--out", "FILE", to.out,
                "Save every rank's first gradients as a safetensors trace");
  settings.integer("--out-iterations", to.out_iterations, 1, kMaxIterations,
                   "Iterations to save; default 16");
}

}  // namespace gradrig::api
