// gradrig's commands as functions. They print nothing, and throw InputError for options or files
// that make no sense, and MachineError for what this machine cannot do.
#pragma once

#include <atomic>
#include <gradrig/check_options.hpp>

#include "api/registry.hpp"
#include "datasets/formats/counterexample.hpp"
#include "properties/bugs/catalogue.hpp"
#include "properties/diff.hpp"
#include "properties/search/campaign.hpp"
#include "sim/collectives/cost.hpp"
#include "training/training.hpp"

namespace gradrig::api {

/// Receives a command's progress, and holds the caller's requests besides the options.
class Observer {
 public:
  virtual ~Observer() = default;

  /// A line for the user's log.
  virtual void note(const std::string& /*line*/) {}
  /// Work of `total` units begins. advance() follows each of them, on any thread, and then
  /// finish().
  virtual void start(const std::string& /*unit*/, std::int64_t /*total*/) {}
  virtual void advance() {}
  virtual void finish() {}

  /// Once this flag is set, `check` stops and reports what it has.
  const std::atomic<bool>* interruption = nullptr;
  /// Whether to record residual norms for a drawing, where that is cheap.
  bool draws_residuals = false;
};

/// A subject, with all that it needs kept alive.
struct Loaded {
  std::shared_ptr<Registry> registry;
  std::shared_ptr<const Subject> subject;
};

/// One scenario on one subject.
struct Job : Loaded {
  Scenario scenario;
  std::string source;  ///< Where the gradients come from, in words.
};

/// The user's trace or model, whose data may reach what is saved. Empty if there is none.
inline std::string source_file(const ScenarioOptions& options) {
  return options.trace.value_or(options.model.value_or(""));
}

struct CheckResult : Loaded {
  CheckOptions options;
  CampaignReport found;
  double seconds = 0;
  /// For each failed property: where its counterexample was saved, and that case's residuals.
  std::map<const Property*, std::string> files{};
  std::map<const Property*, ResidualHistory> residuals{};
};

CheckResult check(const Target& target, const CheckOptions& options, Observer& observer);

struct DiffResult : Job {
  Diff diff;
};

DiffResult diff(const Target& target, const ScenarioOptions& options, Observer& observer,
                bool detects_races = true);

/// Compares the target with `against`, which need share nothing with it but the results.
DiffResult diff(const Target& target, const Target& against, const ScenarioOptions& options,
                Observer& observer);

struct RunCommandOptions {
  ScenarioOptions scenario;
  std::optional<std::string> out;
  std::optional<double> bandwidth_gbps;
  std::optional<double> latency_us;
  Communicator* peers = nullptr;  ///< Makes this process one rank of an MPI job.
};

struct RunResult : Job {
  RunSummary run;
  std::optional<Link> link;  ///< Set if a time estimate was requested.
  ResidualHistory residuals{};
};

RunResult run(const Target& target, const RunCommandOptions& options, Observer& observer);

struct TrainOptions {
  ScenarioOptions scenario;
  std::string data = "digits";
  std::string label = "label";
  TrainingSettings settings;
  std::optional<std::string> out;
  std::optional<int> out_iterations;
};

struct TrainResult : Job {
  Training hooked;
  Training plain;
  ResidualHistory residuals{};
};

/// A training for each hook, from the same weights and on the same batches.
struct TrainComparison {
  std::vector<TrainResult> trainings;
};

TrainComparison train(const std::vector<Target>& targets, const TrainOptions& options,
                      Observer& observer);

struct ReplayResult : Loaded {
  SavedFailure saved;
  Examination examination;
  bool same_failure = false;

  [[nodiscard]] const Finding& finding() const { return examination[saved.property]; }
  /// A replay that did not check the saved property does not prove a fix.
  [[nodiscard]] Verdict verdict() const {
    if (examination.failed()) {
      return Verdict::fail;
    }
    return finding().verdict() == Verdict::pass ? Verdict::pass : Verdict::inconclusive;
  }
};

/// Replays the saved case, with the overrides in `target`.
ReplayResult replay(const SavedFailure& saved, const Target& target);

struct ReproResult {
  std::span<const bugs::Bug> bugs;
  std::vector<bugs::Reproduction> reproductions;

  /// How many bugs reproduced, with a fix that passes.
  [[nodiscard]] std::int64_t confirmed() const;
};

/// With no name, every bug of the catalogue.
ReproResult repro(const std::optional<std::string>& name);

}  // namespace gradrig::api
