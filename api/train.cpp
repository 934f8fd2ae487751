#include <fmt/format.h>

#include <algorithm>

#include "api/setup.hpp"
#include "datasets/builtin.hpp"
#include "datasets/formats/trace_safetensors.hpp"
#include "reference/registry.hpp"
#include "sim/subject/memory_limit.hpp"

namespace gradrig::api {
namespace {

Job training_job(Loaded loaded, const TrainOptions& options, const Samples& samples,
                 const TrainingPlan& plan, int ranks, Observer& observer) {
  const std::int64_t steps = std::int64_t{plan.steps_per_epoch} * plan.settings.epochs;
  Scenario scenario{
      .model = plan.model,
      .ranks = ranks,
      .iterations = static_cast<int>(std::min<std::int64_t>(steps, kMaxIterations + 1)),
      .seed = options.scenario.seed};
  overrides_of(options.scenario, observer).apply(scenario);
  validate(scenario);
  return {std::move(loaded), std::move(scenario),
          fmt::format("from training on {}: {} in {} classes, {} of them held out; {} an epoch",
                      printable(options.data), counted(std::ssize(samples.labels), "row"),
                      samples.classes.size(), with_commas(plan.held_out),
                      counted(plan.steps_per_epoch, "step"))};
}

}  // namespace

TrainResult train(const Target& target, const TrainOptions& options, Observer& observer) {
  Loaded loaded = load(target);
  const Samples samples = load_samples(options.data, options.label);
  note_file(observer, options.data, samples.notes);
  const int ranks = options.scenario.ranks.value_or(4);
  const TrainingPlan plan(samples, options.settings, ranks);
  TrainResult result{
      training_job(std::move(loaded), options, samples, plan, ranks, observer), {}, {}};
  const Scenario& scenario = result.scenario;
  require_memory(estimated_bytes(scenario, *result.subject, Detail::everything));
  std::optional<TraceWriter> writer;
  if (options.out) {
    writer.emplace(*options.out, scenario, ranks,
                   std::min(options.out_iterations.value_or(16), scenario.iterations));
  } else if (options.out_iterations) {
    throw InputError("--out-iterations needs --out too");
  }

  const Progress progress(observer, "step", 2 * std::int64_t{scenario.iterations});
  TrainingObserver watcher{.on_step = [&](const Step& /*step*/) { observer.advance(); }};
  const HookSubject plain(reference::backend(), HookSpec("allreduce", reference::compressors()));
  result.plain = gradrig::train(samples, plan, scenario, plain, watcher);

  watcher.detail = detail_for(result, observer);
  watcher.on_step = [&](const Step& step) {
    add_residual_norms(result.residuals, step);
    if (step.iteration < plan.steps_per_epoch) {
      note_step(observer, step);
    }
    observer.advance();
  };
  if (writer) {
    watcher.on_gradient = [&](const GradientKey& key, const Tensor& gradient) {
      writer->write(key, gradient);
    };
  }
  result.hooked = gradrig::train(samples, plan, scenario, *result.subject, watcher);
  if (writer && !result.hooked.run.fault) {
    writer->commit();
  }
  return result;
}

}  // namespace gradrig::api
