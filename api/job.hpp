// Runs a user's own command on virtual GPUs, and judges it.
#pragma once

#include <functional>
#include <gradrig/verdict.hpp>
#include <map>

#include "properties/job/model_watch.hpp"

namespace gradrig::api {

struct JobOptions {
  std::vector<std::string> command;
  std::optional<int> gpus;
  int nodes = 1;
  bool baseline = false;
  std::vector<std::string> skip;
  double bandwidth_gbps = 100;
  double latency_us = 5;
};

/// One run of the command.
struct JobRequest {
  const JobOptions& options;
  std::uint32_t seed;                      ///< With 0, the generators are left alone.
  bool is_plain;                           ///< Whether to run without the hooks.
  std::map<int, job::ModelWatch>& models;  ///< The runner feeds each model's steps to its watcher.
};

struct JobOutcome {
  std::vector<job::Problem> problems;
  /// Empty if gradrig ended the job. Negative if a signal did.
  std::optional<int> exit_status;
  int processes = 0;  ///< The processes that used a GPU.
  std::int64_t collectives = 0;
  int nodes = 0;
  std::vector<std::string> unjudged{};  ///< Models with no step that was seen on all ranks.
  /// The extensions that setuptools built for the emulator.
  std::vector<std::string> extensions{};
};

using JobRunner = std::function<JobOutcome(const JobRequest&)>;

struct JobResult {
  JobOptions options;
  JobOutcome outcome;  ///< Its problems include the models'. The failures come first.
  std::vector<job::ModelResult> models{};
  std::vector<job::ModelResult> plain_models{};  ///< In the same order, with --baseline.
  std::vector<std::string> notes{};

  [[nodiscard]] std::int64_t failures() const;
  /// Why a job with no failure is inconclusive. Empty if it passes.
  [[nodiscard]] std::string doubt() const;
  [[nodiscard]] Verdict verdict() const;
};

/// Throws InputError if the command cannot start.
JobResult run_job(const JobOptions& options, const JobRunner& runner);

}  // namespace gradrig::api
