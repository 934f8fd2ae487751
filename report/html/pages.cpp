// Each command's page.
#include <algorithm>
#include <cmath>

#include "properties/search/coverage.hpp"
#include "report/commands/check.hpp"
#include "report/html/charts.hpp"
#include "report/html/page.hpp"
#include "report/html/parts.hpp"
#include "report/profile.hpp"
#include "report/scope.hpp"
#include "report/sections.hpp"

namespace gradrig::report {
namespace {

Page page_for(std::string command, const api::Job& job, const RunSummary& run,
              const Markup& outcome) {
  const Subject& subject = *job.subject;
  Facts facts = scenario_facts(job.scenario);
  facts.insert(facts.begin(), {{"back end", describe(subject, run)}, {"gradients", job.source}});
  facts.emplace_back("note", run.fault ? "" : idle_note(run));
  return {std::move(command), subject.name(), Markup("<p>{}</p>{}", outcome, fact_list(facts)), {}};
}

Markup fault_card(const RunSummary& run, Schedule schedule) {
  if (!run.fault) {
    return {};
  }
  const Failure failure{run.iterations.back().iteration, as_violation(*run.fault)};
  return card("The run failed", fact_list(failure_facts(failure, schedule)), true);
}

Markup failure_card(const Finding& finding, Schedule schedule, std::string_view side) {
  if (!finding.failure) {
    return {};
  }
  return card(fmt::format("{} fails on {}", finding.property->name, side),
              fact_list(failure_facts(*finding.failure, schedule, finding.property->hint)), true);
}

/// The failure that came first. Null if there is none.
const Finding* first_failure(const Examination& examination) {
  const auto first = std::ranges::min_element(examination.findings, {}, [](const Finding& finding) {
    return finding.failure ? finding.failure->iteration : kMaxIterations;
  });
  return examination.failed() ? &*first : nullptr;
}

std::string culprit_of(const Finding* finding) {
  return finding != nullptr && finding->failure ? finding->failure->violation.parameter : "";
}

Markup error_drawing(const Diff& result) {
  Series worst{"the largest error in the step, as a share of its bound"};
  for (const Tally& tally : result.steps) {
    worst.points.emplace_back(worst.points.size(), tally.worst);
  }
  if (const std::optional<Failure>& failure = result.backend.failure) {
    const std::optional<Miss>& miss = failure->violation.miss;
    worst.points.emplace_back(
        failure->iteration,
        miss ? std::abs(miss->actual - miss->expected) / miss->bound : HUGE_VAL);
  }
  const LineChart chart{"Error against its bound",
                        "iteration",
                        {worst},
                        result.backend.failure ? Scale::logarithmic : Scale::from_zero,
                        1.0};
  return Markup(
      R"(<p class="soft">Before each step the reference restarts from the GPU code's state.</p>{})",
      draw(chart));
}

Series curve(std::string name, const Training& training, double Epoch::* figure,
             double factor = 1) {
  Series series{std::move(name)};
  for (const Epoch& epoch : training.epochs) {
    series.points.emplace_back(series.points.size() + 1, factor * (epoch.*figure));
  }
  return series;
}

Markup counterexample_card(const api::CheckResult& result, const Style& style,
                           const PropertyReport& row, const Counterexample& found) {
  const Scenario& scenario = found.smallest.scenario;
  Facts facts = scenario_facts(scenario);
  facts.insert(facts.begin(),
               {{"hook", found.smallest.full_hook()}, {"gradients", describe_gradients(scenario)}});
  facts.emplace_back("replay", replay_command(result, row.property, style));
  Facts of_failure = failure_facts(found.failure, scenario.schedule);
  of_failure.emplace_back("hint", hint_of(*row.property, found));
  of_failure.emplace_back("if meant, give", found.flag);
  of_failure.emplace_back("same cause as",
                          found.same_cause_as == nullptr ? "" : found.same_cause_as->name);
  const auto kept = result.residuals.find(row.property);
  const ResidualHistory residuals =
      kept == result.residuals.end() ? ResidualHistory() : kept->second;
  return card(
      fmt::format("{} fails", row.property->name),
      Markup("{}{}{}{}", fact_list(of_failure), titled("The smallest case found", fact_list(facts)),
             run_drawings(found.run, scenario.ranks, found.failure.violation.parameter),
             residual_drawing(residuals)),
      true);
}

Markup coverage_drawing(const CampaignReport& found) {
  std::vector<BarRow> rows;
  rows.reserve(found.met.size());
  for (const std::int64_t met : found.met) {
    rows.push_back({std::string(coverage_points()[rows.size()].name),
                    static_cast<double>(found.cases), static_cast<double>(met),
                    counted(met, "case")});
  }
  return draw_bars("Cases with each situation", "all cases", "those with the situation", rows,
                   Scale::from_zero);
}

Markup bug_card(const bugs::Bug& bug, const bugs::Reproduction& result) {
  const Finding* first = first_failure(result.faulty);
  Facts facts = scenario_facts(bug.scenario);
  facts.insert(facts.begin(), {{"hook", bug.faulty_hook()},
                               {"reported", bug.report},
                               {"back end", bug.plant ? "" : "cuda-emulated"}});
  Markup body("<p>{}.</p>{}", bug.summary, fact_list(facts));
  if (first != nullptr && first->failure) {
    body += titled(fmt::format("The fault: {} fails", first->property->name),
                   fact_list(failure_facts(*first->failure, bug.scenario.schedule)));
  }
  const Finding* in_pytorch = result.pytorch ? first_failure(*result.pytorch) : nullptr;
  if (in_pytorch != nullptr && in_pytorch->failure) {
    body += titled(fmt::format("PyTorch's hook, modelled by {}: {} fails", bug.pytorch_hook,
                               in_pytorch->property->name),
                   fact_list(failure_facts(*in_pytorch->failure, bug.scenario.schedule)));
  }
  Markup causes;
  for (const std::string& cause : bug.causes) {
    causes.add("<p>{}</p>", cause);
  }
  return card(
      bug.name,
      body.add("{}{}{}{}", run_drawings(result.faulty.run, bug.scenario.ranks, culprit_of(first)),
               residual_drawing(result.faulty.residuals), titled("The cause", causes),
               titled("The fix, on the same scenario",
                      Markup("<p>{} <code>--hook {}</code></p><p>{}</p>",
                             badge(result.fix_passes() ? Verdict::pass : Verdict::fail),
                             bug.fixed_hook(), bug.remedy))));
}

}  // namespace

std::string html(const api::RunResult& result, const Style& /*style*/) {
  const RunSummary& run = result.run;
  const ResidualHistory& residuals = result.residuals;
  Page page =
      page_for("run", result, run,
               run.fault ? badge(Verdict::fail) : Markup("One simulation, with no checks."));
  page.sections.add(
      "{}{}{}", fault_card(run, result.scenario.schedule),
      card("The job", run_drawings(run, result.scenario.ranks)),
      card("Compression", Markup("{}{}", bytes_drawing(run), residual_drawing(residuals))));
  return html_of(page);
}

std::string html(const api::DiffResult& result, const Style& /*style*/) {
  const Diff& diff = result.diff;
  const std::string backend = result.subject->backend();
  const Schedule schedule = result.scenario.schedule;
  const RunSummary& run = diff.checked.run;
  Page page = page_for(
      "diff", result, run,
      Markup("{} {}", badge(diff.verdict()), describe_comparison(diff.backend.tally, backend)));
  Markup rows;
  for (std::size_t i = 0; i < diff.checked.findings.size(); ++i) {
    const Finding& checked = diff.checked.findings[i];
    const Finding& reference = diff.reference.findings[i];
    rows.add(R"(<tr><td>{}</td><td>{}</td><td>{}</td><td class="soft">{}</td></tr>)",
             checked.property->name, badge(reference.verdict()), badge(checked.verdict()),
             checked.tally.warning.empty() ? checked.property->summary
                                           : "Warning: " + checked.warning());
    page.sections +=
        backend == "reference" ? Markup() : failure_card(reference, schedule, "the reference");
    page.sections += failure_card(checked, schedule, backend);
  }
  rows.add(R"(<tr><td>{}</td><td></td><td>{}</td><td class="soft">{}</td></tr>)",
           diff.backend.property->name, badge(diff.backend.verdict()),
           diff.backend.property->summary);
  const Finding* first = diff.checked.failed() ? first_failure(diff.checked) : &diff.backend;
  page.sections.add("{}{}{}{}{}", failure_card(diff.backend, schedule, backend),
                    card("The job", run_drawings(run, result.scenario.ranks, culprit_of(first))),
                    card(fmt::format("The reference against {}", backend), error_drawing(diff)),
                    card("Compression", Markup("{}{}", bytes_drawing(run),
                                               residual_drawing(diff.figures.history))),
                    card("Properties", table_of({"property", "reference", backend, ""}, rows)));
  return html_of(page);
}

std::string html(const api::TrainComparison& all, const Style& /*style*/) {
  const api::TrainResult& first = all.trainings.front();
  LineChart chart{.label = "Held-out accuracy after each epoch, in percent",
                  .x_title = "bytes that each rank has sent",
                  .series = {},
                  .scale = Scale::fitted,
                  .logarithmic_x = true};
  const auto add = [&](const std::string& name, const Training& training) {
    Series& series = chart.series.emplace_back(Series{name});
    for (const Epoch& epoch : training.epochs) {
      series.points.emplace_back(epoch.bytes_sent, 100 * epoch.accuracy);
    }
  };
  add("plain all-reduce", first.plain);
  Markup failures;
  for (const api::TrainResult& result : all.trainings) {
    add(result.subject->name(), result.hooked);
    failures += fault_card(result.hooked.run, result.scenario.schedule);
  }
  Markup rows;
  for (const std::vector<std::string>& row : comparison_rows(all)) {
    Markup cells;
    for (const std::string& cell : row) {
      cells.add("<td>{}</td>", cell);
    }
    rows.add("<tr>{}</tr>", cells);
  }
  Facts facts = scenario_facts(first.scenario);
  facts.emplace_back("gradients", first.source);
  return html_of(
      {"train", counted(std::ssize(all.trainings), "hook"), fact_list(facts),
       Markup(
           "{}{}", failures,
           card("Accuracy against bytes sent",
                Markup("{}{}",
                       table_of({"hook", "accuracy", "points", "loss", "sent", "times less"}, rows),
                       titled(chart.label, draw(chart)))))});
}

std::string html(const api::TrainResult& result, const Style& /*style*/) {
  const Training& hooked = result.hooked;
  const Training& plain = result.plain;
  const ResidualHistory& residuals = result.residuals;
  const RunSummary& run = hooked.run;
  Page page = page_for(
      "train", result, run,
      run.fault ? badge(Verdict::fail)
                : Markup("{:.1f}% of the held-out rows are right, against {:.1f}% with plain "
                         "all-reduce.{}",
                         100 * hooked.epochs.back().accuracy, 100 * plain.epochs.back().accuracy,
                         hooked.skipped_steps > 0
                             ? " " + counted(hooked.skipped_steps, "step") + " overflowed."
                             : ""));
  const LineChart loss{
      "Loss",
      "epoch",
      {curve("with the hook", hooked, &Epoch::loss), curve("plain", plain, &Epoch::loss),
       curve("with the hook, held out", hooked, &Epoch::held_out_loss),
       curve("plain, held out", plain, &Epoch::held_out_loss)},
      Scale::logarithmic};
  const LineChart accuracy{"Held-out accuracy, in percent",
                           "epoch",
                           {curve("with the hook", hooked, &Epoch::accuracy, 100),
                            curve("plain", plain, &Epoch::accuracy, 100)},
                           Scale::fitted};
  page.sections.add(
      "{}{}{}{}", fault_card(run, result.scenario.schedule),
      card("Training",
           Markup("{}{}", titled(loss.label, draw(loss)), titled(accuracy.label, draw(accuracy)))),
      card("Compression", Markup("{}{}", bytes_drawing(run), residual_drawing(residuals))),
      card("The job", run_drawings(run, result.scenario.ranks)));
  return html_of(page);
}

std::string html(const api::CheckResult& result, const Style& style) {
  const CampaignReport& found = result.found;
  Page page{"check",
            result.subject->name(),
            Markup("<p>{} {}</p>{}", badge(found.verdict()), conclusion_of(found),
                   fact_list({{"search", extent_of(result)}, {"note", caveat_of(found)}})),
            {}};
  Markup rows;
  for (const PropertyReport& row : found.properties) {
    rows.add(
        R"(<tr><td title="{}">{}</td><td>{}</td><td>{}</td><td>{}</td><td class="soft">{}</td></tr>)",
        row.property->summary, row.property->name, badge(row.verdict()), with_commas(row.cases),
        row.tally.worst > 0 && !row.counterexample ? fmt::format("{:.2f}", row.tally.worst) : "",
        remark_on(row));
  }
  for (const PropertyReport* row : found.failures()) {
    page.sections += row->counterexample
                         ? counterexample_card(result, style, *row, *row->counterexample)
                         : Markup();
  }
  for (const auto& [heading, facts] : scope_sections(found)) {
    page.sections += card(heading, fact_list(facts));
  }
  if (found.profile) {
    page.sections += card("Profile", Markup("{}{}", fact_list(profile_facts(*found.profile)),
                                            profile_drawings(*found.profile)));
  }
  page.sections.add(
      "{}{}",
      card("Properties",
           table_of({"property", "verdict", "cases", "worst error over bound", ""}, rows)),
      card("Coverage", coverage_drawing(found)));
  return html_of(page);
}

std::string html(const api::ReproResult& result, const Style& /*style*/) {
  const auto& [chosen, results] = result;
  Page page{"repro", chosen.size() == 1 ? chosen.front().name : "the catalogue", {}, {}};
  const std::int64_t held = result.confirmed();
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    page.sections += bug_card(chosen[i], results[i]);
  }
  page.summary.add("<p>{} {} of {} reproduced, with a fix that passes</p>",
                   badge(held == std::ssize(chosen) ? Verdict::pass : Verdict::fail), held,
                   counted(std::ssize(chosen), "bug"));
  return html_of(page);
}

}  // namespace gradrig::report
