#include <fmt/format.h>
#include <fmt/ranges.h>

#include "report/json.hpp"
#include "report/junit.hpp"
#include "report/report.hpp"
#include "report/sections.hpp"
#include "report/text_writer.hpp"
#include "sim/base/text.hpp"

namespace gradrig::report {
namespace {

using bugs::Bug;
using bugs::Reproduction;

std::vector<std::string> with_verdict(const Examination& examination, Verdict verdict) {
  std::vector<std::string> names;
  for (const Finding& finding : examination.findings) {
    if (finding.verdict() == verdict) {
      names.emplace_back(finding.property->name);
    }
  }
  return names;
}

/// Prints the failures in the order in which they happened, or else what passed.
void print_outcome(TextWriter& out, std::string_view title, std::string_view hook,
                   const Examination& examination, Schedule schedule) {
  out.heading(fmt::format("{}: --hook {}", title, hook));
  std::multimap<int, std::pair<std::string_view, const Violation*>> failures;
  for (const Finding& finding : examination.findings) {
    if (finding.failure) {
      failures.insert(
          {finding.failure->iteration, {finding.property->name, &finding.failure->violation}});
    }
  }
  for (const auto& [iteration, failure] : failures) {
    out.line("  " + paint(fmt::format("{} fails", failure.first), Tone::bad));
    print_violation(out, *failure.second, iteration, schedule);
  }
  if (failures.empty()) {
    out.paragraph(fmt::format("  {}  ", painted(Verdict::pass)),
                  fmt::format("{}", fmt::join(with_verdict(examination, Verdict::pass), ", ")));
  }
}

void print_story(TextWriter& out, const Bug& bug, const Reproduction& result) {
  const Schedule schedule = bug.scenario.schedule;
  out.paragraph(paint(bug.name, Tone::strong) + ": ", bug.summary);
  Table table;
  if (!bug.report.empty()) {
    table.add({"reported", bug.report});
  }
  if (!bug.plant) {
    table.add({"back end", "cuda-emulated"});
  }
  add_scenario(table, bug.scenario);
  out.table(table);
  print_layouts(out, result.faulty.run);

  print_outcome(out, "The fault", bug.faulty_hook(), result.faulty, schedule);
  if (result.pytorch) {
    print_outcome(out, "PyTorch's hook, modelled", bug.pytorch_hook, *result.pytorch, schedule);
  }
  out.heading(bug.causes.size() == 1 ? "The cause" : "The causes");
  for (std::size_t i = 0; i < bug.causes.size(); ++i) {
    out.paragraph(bug.causes.size() == 1 ? "  " : fmt::format("  {}. ", i + 1), bug.causes[i]);
  }
  print_outcome(out, "The fix, on the same scenario", bug.fixed_hook(), result.fixed, schedule);
  out.paragraph("  ", bug.remedy);
}

Json bug_json(const Bug& bug, const Reproduction& result) {
  return {{"name", bug.name},
          {"reproduced", result.reproduced()},
          {"caught_by", with_verdict(result.faulty, Verdict::fail)},
          {"fix_passes", result.fix_passes()},
          {"summary", bug.summary},
          {"causes", bug.causes},
          {"hook", bug.faulty_hook()},
          {"fixed_hook", bug.fixed_hook()},
          {"properties", findings_json(result.faulty, bug.scenario.schedule)}};
}

std::string yes_or_no(bool good) {
  return good ? paint("yes", Tone::good) : paint("no", Tone::bad);
}

}  // namespace

std::string text(const api::ReproResult& result, const Style& style) {
  TextWriter out(style.colours);
  if (result.bugs.size() == 1) {
    print_story(out, result.bugs.front(), result.reproductions.front());
    out.line();
  }
  Table table({"bug", "reproduced", "fix passes", "caught by"});
  for (std::size_t i = 0; i < result.bugs.size(); ++i) {
    const Reproduction& one = result.reproductions[i];
    table.add({result.bugs[i].name, yes_or_no(one.reproduced()), yes_or_no(one.fix_passes()),
               fmt::format("{}", fmt::join(with_verdict(one.faulty, Verdict::fail), ", "))});
  }
  out.table(table);
  return out.text();
}

std::string json(const api::ReproResult& result, const Style& /*style*/) {
  Json list = Json::array();
  for (std::size_t i = 0; i < result.bugs.size(); ++i) {
    list.push_back(bug_json(result.bugs[i], result.reproductions[i]));
  }
  return json_text({{"bugs", list}});
}

std::string junit(const api::ReproResult& result, const Style& /*style*/) {
  Junit suite("repro");
  for (std::size_t i = 0; i < result.bugs.size(); ++i) {
    const Reproduction& one = result.reproductions[i];
    suite.add(result.bugs[i].name + " reproduces", one.reproduced() ? Verdict::pass : Verdict::fail,
              "no property fails on the faulty hook");
    suite.add(result.bugs[i].name + " is fixed", one.fix_passes() ? Verdict::pass : Verdict::fail,
              "a property fails on the fixed hook");
  }
  return suite.text();
}

}  // namespace gradrig::report
