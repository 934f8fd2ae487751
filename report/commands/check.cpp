#include "report/commands/check.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "properties/search/coverage.hpp"
#include "properties/verdict.hpp"
#include "report/json.hpp"
#include "report/junit.hpp"
#include "report/profile.hpp"
#include "report/scope.hpp"
#include "report/sections.hpp"
#include "report/text_writer.hpp"
#include "sim/base/text.hpp"

namespace gradrig::report {
namespace {

std::string shell_word(std::string_view text) {
  const auto plain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view("+-./_:").find(letter) != std::string_view::npos;
  };
  return std::ranges::all_of(text, plain)
             ? std::string(text)
             : fmt::format("'{}'", fmt::join(split(text, '\''), R"('\'')"));
}

/// A path that starts with a dash would be taken for a flag.
std::string shell_path(const std::string& path) {
  return shell_word(path.starts_with('-') ? "./" + path : path);
}

void print_coverage(TextWriter& out, const CampaignReport& found) {
  constexpr std::size_t kColumns = 4;
  out.heading("Coverage: the number of cases with each situation");
  const std::size_t rows = (found.met.size() + kColumns - 1) / kColumns;
  const std::size_t width = with_commas(found.cases).size();
  Table table;
  for (std::size_t row = 0; row < rows; ++row) {
    std::vector<std::string> cells;
    for (std::size_t i = row; i < found.met.size(); i += rows) {
      cells.push_back(
          fmt::format("{:>{}} {}", with_commas(found.met[i]), width, coverage_points()[i].name));
    }
    cells.emplace_back();  // Add an empty cell, since the last one would wrap and lose its padding.
    table.add(std::move(cells));
  }
  out.table(table);
}

/// A property that did not apply is shown only if the user named or claimed it.
void print_properties(TextWriter& out, const api::CheckResult& result, bool verbose) {
  out.heading("Properties");
  Table table({"property", "verdict", ">cases checked", ""});
  for (const PropertyReport& row : result.found.properties) {
    if (verbose || !result.options.only.empty() || row.verdict() != Verdict::not_applicable ||
        row.warned_cases > 0 || std::ranges::count(result.found.unchecked(), row.property) > 0) {
      table.add({std::string(row.property->name), painted(row.verdict()), with_commas(row.cases),
                 remark_on(row)});
    }
  }
  out.table(table);
}

void print_failures(TextWriter& out, const api::CheckResult& result, const Style& style) {
  const std::vector<const PropertyReport*> failures = result.found.failures();
  for (const PropertyReport* row : failures) {
    if (!row->counterexample || (row->counterexample->same_cause_as != nullptr && !style.verbose)) {
      continue;
    }
    print_counterexample(out, *row->property, *row->counterexample);
    if (result.files.contains(row->property)) {
      out.line("  replay     " + printable(replay_command(result, row->property, style)));
    }
    if (const std::string& flag = row->counterexample->flag; !flag.empty()) {
      out.line("  if meant   give " + flag);
    }
    for (const PropertyReport* other : failures) {
      if (const auto& found = other->counterexample;
          found && found->same_cause_as == row->property) {
        out.paragraph("  also       ", fmt::format("{}: {}", other->property->name,
                                                   printable(found->failure.violation.what())));
      }
    }
  }
}

Json counterexample_json(const Counterexample& found) {
  const Scenario& scenario = found.smallest.scenario;
  return {{"hook", found.smallest.full_hook()},
          {"ranks", scenario.ranks},
          {"parameters", scenario.model.parameters.size()},
          {"elements", scenario.model.size()},
          {"iterations", scenario.iterations},
          {"cases_needed", found.cases_needed},
          {"shrinks", found.shrinks},
          {"needs", found.needs}};
}

Json property_json(const api::CheckResult& result, const PropertyReport& row) {
  const CampaignReport& found = result.found;
  Json entry{{"name", row.property->name},
             {"verdict", name_of(found.verdict() == Verdict::unsupported ? Verdict::unsupported
                                                                         : row.verdict())},
             {"cases", row.cases},
             {"inconclusive", row.inconclusive_cases}};
  if (row.warned_cases > 0) {
    entry["warning"] = row.tally.warning;
  }
  if (row.canaries.sensitivity) {
    entry["sensitivity"] = *row.canaries.sensitivity;
  }
  if (row.tally.resolution > 0) {
    entry["detectable_bias"] = row.tally.resolution;
  }
  if (const std::optional<Counterexample>& example = row.counterexample) {
    entry["failure"] =
        failure_json(*row.property, example->failure, example->smallest.scenario.schedule);
    entry["failure"]["hint"] = hint_of(*row.property, *example);
    if (!example->flag.empty()) {
      entry["failure"]["if_meant"] = example->flag;
    }
    if (example->same_cause_as != nullptr) {
      entry["same_cause_as"] = example->same_cause_as->name;
    }
    entry["counterexample"] = counterexample_json(*example);
  }
  if (const auto file = result.files.find(row.property); file != result.files.end()) {
    entry["replay"] = file->second;
  }
  return entry;
}

}  // namespace

