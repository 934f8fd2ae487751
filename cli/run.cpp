#include <fmt/format.h>

#include "cli/json.hpp"
#include "cli/progress.hpp"
#include "cli/report/pages.hpp"
#include "cli/sections.hpp"
#include "cli/setup.hpp"
#include "cli/terminal.hpp"
#include "cli/traffic_report.hpp"
#include "datasets/formats/trace_safetensors.hpp"
#include "sim/base/text.hpp"
#include "sim/subject/memory_limit.hpp"

namespace gradrig::cli {
namespace {

/// Under MPI, the other processes leave all output to the first.
ExitStatus take_part(const Scenario& scenario, const Subject& subject, int threads) {
  Simulation simulation(scenario, subject, Detail::first_rank_results, threads);
  while (!simulation.done()) {
    if (simulation.step().fault) {
      return kFailed;
    }
  }
  return kAllHeld;
}

RunSummary simulate(const Scenario& scenario, const Subject& subject, const Arguments& arguments,
                    ResidualHistory& residuals) {
  Simulation simulation(
      scenario, subject,
      arguments.report ? detail_for_report(scenario, subject) : Detail::first_rank_results,
      arguments.threads);
  std::optional<TraceWriter> writer;
  if (arguments.out) {
    writer.emplace(*arguments.out, scenario, 1, scenario.iterations);
  }
  RunSummary run{std::string(simulation.transport())};
  Progress progress("iteration", scenario.iterations);
  while (!simulation.done()) {
    const Step step = simulation.step();
    run.add(step);
    add_residual_norms(residuals, step);
    log_step(step);
    if (writer && !step.fault) {
      writer->write(step);
    }
    progress.advance();
  }
  if (writer && !run.fault) {
    writer->commit();
  }
  return run;
}

}  // namespace

ExitStatus run_command(const Arguments& arguments) {
  const Subject subject = subject_from(arguments);
  const Scenario scenario = scenario_from(arguments);
  const double bytes = estimated_bytes(scenario, subject.hook_spec, Detail::first_rank_results);
  if (subject.peers == nullptr) {
    require_memory(bytes);
  } else {
    // The last process on each machine counts them all.
    require_memory(bytes / scenario.ranks, subject.peers->local_rank() + 1);
  }
  const std::optional<Link> link = link_from(arguments);
  if (subject.peers != nullptr && subject.peers->rank() != 0) {
    return take_part(scenario, subject, arguments.threads);
  }
  Report report(arguments.report);
  ResidualHistory residuals;
  const RunSummary run = simulate(scenario, subject, arguments, residuals);
  const int last = run.iterations.back().iteration;

  if (arguments.json) {
    Json object = run_json(subject, run, arguments.timing);
    if (run.fault) {
      object["failure"] = violation_json(as_violation(*run.fault), last, scenario.schedule);
      log_line(fmt::format("gradrig: iteration {}: {}", last, printable(run.fault->message)));
    } else if (link) {
      object["estimate"] = estimate_json(run, scenario.ranks, *link);
    }
    print_json(object);
  } else {
    print_setup(scenario, subject, run, source_of(arguments));
    print_layouts(run);
    print_traffic(run, arguments.timing);
    if (run.fault) {
      print_heading(paint("The run failed", Tone::bad));
      print_violation(as_violation(*run.fault), last, scenario.schedule);
    } else {
      print_compression(run);
      if (link) {
        print_estimate(run, scenario.ranks, *link);
      }
    }
  }
  if (report) {
    report.write(run_page({scenario, subject, source_of(arguments)}, run, residuals));
  }
  return run.fault ? kFailed : kAllHeld;
}

}  // namespace gradrig::cli
