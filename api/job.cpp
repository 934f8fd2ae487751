#include "api/job.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <gradrig/error.hpp>
#include <map>

#include "sim/base/text.hpp"

namespace gradrig::api {
namespace {

bool is_failure(const job::Problem& problem) { return problem.excuse.empty(); }

void validate_job(const JobOptions& options) {
  if (options.command.empty()) {
    throw InputError("sanitize needs a CUDA file, or a command after --");
  }
  if (options.gpus && *options.gpus % options.nodes != 0) {
    throw InputError(fmt::format("{} GPUs cannot be spread over {} nodes; --gpus counts them all",
                                 *options.gpus, options.nodes));
  }
  std::vector<std::string> names{"streams", "kernels"};
  const job::ModelResult any = job::ModelWatch().conclude();
  for (const job::PropertyResult& property : any.properties) {
    names.push_back(property.name);
  }
  for (const std::string& name : options.skip) {
    if (std::ranges::count(names, name) == 0) {
      throw InputError(
          fmt::format("--skip is {}, but must be one of {}", quote(name), fmt::join(names, ", ")));
    }
  }
}

std::pair<JobOutcome, std::vector<job::ModelResult>> run_once(const JobOptions& options,
                                                              const JobRunner& runner,
                                                              bool is_plain) {
  std::map<int, job::ModelWatch> watches;
  JobOutcome outcome = runner({options, options.baseline ? 1U : 0U, is_plain, watches});
  std::vector<job::ModelResult> models;
  models.reserve(watches.size());
  for (const auto& [number, watch] : watches) {
    models.push_back(watch.conclude());
  }
  std::erase_if(models, [](const job::ModelResult& model) { return model.ranks == 0; });
  return {std::move(outcome), std::move(models)};
}

/// The problem to report for a bad exit status, if nothing else explains it.
job::Problem problem_of_status(int status) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc's is safe
  const char* cause = strsignal(-status);
  return status < 0
             ? job::Problem{"exit", "signal",
                            fmt::format("the command was ended by signal {} ({})", -status, cause)}
             : job::Problem{"exit", "status",
                            fmt::format("the command exited with status {}", status)};
}

void gather_problems(JobResult& result) {
  std::vector<job::Problem>& problems = result.outcome.problems;
  const std::vector<std::string>& skip = result.options.skip;
  const auto is_skipped = [&](const std::string& name) {
    return std::ranges::count(skip, name) > 0;
  };
  for (job::ModelResult& model : result.models) {
    std::erase_if(model.properties,
                  [&](const job::PropertyResult& each) { return is_skipped(each.name); });
    for (const job::PropertyResult& property : model.properties) {
      problems.insert(problems.end(), property.problems.begin(), property.problems.end());
    }
  }
  if (const int status = result.outcome.exit_status.value_or(0);
      status != 0 && std::ranges::none_of(problems, is_failure)) {
    problems.push_back(problem_of_status(status));
  }
  // Failures come before warnings, and a bad exit status after other problems.
  std::ranges::stable_sort(problems, {}, [](const job::Problem& problem) {
    return std::pair(!is_failure(problem), problem.property == "exit");
  });
}

void add_baseline(JobResult& result, const JobRunner& runner) {
  const auto has_hook = [](const job::ModelResult& model) { return !model.hook.empty(); };
  if (std::ranges::none_of(result.models, has_hook)) {
    result.notes.emplace_back("no model had a hook to leave out, so there is no baseline");
    return;
  }
  auto [outcome, models] = run_once(result.options, runner, true);
  result.plain_models = std::move(models);
  if (outcome.exit_status != 0) {
    const auto found = std::ranges::find_if(outcome.problems, is_failure);
    result.notes.push_back("the baseline did not end well: " +
                           (found != outcome.problems.end()
                                ? *found
                                : problem_of_status(outcome.exit_status.value_or(1)))
                               .message);
  }
}

}  // namespace

std::int64_t JobResult::failures() const {
  return std::ranges::count_if(outcome.problems, is_failure);
}

std::string JobResult::doubt() const {
  if (outcome.processes == 0 && outcome.extensions.empty()) {
    return "the command never used a GPU through PyTorch, so nothing was checked";
  }
  if (!outcome.unjudged.empty()) {
    return fmt::format("no step of {} was seen on all of its ranks", outcome.unjudged.front());
  }
  for (const job::ModelResult& model : models) {
    for (const job::PropertyResult& property : model.properties) {
      if (property.is_in_doubt) {
        return fmt::format("in {}, {}", model.name, property.remark);
      }
    }
  }
  return {};
}

Verdict JobResult::verdict() const {
  if (failures() == 0) {
    return doubt().empty() ? Verdict::pass : Verdict::inconclusive;
  }
  const bool are_ours = std::ranges::all_of(outcome.problems, [](const job::Problem& problem) {
    return !is_failure(problem) || problem.code == "unsupported";
  });
  return are_ours ? Verdict::unsupported : Verdict::fail;
}

JobResult run_job(const JobOptions& options, const JobRunner& runner) {
  validate_job(options);
  auto [outcome, models] = run_once(options, runner, false);
  JobResult result{options, std::move(outcome), std::move(models)};
  gather_problems(result);
  if (result.outcome.nodes == 1 && options.nodes > 1) {
    result.notes.emplace_back("the ranks were on one node; --nodes spreads only those of torchrun");
  }
  if (options.baseline) {
    add_baseline(result, runner);
  }
  return result;
}

}  // namespace gradrig::api
