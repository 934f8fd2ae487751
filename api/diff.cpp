#include <algorithm>
#include <limits>

#include "api/backends.hpp"
#include "api/setup.hpp"
#include "properties/diff_results.hpp"
#include "sim/scenario/bucketing.hpp"
#include "sim/subject/memory_limit.hpp"

namespace gradrig::api {
namespace {

/// On a larger model, the emulator looks for races only in the first of equal launches.
constexpr std::int64_t kMostElementsForEveryLaunch = 1 << 22;

/// `contracted` says when the run should have compressed.
bool ended_in_warm_up(const RunSummary& run, const Scenario& scenario, const Subject& contracted) {
  const auto compresses_later = [&](const BucketLayout& bucket) {
    return contracted.guarantees(scenario, bucket, std::numeric_limits<int>::max())
        .idle_reason.empty();
  };
  return contracted.capabilities().has_contract && run.compressed_iterations() == 0 &&
         std::ranges::any_of(initial_layout(scenario), compresses_later);
}

}  // namespace

DiffResult diff(const Target& target, const ScenarioOptions& options, Observer& observer,
                bool detects_races) {
  const bool has_gpu = !target.backend && why_unavailable("cuda").empty();
  const std::string gpu = has_gpu ? "cuda" : "cuda-emulated";
  // A hook without GPU code is an error here. An optimiser is held to its formulas instead.
  const Loaded loaded = load(target, {gpu, "reference"});
  const bool is_optimizer = loaded.subject->capabilities().kind == "optimizer";
  DiffResult result{
      job_of(is_optimizer || loaded.subject->backend() == gpu ? loaded : load(target, {gpu}),
             options, observer),
      {}};
  if (!detects_races || result.scenario.model.size() > kMostElementsForEveryLaunch) {
    static_cast<Loaded&>(result) =
        load(target, {result.subject->backend()}, nullptr,
             detects_races ? RaceDetection::first_launches : RaceDetection::none);
  }
  const Subject& subject = *result.subject;
  require_honoured(options, subject);
  require_memory(2 * estimated_bytes(result.scenario, subject, Detail::everything));
  const std::shared_ptr<const Subject> reference =
      subject.backend() == "reference" ? result.subject : subject.reference();
  if (!reference) {
    throw InputError(quote(subject.name()) + " has no reference to compare with; use check");
  }

  const Progress progress(observer, "iteration", result.scenario.iterations);
  result.diff = gradrig::diff(result.scenario, subject, *reference,
                              {.threads = threads_of(options),
                               .properties = result.registry->properties(),
                               .on_step = [&](const Step& step) {
                                 note_step(observer, step);
                                 observer.advance();
                               }});
  result.diff.ended_in_warm_up =
      ended_in_warm_up(result.diff.checked.run, result.scenario, subject);
  return result;
}

DiffResult diff(const Target& target, const Target& against, const ScenarioOptions& options,
                Observer& observer) {
  const Loaded other = load(against, {"reference"});
  DiffResult result{job_of(load(target), long_enough_for(*other.subject, options), observer), {}};
  const Scenario& scenario = result.scenario;
  ScenarioOptions own = options;
  if (other.subject->capabilities().kind.empty()) {
    own.bucket_cap_mb.reset();  // It makes the other side's buckets.
  }
  require_honoured(own, *result.subject);
  require_supported(scenario, *other.subject);
  if (other.subject->guarantees(scenario, initial_layout(scenario).front(), scenario.iterations - 1)
          .distribution) {
    throw InputError(quote(other.subject->name()) +
                     " draws random numbers of its own, so no other code gives its results; use "
                     "check with --expect unbiased");
  }
  require_memory(4 * estimated_bytes(scenario, *other.subject, Detail::everything));
  const Progress progress(observer, "iteration", scenario.iterations);
  result.diff = diff_results(scenario, *result.subject, *other.subject,
                             {.threads = threads_of(options),
                              .properties = result.registry->properties(),
                              .on_step = [&](const Step& /*step*/) { observer.advance(); }});
  result.diff.ended_in_warm_up =
      ended_in_warm_up(result.diff.reference.run, scenario, *other.subject);
  return result;
}

}  // namespace gradrig::api