std::string replay_command(const api::CheckResult& result, const Property* property,
                           const Style& style) {
  const auto file = result.files.find(property);
  if (file == result.files.end()) {
    return "";
  }
  if (style.program.empty()) {
    return fmt::format("gradrig::replay(\"{}\", target)", file->second);
  }
  std::string command = fmt::format("{} replay {}", style.program, shell_path(file->second));
  for (const auto& [flag, path] : style.replay_flags) {
    command += fmt::format(" {} {}", flag, shell_path(path));
  }
  return command;
}

std::string remark_on(const PropertyReport& row) {
  if (row.counterexample && !row.property->takes_generated_cases) {
    return "";
  }
  if (row.counterexample) {
    return fmt::format("found in case {}, then shrunk {}",
                       with_commas(row.counterexample->cases_needed),
                       counted(row.counterexample->shrinks, "time"));
  }
  std::vector<std::string> parts;
  if (row.canaries.sensitivity) {
    parts.push_back("would have noticed " + percent(*row.canaries.sensitivity));
  }
  if (row.tally.resolution > 0) {
    parts.push_back(
        fmt::format("would have seen a bias of {:.2g} of a typical element", row.tally.resolution));
  }
  if (row.tally.weak > 0) {
    parts.push_back(fmt::format("{} of {} compared weakly", with_commas(row.tally.weak),
                                counted(row.tally.checked, "result")));
  }
  if (row.inconclusive_cases > 0) {
    parts.push_back(counted(row.inconclusive_cases, "case") + " partly inconclusive");
  }
  if (row.warned_cases > 0) {
    parts.push_back(fmt::format("warning in {}: {}", counted(row.warned_cases, "case"),
                                printable(row.tally.warning)));
  }
  return fmt::format("{}", fmt::join(parts, "; "));
}

std::string caveat_of(const CampaignReport& found) {
  std::vector<std::string> parts;
  if (!found.saw_compression() && found.iterations > 0) {
    parts.push_back(
        fmt::format("nothing was compressed in any case: {}", fmt::join(found.idle_reasons, "; ")));
  }
  for (const Doubt& doubt : judge(found).doubts) {
    parts.push_back(doubt.text);
  }
  return fmt::format("{}", fmt::join(parts, "; "));
}

std::string extent_of(const api::CheckResult& result) {
  const CampaignReport& found = result.found;
  const Subject& subject = *result.subject;
  const std::optional<std::string>& shard = result.options.shard;
  return fmt::format(
      "{} on {}, seed {}{}; the hook compressed in {} of them ({} of {}){}",
      counted(found.cases, "case"), place_of(subject), result.options.scenario.seed,
      shard ? ", shard " + *shard : "", with_commas(found.compressed),
      with_commas(found.compressed_iterations), counted(found.iterations, "iteration"),
      found.refused > 0
          ? fmt::format("; {} more could not run, and were replaced", with_commas(found.refused))
          : "");
}

std::string conclusion_of(const CampaignReport& found) {
  std::vector<std::string_view> failed;
  for (const PropertyReport* row : found.failures()) {
    failed.push_back(row->property->name);
  }
  if (!failed.empty()) {
    return fmt::format("{}", fmt::join(failed, ", "));
  }
  const std::optional<double> sensitivity = found.sensitivity();
  return "no property failed in " + counted(found.cases, "case") +
         (sensitivity ? "; it would have noticed an error of " + percent(*sensitivity) : "");
}

