#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/arguments.hpp"
#include "cli/json.hpp"
#include "cli/junit.hpp"
#include "cli/report/pages.hpp"
#include "cli/sections.hpp"
#include "cli/terminal.hpp"
#include "properties/bugs/catalogue.hpp"
#include "sim/base/text.hpp"

namespace gradrig::cli {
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

/// The failures in the order in which they happened, or else what passed.
void print_outcome(std::string_view title, std::string_view hook, const Examination& examination,
                   Schedule schedule) {
  print_heading(fmt::format("{}: --hook {}", title, hook));
  std::multimap<int, std::pair<std::string_view, const Violation*>> failures;
  for (const Finding& finding : examination.findings) {
    if (finding.failure) {
      failures.insert(
          {finding.failure->iteration, {finding.property->name, &finding.failure->violation}});
    }
  }
  for (const auto& [iteration, failure] : failures) {
    print_line("  " + paint(fmt::format("{} fails", failure.first), Tone::bad));
    print_violation(*failure.second, iteration, schedule);
  }
  if (failures.empty()) {
    print_paragraph(fmt::format("  {}  ", painted(Verdict::pass)),
                    fmt::format("{}", fmt::join(with_verdict(examination, Verdict::pass), ", ")));
  }
}

void print_story(const Bug& bug, const Reproduction& result) {
  const Schedule schedule = bug.scenario.schedule;
  print_paragraph(paint(bug.name, Tone::strong) + ": ", bug.summary);
  Table table;
  if (!bug.report.empty()) {
    table.add({"reported", bug.report});
  }
  if (!bug.plant) {
    table.add({"back end", "cuda-emulated"});
  }
  add_scenario(table, bug.scenario);
  table.print();
  print_layouts(result.faulty.run);

  print_outcome("The fault", bug.faulty_hook(), result.faulty, schedule);
  if (result.pytorch) {
    print_outcome("PyTorch's hook, modelled", bug.pytorch_hook, *result.pytorch, schedule);
  }
  print_heading(bug.causes.size() == 1 ? "The cause" : "The causes");
  for (std::size_t i = 0; i < bug.causes.size(); ++i) {
    print_paragraph(bug.causes.size() == 1 ? "  " : fmt::format("  {}. ", i + 1), bug.causes[i]);
  }
  print_outcome("The fix, on the same scenario", bug.fixed_hook(), result.fixed, schedule);
  print_paragraph("  ", bug.remedy);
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

ExitStatus repro_command(const Arguments& arguments) {
  if (arguments.all != arguments.bug.empty()) {
    throw InputError("repro needs either a bug's name or --all; `gradrig list` shows the bugs");
  }
  const std::span<const Bug> chosen =
      arguments.all
          ? std::span(bugs::catalogue())
          : std::span(
                &find_named("bug", arguments.bug.substr(arguments.bug.starts_with("bug-") ? 4 : 0),
                            bugs::catalogue()),
                1);

  bool all_held = true;
  Junit junit(arguments.junit, "repro");
  Report report(arguments.report);
  std::vector<Reproduction> results;
  Json list = Json::array();
  Table table({"bug", "reproduced", "fix passes", "caught by"});
  for (const Bug& bug : chosen) {
    const Reproduction& result = results.emplace_back(reproduce(bug));
    all_held = all_held && result.reproduced() && result.fix_passes();
    list.push_back(bug_json(bug, result));
    junit.add(bug.name + " reproduces", result.reproduced() ? Verdict::pass : Verdict::fail,
              "no property fails on the faulty hook");
    junit.add(bug.name + " is fixed", result.fix_passes() ? Verdict::pass : Verdict::fail,
              "a property fails on the fixed hook");
    table.add({bug.name, yes_or_no(result.reproduced()), yes_or_no(result.fix_passes()),
               fmt::format("{}", fmt::join(with_verdict(result.faulty, Verdict::fail), ", "))});
    if (!arguments.json && !arguments.all) {
      print_story(bug, result);
      print_line();
    }
  }
  if (arguments.json) {
    print_json({{"bugs", list}});
  } else {
    table.print();
  }
  junit.write();
  if (report) {
    report.write(repro_page(chosen, results));
  }
  return all_held ? kAllHeld : kFailed;
}

}  // namespace gradrig::cli
