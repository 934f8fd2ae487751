#include <dlfcn.h>

#include <gradrig/check.hpp>
#include <mutex>

#include "report/report.hpp"
#include "sim/subject/installation.hpp"
#include "sim/subject/user_subject.hpp"

namespace gradrig {
namespace {

/// The modules and the data sets are found from this library, and not from the user's program.
void find_installation() {
  static std::once_flag once;
  std::call_once(once, [] {
    Dl_info library{};
    dladdr(&once, &library);
    installation_root() =
        std::filesystem::canonical(library.dli_fname).parent_path().parent_path().parent_path();
  });
}

struct NoteCollector final : api::Observer {
  void note(const std::string& line) override { notes.push_back(line); }

  std::vector<std::string> notes;
};

Target untrusted(Target target) {
  if (target.subject) {
    target.subject = std::make_shared<UserSubject>(target.subject);
  }
  return target;
}

}  // namespace

Report check(const Target& target, const CheckOptions& options) {
  find_installation();
  NoteCollector observer;
  const api::CheckResult result = api::check(untrusted(target), options, observer);
  if (result.found.verdict() == Verdict::unsupported) {
    throw UnsupportedError(result.found.refusal);
  }
  // The program cannot load what lives only in the caller.
  report::Style style{.program = target.subject || !target.properties.empty() ? "" : "gradrig"};
  style.add_replay_flags("--plugin", target.plugins);
  Report report{result.found.verdict(),
                {},
                report::text(result, style),
                report::json(result, style),
                std::move(observer.notes)};
  for (const PropertyReport& row : result.found.properties) {
    const auto file = result.files.find(row.property);
    report.properties[row.property->name] = {
        row.verdict(), row.counterexample ? row.counterexample->failure.violation.what() : "",
        file == result.files.end() ? "" : file->second};
  }
  return report;
}

Report replay(const std::filesystem::path& file, const Target& target) {
  find_installation();
  const api::ReplayResult result = api::replay(load_counterexample(file), untrusted(target));
  Report report{result.verdict(), {}, report::text(result, {}), report::json(result, {})};
  for (const Finding& finding : result.examination.findings) {
    report.properties[finding.property->name] = {
        finding.verdict(), finding.failure ? finding.failure->violation.what() : ""};
  }
  return report;
}

}  // namespace gradrig
