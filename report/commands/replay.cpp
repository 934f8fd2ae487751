#include <fmt/format.h>

#include "report/json.hpp"
#include "report/junit.hpp"
#include "report/report.hpp"
#include "report/sections.hpp"

namespace gradrig::report {
namespace {

/// Says why the replay does not prove a fix. Empty if there is no such doubt.
std::string doubt_about(const Examination& examination, const Finding& finding) {
  std::string note = examination.run.fault ? "" : idle_note(examination.run);
  if (note.empty() && !examination.failed() && finding.verdict() != Verdict::pass) {
    note = fmt::format("{} is now {}, so this shows no fix", finding.property->name,
                       name_of(finding.verdict()));
  }
  return note;
}

std::string outcome_of(const api::ReplayResult& result) {
  if (result.same_failure) {
    return result.subject->capabilities().simulated
               ? "this is the failure that was saved"
               : "real gloo shows the same failure, so the simulation did not cause it. The same "
                 "check has judged both runs, so this is no second opinion on the check";
  }
  const SavedFailure& saved = result.saved;
  return fmt::format("the saved failure does not come back. It was of {}, in iteration {}: {}",
                     saved.property, saved.iteration, printable(saved.message));
}

}  // namespace

std::string text(const api::ReplayResult& result, const Style& style) {
  const Scenario& scenario = result.saved.scenario;
  const Finding& finding = result.finding();
  TextWriter out(style.colours);
  out.line(fmt::format("{} on {}", paint(printable(result.subject->name()), Tone::strong),
                       place_of(*result.subject)));
  if (finding.failure) {
    print_counterexample(
        out, *finding.property,
        {{scenario, result.subject->name()}, result.examination.run, *finding.failure, 0});
  }
  for (const Finding& other : result.examination.findings) {
    if (&other != &finding) {
      print_failure(out, other, scenario.schedule);
    }
  }
  out.line();
  out.paragraph(painted(result.verdict()) + ": ", outcome_of(result));
  if (const std::string note = doubt_about(result.examination, finding); !note.empty()) {
    out.paragraph(paint("note: ", Tone::doubtful), note);
  }
  return out.text();
}

std::string json(const api::ReplayResult& result, const Style& /*style*/) {
  Json object{{"verdict", name_of(result.verdict())},
              {"hook", result.subject->name()},
              {"backend", result.subject->backend()},
              {"property", result.saved.property},
              {"same_failure", result.same_failure},
              {"properties", findings_json(result.examination, result.saved.scenario.schedule)}};
  if (const std::string note = doubt_about(result.examination, result.finding()); !note.empty()) {
    object["note"] = note;
  }
  return json_text(object);
}

std::string junit(const api::ReplayResult& result, const Style& style) {
  Junit suite("replay " + result.subject->name(), result.subject->backend(), style.variant);
  for (const Finding& finding : result.examination.findings) {
    suite.add(finding, result.saved.scenario.schedule);
  }
  if (style.strict) {
    suite.require_pass(result.verdict(), doubt_about(result.examination, result.finding()));
  }
  return suite.text();
}

}  // namespace gradrig::report
