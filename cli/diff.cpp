#include <fmt/format.h>

#include "cli/backends.hpp"
#include "cli/json.hpp"
#include "cli/junit.hpp"
#include "cli/progress.hpp"
#include "cli/report/pages.hpp"
#include "cli/sections.hpp"
#include "cli/setup.hpp"
#include "cli/terminal.hpp"
#include "sim/base/text.hpp"
#include "sim/subject/memory_limit.hpp"

namespace gradrig::cli {
namespace {

constexpr std::size_t kMostSteps = 12;

std::string share_of_bound(const Tally& tally) { return fmt::format("{:.2f}", tally.worst); }

void print_steps(const Diff& result, bool timing) {
  print_heading("Each step, against the reference restarted from the same state");
  Table table({">iteration", "compressed", ">bytes sent", ">parameters", ">weakly", ">inconclusive",
               ">worst error/bound", timing ? ">hook seconds" : ""});
  for (std::size_t i = 0; i < std::min(result.steps.size(), kMostSteps); ++i) {
    const IterationSummary& iteration = result.checked.run.iterations[i];
    const Tally& tally = result.steps[i];
    table.add({std::to_string(i), iteration.compressed ? "yes" : "no",
               with_commas(iteration.bytes_sent), with_commas(tally.checked),
               with_commas(tally.weak), with_commas(tally.inconclusive), share_of_bound(tally),
               timing ? fmt::format("{:.4f}", iteration.hook_seconds) : ""});
  }
  table.print();
  if (result.steps.size() > kMostSteps) {
    print_line(fmt::format("  and {} more", result.steps.size() - kMostSteps));
  }
}

void print_verdicts(const Diff& result, const std::string& backend, Schedule schedule) {
  print_heading("Properties");
  Table table({"property", "reference", backend});
  for (std::size_t i = 0; i < result.checked.findings.size(); ++i) {
    const Finding& finding = result.checked.findings[i];
    table.add({std::string(finding.property->name), painted(result.reference.findings[i].verdict()),
               painted(finding.verdict())});
  }
  table.add({std::string(result.backend.property->name), "", painted(result.backend.verdict())});
  table.print();

  if (backend != "reference") {
    for (const Finding& finding : result.reference.findings) {
      print_failure(finding, schedule, "the reference");
    }
  }
  for (const Finding& finding : result.checked.findings) {
    print_failure(finding, schedule, backend);
  }
  print_failure(result.backend, schedule);
}

void print_figures(const ResidualFigures& figures) {
  if (figures.history.empty()) {
    return;
  }
  const ResidualNorms& last = figures.history.rbegin()->second;
  print_heading("Residual norms (figures, not verdicts)");
  Table table;
  const auto add = [&](double value, const char* meaning) {
    table.add({fmt::format("{:.3g}", value), meaning});
  };
  add(last.mean, "the mean over the ranks, at the end");
  add(last.largest_of_a_rank, "the largest of one rank, which may drift");
  if (figures.discarded != 0) {
    add(figures.discarded, "sent for parameters that no rank used, and so discarded by DDP");
  }
  if (figures.in_old_loss_scale != 0) {
    add(figures.in_old_loss_scale, "held at the last overflow, and so left in the old loss scale");
  }
  table.print();
}

void print_conclusion(const Diff& result, const std::string& backend) {
  const Tally& tally = result.backend.tally;
  print_line();
  print_paragraph(painted(result.verdict()) + ": ", describe_comparison(tally, backend));
  if (tally.weak > 0) {
    print_paragraph("note: ",
                    "a 16-bit or nearly rank-deficient step is compared weakly: each stage is "
                    "held to its own inputs, since right results may differ");
  }
  if (const std::string note = idle_note(result.checked.run); !note.empty()) {
    print_paragraph(paint("note: ", Tone::doubtful), note);
  }
}

Json diff_json(const Diff& result, const Subject& subject, Schedule schedule, bool timing) {
  const Tally& tally = result.backend.tally;
  Json object{{"verdict", name_of(result.verdict())},
              {"compared", tally.checked},
              {"compared_weakly", tally.weak},
              {"inconclusive", tally.inconclusive},
              {"worst_error_to_bound", tally.worst}};
  object.update(run_json(subject, result.checked.run, timing));
  object["properties"] = findings_json(result.checked, schedule);
  object["properties"].push_back(finding_json(result.backend, schedule));
  object["reference_properties"] = findings_json(result.reference, schedule);
  if (const ResidualFigures& figures = result.figures; !figures.history.empty()) {
    const ResidualNorms& last = figures.history.rbegin()->second;
    object["residual_norms"] = {{"mean", number(last.mean)},
                                {"largest_of_a_rank", number(last.largest_of_a_rank)},
                                {"discarded", number(figures.discarded)},
                                {"in_old_loss_scale", number(figures.in_old_loss_scale)}};
  }
  return object;
}

}  // namespace

ExitStatus diff_command(const Arguments& arguments) {
  HookSpec hook_spec = hook_spec_from(arguments);
  const Scenario scenario = scenario_from(arguments);
  require_memory(2 * estimated_bytes(scenario, hook_spec, Detail::everything));
  const bool has_gpu = !arguments.backend && why_unavailable("cuda").empty();
  const Subject subject =
      subject_from(arguments, std::move(hook_spec), has_gpu ? "cuda" : "cuda-emulated");

  Junit junit(arguments.junit, "diff " + subject.hook_spec.text(),
              junit_variant(subject.backend.name, arguments.variant));
  Report report(arguments.report);
  const Diff result = [&] {
    Progress progress("iteration", scenario.iterations);
    return diff(scenario, subject, open_backend("reference"),
                {.threads = arguments.threads, .on_step = [&](const Step& step) {
                   log_step(step);
                   progress.advance();
                 }});
  }();

  if (arguments.json) {
    print_json(diff_json(result, subject, scenario.schedule, arguments.timing));
  } else {
    print_setup(scenario, subject, result.checked.run, source_of(arguments));
    print_layouts(result.checked.run);
    print_steps(result, arguments.timing);
    print_figures(result.figures);
    print_verdicts(result, subject.backend.name, scenario.schedule);
    print_conclusion(result, subject.backend.name);
  }
  for (const Finding& finding : result.reference.findings) {
    junit.add(finding, scenario.schedule, "the reference");
  }
  for (const Finding& finding : result.checked.findings) {
    junit.add(finding, scenario.schedule, subject.backend.name);
  }
  junit.add(result.backend, scenario.schedule);
  junit.write();
  if (report) {
    report.write(diff_page({scenario, subject, source_of(arguments)}, result));
  }
  return result.verdict() == Verdict::fail ? kFailed : kAllHeld;
}

}  // namespace gradrig::cli
