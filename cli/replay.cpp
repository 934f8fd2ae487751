#include <fmt/format.h>

#include "cli/arguments.hpp"
#include "cli/backends.hpp"
#include "cli/embedding.hpp"
#include "cli/json.hpp"
#include "cli/junit.hpp"
#include "cli/sections.hpp"
#include "cli/setup.hpp"
#include "datasets/formats/counterexample.hpp"
#include "properties/examine.hpp"
#include "sim/subject/memory_limit.hpp"

namespace gradrig::cli {
namespace {

/// As it was saved, but for what the user replaces.
Subject subject_of(const SavedFailure& saved, Arguments arguments) {
  arguments.hook = arguments.hook.value_or(saved.hook);
  if (const bool in_python = saved.backend == kPythonBackend;
      in_python != (arguments.python_host != nullptr)) {
    throw InputError(fmt::format("this counterexample is of a {} hook; use `{}gradrig replay`",
                                 in_python ? "Python" : "C++", in_python ? "python -m " : ""));
  }
  arguments.expect = saved.expect;
  if (!arguments.backend) {
    arguments.backend = saved.backend;
    arguments.transport = arguments.transport.value_or(saved.transport);
  }
  return subject_from(arguments);
}

/// Were only the saved property judged, a hook that now crashes before it would seem mended. But on
/// gloo each further run takes processes of its own.
Selection to_judge(const Property& saved, bool on_gloo) {
  Selection judged = all_properties();
  std::erase_if(judged, [&](const Property* other) {
    return on_gloo && other->runs_again && other != &saved;
  });
  return judged;
}

/// Real processes round in another order, and word their faults differently.
bool comes_back(const SavedFailure& saved, const Finding& finding, bool on_gloo) {
  return finding.failure && (on_gloo || (finding.failure->iteration == saved.iteration &&
                                         finding.failure->violation.what() == saved.message));
}

/// Why a pass may show no fix. Empty if it does.
std::string doubt_about(const Examination& examination, const Finding& finding) {
  std::string note = examination.run.fault ? "" : idle_note(examination.run);
  if (note.empty() && !examination.failed() && finding.verdict() != Verdict::pass) {
    note = fmt::format("{} is now {}, so this shows no fix", finding.property->name,
                       name_of(finding.verdict()));
  }
  return note;
}

std::string conclusion_of(const SavedFailure& saved, bool same, bool on_gloo) {
  if (same) {
    return on_gloo ? "the same property fails on real gloo" : "this is the failure that was saved";
  }
  return fmt::format("the saved failure does not come back. It was of {}, in iteration {}: {}",
                     saved.property, saved.iteration, printable(saved.message));
}

}  // namespace

ExitStatus replay_command(const Arguments& arguments) {
  const SavedFailure saved = load_counterexample(arguments.file);
  const Scenario& scenario = saved.scenario;
  const Property& property = property_named(saved.property);
  const Subject subject = subject_of(saved, arguments);
  require_memory(3 * estimated_bytes(scenario, subject.hook_spec, Detail::everything));
  Junit junit(arguments.junit, "replay " + subject.hook_spec.text(),
              junit_variant(subject.backend.name,
                            std::filesystem::path(arguments.file).filename().string()));

  const Examination examination = examine(scenario, subject,
                                          {.threads = arguments.threads,
                                           .properties = to_judge(property, arguments.on_gloo),
                                           .reference = &open_backend("reference")});
  const Finding& finding = examination[property.name];
  const bool same = comes_back(saved, finding, arguments.on_gloo);
  const Verdict verdict = examination.failed() ? Verdict::fail : Verdict::pass;
  const std::string note = doubt_about(examination, finding);

  if (arguments.json) {
    Json object{{"verdict", name_of(verdict)},
                {"hook", subject.hook_spec.text()},
                {"backend", subject.backend.name},
                {"property", property.name},
                {"same_failure", same},
                {"properties", findings_json(examination, scenario.schedule)}};
    if (!note.empty()) {
      object["note"] = note;
    }
    print_json(object);
  } else {
    print_line(fmt::format("{} on {}", paint(printable(subject.hook_spec.text()), Tone::strong),
                           subject.backend.name));
    if (finding.failure) {
      print_counterexample(property, *finding.failure, subject.hook_spec.text(), scenario,
                           examination.run);
    }
    for (const Finding& other : examination.findings) {
      if (&other != &finding) {
        print_failure(other, scenario.schedule);
      }
    }
    print_line();
    print_paragraph(painted(verdict) + ": ", conclusion_of(saved, same, arguments.on_gloo));
    if (!note.empty()) {
      print_paragraph(paint("note: ", Tone::doubtful), note);
    }
  }
  for (const Finding& each : examination.findings) {
    junit.add(each, scenario.schedule);
  }
  junit.write();
  return verdict == Verdict::fail ? kFailed : kAllHeld;
}

}  // namespace gradrig::cli
