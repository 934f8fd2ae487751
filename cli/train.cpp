#include <fmt/format.h>

#include <algorithm>

#include "cli/backends.hpp"
#include "cli/json.hpp"
#include "cli/progress.hpp"
#include "cli/report/pages.hpp"
#include "cli/sections.hpp"
#include "cli/setup.hpp"
#include "cli/terminal.hpp"
#include "datasets/builtin.hpp"
#include "datasets/formats/trace_safetensors.hpp"
#include "reference/registry.hpp"
#include "sim/base/text.hpp"
#include "sim/subject/memory_limit.hpp"

namespace gradrig::cli {
namespace {

constexpr std::size_t kEpochRows = 10;

std::int64_t total_sent(const Training& training) {
  std::int64_t bytes = 0;
  for (const IterationSummary& iteration : training.run.iterations) {
    bytes += iteration.bytes_sent;
  }
  return bytes;
}

Json epoch_json(const Epoch& epoch) {
  return {{"loss", number(epoch.loss)},
          {"held_out_loss", number(epoch.held_out_loss)},
          {"accuracy", epoch.accuracy}};
}

Json training_json(const Training& training) {
  Json object = training.epochs.empty() ? Json::object() : epoch_json(training.epochs.back());
  object.update({{"bytes_sent", total_sent(training)},
                 {"skipped_steps", training.skipped_steps},
                 {"epochs", Json::array()}});
  for (const Epoch& epoch : training.epochs) {
    object["epochs"].push_back(epoch_json(epoch));
  }
  return object;
}

void print_epochs(const Training& hooked, const Training& plain) {
  print_heading("Training loss and held-out accuracy, with the hook and with plain all-reduce");
  Table table({">epoch", ">loss", ">accuracy", ">plain loss", ">plain accuracy"});
  const std::size_t count = hooked.epochs.size();
  const std::size_t stride = (count / kEpochRows) + 1;
  for (std::size_t i = 0; i < count; ++i) {
    if (i == 0 || (count - 1 - i) % stride == 0) {
      // No loss is negative, but a NaN would print its sign.
      table.add({std::to_string(i + 1), fmt::format("{:#.4g}", std::abs(hooked.epochs[i].loss)),
                 fmt::format("{:.1f}%", 100 * hooked.epochs[i].accuracy),
                 fmt::format("{:#.4g}", std::abs(plain.epochs[i].loss)),
                 fmt::format("{:.1f}%", 100 * plain.epochs[i].accuracy)});
    }
  }
  table.print();
}

void print_result(const Training& hooked, const Training& plain) {
  print_line();
  print_paragraph("result: ",
                  fmt::format("{:+.1f} points of accuracy; each rank sent {}, against {}",
                              100 * (hooked.epochs.back().accuracy - plain.epochs.back().accuracy),
                              byte_size(static_cast<double>(total_sent(hooked))),
                              byte_size(static_cast<double>(total_sent(plain)))));
  if (hooked.skipped_steps > 0) {
    print_paragraph(paint("note: ", Tone::doubtful),
                    fmt::format("{} overflowed, and took no effect; try a lower --lr",
                                counted(hooked.skipped_steps, "step")));
  }
  if (const std::string note = idle_note(hooked.run); !note.empty()) {
    print_paragraph(paint("note: ", Tone::doubtful), note);
  }
}

Json trainings_json(const Occasion& occasion, const Training& hooked, const Training& plain) {
  const Scenario& scenario = occasion.scenario;
  Json object{{"hook", occasion.subject.hook_spec.text()},
              {"backend", occasion.subject.backend.name},
              {"ranks", scenario.ranks},
              {"steps", scenario.iterations},
              {"compressed", training_json(hooked)},
              {"uncompressed", training_json(plain)}};
  if (const std::optional<Fault>& fault = hooked.run.fault) {
    object["failure"] = violation_json(as_violation(*fault), hooked.run.iterations.back().iteration,
                                       scenario.schedule);
  } else if (const std::string note = idle_note(hooked.run); !note.empty()) {
    object["note"] = note;
  }
  return object;
}

void print_trainings(const Occasion& occasion, const Training& hooked, const Training& plain) {
  print_setup(occasion.scenario, occasion.subject, hooked.run, occasion.source);
  print_epochs(hooked, plain);
  if (const std::optional<Fault>& fault = hooked.run.fault) {
    print_heading(paint("The run failed", Tone::bad));
    print_violation(as_violation(*fault), hooked.run.iterations.back().iteration,
                    occasion.scenario.schedule);
  } else {
    print_result(hooked, plain);
  }
}

Scenario training_scenario(const Arguments& arguments, const TrainingPlan& plan, int ranks) {
  const std::int64_t steps = std::int64_t{plan.steps_per_epoch} * plan.settings.epochs;
  Scenario scenario{
      .model = plan.model,
      .ranks = ranks,
      .iterations = static_cast<int>(std::min<std::int64_t>(steps, kMaxIterations + 1)),
      .seed = arguments.seed};
  overrides_from(arguments).apply(scenario);
  validate(scenario);
  return scenario;
}

}  // namespace

ExitStatus train_command(const Arguments& arguments) {
  const Subject subject = subject_from(arguments);
  const Samples samples = load_samples(arguments.data, arguments.label);
  log_notes(arguments.data, samples.notes);
  const int ranks = arguments.ranks.value_or(4);
  const TrainingPlan plan(samples, arguments.training, ranks);
  const Scenario scenario = training_scenario(arguments, plan, ranks);
  require_memory(estimated_bytes(scenario, subject.hook_spec, Detail::everything));
  std::optional<TraceWriter> writer;
  if (arguments.out) {
    writer.emplace(*arguments.out, scenario, ranks,
                   std::min(arguments.out_iterations.value_or(16), scenario.iterations));
  } else if (arguments.out_iterations) {
    throw InputError("--out-iterations needs --out too");
  }

  Report report(arguments.report);
  ResidualHistory residuals;
  std::optional<Progress> progress(std::in_place, "step", 2 * std::int64_t{scenario.iterations});
  TrainingObserver observer{.on_step = [&](const Step& /*step*/) { progress->advance(); }};
  const Training plain =
      train(samples, plan, scenario,
            {open_backend("reference"), HookSpec("allreduce", reference::compressors())}, observer);
  observer.detail = report ? detail_for_report(scenario, subject) : observer.detail;
  observer.on_step = [&](const Step& step) {
    add_residual_norms(residuals, step);
    if (step.iteration < plan.steps_per_epoch) {
      log_step(step);
    }
    progress->advance();
  };
  if (writer) {
    observer.on_gradient = [&](const GradientKey& key, const Tensor& gradient) {
      writer->write(key, gradient);
    };
  }
  const Training hooked = train(samples, plan, scenario, subject, observer);
  progress.reset();
  if (writer && !hooked.run.fault) {
    writer->commit();
  }

  const Occasion occasion{
      scenario, subject,
      fmt::format("from training on {}: {} in {} classes, {} of them held out; {} an epoch",
                  printable(arguments.data), counted(std::ssize(samples.labels), "row"),
                  samples.classes.size(), with_commas(plan.held_out),
                  counted(plan.steps_per_epoch, "step"))};
  arguments.json ? print_json(trainings_json(occasion, hooked, plain))
                 : print_trainings(occasion, hooked, plain);
  if (report) {
    report.write(train_page(occasion, hooked, plain, residuals));
  }
  return hooked.run.fault ? kFailed : kAllHeld;
}

}  // namespace gradrig::cli