std::string text(const api::CheckResult& result, const Style& style) {
  const CampaignReport& found = result.found;
  TextWriter out(style.colours);
  out.line(paint(printable(result.subject->name()), Tone::strong));
  out.paragraph(painted(found.verdict()) + ": ", conclusion_of(found));
  if (const std::string note = caveat_of(found); !note.empty()) {
    out.paragraph(paint("note: ", Tone::doubtful), note);
  }
  out.paragraph("  ", extent_of(result));
  if (const std::vector<std::string> words = words_of(found.apparent); !words.empty()) {
    out.paragraph("  ",
                  fmt::format("nobody declared {}, but plain cases show it, so it was held to that",
                              fmt::join(words, ", ")));
  }
  for (const std::string& note : found.notes) {
    out.paragraph("  ", printable(note));
  }
  for (const std::string& refusal : found.refusals) {
    out.paragraph("  refused: ", printable(refusal));
  }
  for (const auto& [heading, facts] : scope_sections(found)) {
    out.heading(heading);
    Table table;
    for (const auto& [name, value] : facts) {
      table.add({printable(name), printable(value)});
    }
    out.table(table);
  }
  if (found.profile) {
    out.heading("Profile, on one fixed case");
    Table table;
    for (const auto& [name, value] : profile_facts(*found.profile)) {
      table.add({name == "warning" ? paint(name, Tone::doubtful) : name, value});
    }
    out.table(table);
  }
  print_properties(out, result, style.verbose);
  if (style.verbose) {
    print_coverage(out, found);
  }
  print_failures(out, result, style);
  if (style.timing) {
    out.heading(fmt::format("time: {:.2f} s", result.seconds));
  }
  return out.text();
}

std::string json(const api::CheckResult& result, const Style& style) {
  const CampaignReport& found = result.found;
  const Subject& subject = *result.subject;
  Json object{{"verdict", name_of(found.verdict())},
              {"hook", subject.name()},
              {"backend", subject.backend()},
              {"seed", result.options.scenario.seed},
              {"cases", found.cases},
              {"compressed", found.compressed},
              {"iterations", found.iterations},
              {"compressed_iterations", found.compressed_iterations},
              {"inconclusive", found.inconclusive},
              {"refused", found.refused},
              {"interrupted", found.interrupted}};
  if (const std::string device = subject.capabilities().device; !device.empty()) {
    object["device"] = device;
  }
  for (std::size_t i = 0; i < found.met.size(); ++i) {
    object["events"][std::string(coverage_points()[i].name)] = found.met[i];
  }
  for (const PropertyReport& row : found.properties) {
    object["properties"].push_back(property_json(result, row));
  }
  if (const std::optional<double> sensitivity = found.sensitivity()) {
    object["sensitivity"] = *sensitivity;
  }
  for (const auto& [name, regions] : scope_of(found)) {
    object["scope"][name] = regions;
  }
  if (found.profile) {
    object["profile"] = profile_json(*found.profile);
    object["profile"]["appears"] = words_of(found.apparent);
  }
  if (const std::string note = found.refusal + caveat_of(found); !note.empty()) {
    object["note"] = note;
  }
  if (!found.notes.empty()) {
    object["remarks"] = found.notes;
  }
  if (!found.refusals.empty()) {
    object["refusals"] = found.refusals;
  }
  if (!found.limits.empty()) {
    object["not_for"] = found.limits;
  }
  if (!found.unreached.lines.empty()) {
    object["never_ran"] = found.unreached.lines;
  }
  if (style.timing) {
    object["seconds"] = result.seconds;
  }
  return json_text(object);
}

std::string junit(const api::CheckResult& result, const Style& style) {
  const CampaignReport& found = result.found;
  Junit suite("check " + result.subject->name(), result.subject->backend(), style.variant);
  const std::string caveat = caveat_of(found);
  if (found.interrupted) {
    suite.add("the search ends", Verdict::fail, caveat);
  } else if (style.strict) {
    suite.require_pass(found.verdict(), caveat.empty() ? "no property applied" : caveat);
  } else if (found.verdict() == Verdict::inconclusive) {
    suite.add("the search judges values", Verdict::inconclusive, caveat);
  }
  for (const PropertyReport& row : found.properties) {
    if (const std::optional<Counterexample>& example = row.counterexample) {
      suite.add(row.property->name, example->failure, example->smallest.scenario.schedule,
                replay_command(result, row.property, style));
    } else {
      suite.add(row.property->name, row.verdict());
    }
  }
  return suite.text();
}

}  // namespace gradrig::report
