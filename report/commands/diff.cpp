#include <fmt/format.h>

#include "report/json.hpp"
#include "report/junit.hpp"
#include "report/report.hpp"
#include "report/sections.hpp"
#include "report/text_writer.hpp"
#include "sim/base/text.hpp"

namespace gradrig::report {
namespace {

constexpr std::size_t kMostSteps = 12;

std::string share_of_bound(const Tally& tally) { return fmt::format("{:.2f}", tally.worst); }

void print_steps(TextWriter& out, const Diff& result, bool timing) {
  out.heading("Each step, against " + (result.against.empty()
                                           ? "the reference restarted from the same state"
                                           : printable(result.against)));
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
  out.table(table);
  if (result.steps.size() > kMostSteps) {
    out.line(fmt::format("  and {} more", result.steps.size() - kMostSteps));
  }
}

void print_verdicts(TextWriter& out, const Diff& result, const std::string& backend,
                    Schedule schedule) {
  out.heading("Properties");
  Table table({"property", "reference", backend});
  for (std::size_t i = 0; i < result.checked.findings.size(); ++i) {
    const Finding& finding = result.checked.findings[i];
    table.add({std::string(finding.property->name), painted(result.reference.findings[i].verdict()),
               painted(finding.verdict())});
  }
  table.add({std::string(result.backend.property->name), "", painted(result.backend.verdict())});
  out.table(table);

  if (backend != "reference") {
    for (const Finding& finding : result.reference.findings) {
      print_failure(out, finding, schedule, "the reference");
    }
  }
  for (const Finding& finding : result.checked.findings) {
    print_failure(out, finding, schedule, backend);
  }
  print_failure(out, result.backend, schedule);
}

void print_figures(TextWriter& out, const ResidualFigures& figures) {
  if (figures.history.empty()) {
    return;
  }
  const ResidualNorms& last = figures.history.rbegin()->second;
  out.heading("Residual norms (figures, not verdicts)");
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
  out.table(table);
}

std::string conclusion(const Diff& result, const std::string& backend) {
  if (backend == "reference") {
    return fmt::format("{}; nothing was compared, since this ran on the reference itself",
                       result.checked.failed() ? "a property failed" : "no property failed");
  }
  if (result.verdict() == Verdict::fail && result.backend.tally.checked == 0) {
    return backend + " failed before any result had agreed with the reference";
  }
  return describe_comparison(result.backend.tally, backend);
}

/// Says why a comparison that found no difference is still inconclusive. Otherwise empty.
std::string doubt_about(const Diff& result) {
  if (result.verdict() != Verdict::inconclusive || result.backend.tally.checked == 0) {
    return "";
  }
  return result.ended_in_warm_up
             ? "the run ended before the hook compressed; give more --iterations, with a --model"
             : "the comparison would also have accepted zeros, a wrong sign or half the size";
}

void print_conclusion(TextWriter& out, const Diff& result, const std::string& backend) {
  const Tally& tally = result.backend.tally;
  out.line();
  out.paragraph(painted(result.verdict()) + ": ", conclusion(result, backend));
  if (result.verdict() == Verdict::pass && result.sensitivity) {
    out.paragraph("      ", "it would have noticed an error of " + percent(*result.sensitivity));
  } else if (const std::string doubt = doubt_about(result); !doubt.empty()) {
    out.paragraph(paint("note: ", Tone::doubtful), doubt);
  }
  if (tally.weak > 0 && !result.against.empty()) {
    out.paragraph("note: ",
                  "a result is compared weakly, in norm, where a few roundings in the gradients "
                  "would move the reference's own");
  } else if (tally.weak > 0) {
    out.paragraph("note: ",
                  "a 16-bit or nearly rank-deficient step is compared weakly: each stage is "
                  "held to its own inputs, since right results may differ");
  }
  for (const Finding& finding : result.checked.findings) {
    if (!finding.tally.warning.empty()) {
      out.paragraph(paint("warning: ", Tone::doubtful),
                    finding.property->name + ": " + printable(finding.warning()));
    }
  }
  for (const std::string& note : result.checked.run.notes) {
    out.paragraph("note: ", printable(note));
  }
  if (const std::string note = idle_note(result.checked.run); !note.empty()) {
    out.paragraph(paint("note: ", Tone::doubtful), note);
  }
}

Json diff_json(const Diff& result, const Subject& subject, Schedule schedule, bool timing) {
  const Tally& tally = result.backend.tally;
  Json object{{"verdict", name_of(result.verdict())},
              {"compared", tally.checked},
              {"compared_weakly", tally.weak},
              {"inconclusive", tally.inconclusive},
              {"worst_error_to_bound", tally.worst}};
  if (result.sensitivity) {
    object["sensitivity"] = *result.sensitivity;
  }
  if (!result.against.empty()) {
    object["against"] = result.against;
  }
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

std::string text(const api::DiffResult& result, const Style& style) {
  const Diff& diff = result.diff;
  TextWriter out(style.colours);
  print_setup(out, result, diff.checked.run);
  print_layouts(out, diff.checked.run);
  print_steps(out, diff, style.timing);
  print_figures(out, diff.figures);
  print_verdicts(out, diff, result.subject->backend(), result.scenario.schedule);
  print_conclusion(out, diff, result.subject->backend());
  return out.text();
}

std::string json(const api::DiffResult& result, const Style& style) {
  return json_text(diff_json(result.diff, *result.subject, result.scenario.schedule, style.timing));
}

std::string junit(const api::DiffResult& result, const Style& style) {
  const Schedule schedule = result.scenario.schedule;
  Junit suite("diff " + result.subject->name(), result.subject->backend(), style.variant);
  for (const Finding& finding : result.diff.reference.findings) {
    suite.add(finding, schedule, "the reference");
  }
  for (const Finding& finding : result.diff.checked.findings) {
    suite.add(finding, schedule, result.subject->backend());
  }
  suite.add(result.diff.backend, schedule);
  if (const std::string doubt = doubt_about(result.diff); style.strict) {
    suite.require_pass(result.diff.verdict(),
                       doubt.empty() ? conclusion(result.diff, result.subject->backend()) : doubt);
  }
  return suite.text();
}

}  // namespace gradrig::report
