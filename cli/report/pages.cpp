#include "cli/report/pages.hpp"

#include <algorithm>
#include <cmath>

#include "cli/report/charts.hpp"
#include "cli/report/parts.hpp"
#include "cli/sections.hpp"
#include "properties/search/coverage.hpp"
#include "sim/subject/memory_limit.hpp"

namespace gradrig::cli {
namespace {

Page page_for(std::string command, const Occasion& occasion, const RunSummary& run,
              const Markup& outcome) {
  const Subject& subject = occasion.subject;
  Facts facts = scenario_facts(occasion.scenario);
  facts.insert(facts.begin(),
               {{"back end", describe(subject.backend, run)}, {"gradients", occasion.source}});
  facts.emplace_back("note", run.fault ? "" : idle_note(run));
  return {std::move(command),
          subject.hook_spec.text(),
          Markup("<p>{}</p>{}", outcome, fact_list(facts)),
          {}};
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

Markup counterexample_card(const CheckReport& report, const PropertyReport& row,
                           const Counterexample& found) {
  const Scenario& scenario = found.smallest.scenario;
  Facts facts = scenario_facts(scenario);
  facts.insert(facts.begin(),
               {{"hook", found.smallest.full_hook()}, {"gradients", describe_gradients(scenario)}});
  facts.emplace_back("replay", report.replay_command(row.property));
  ResidualHistory residuals;
  if (const Subject& subject = report.subject;
      !subject.backend.foreign && !report.found.interrupted) {
    const Subject again{subject.backend,
                        HookSpec(found.smallest.full_hook(), {&subject.hook_spec.compressor(), 1}),
                        subject.transport};
    residuals = examine(scenario, again,
                        {.properties = {row.property},
                         .reference = report.campaign.reference,
                         .keeps_residual_norms = true})
                    .residuals;
  }
  return card(fmt::format("{} fails", row.property->name),
              Markup("{}{}{}{}",
                     fact_list(failure_facts(found.failure, scenario.schedule, row.property->hint)),
                     titled("The smallest case found", fact_list(facts)),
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
  return draw_bars("Cases that met each circumstance", "all cases", "those that met it", rows,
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

Page run_page(const Occasion& occasion, const RunSummary& run, const ResidualHistory& residuals) {
  Page page =
      page_for("run", occasion, run,
               run.fault ? badge(Verdict::fail) : Markup("One simulation, with no checks."));
  page.sections.add(
      "{}{}{}", fault_card(run, occasion.scenario.schedule),
      card("The job", run_drawings(run, occasion.scenario.ranks)),
      card("Compression", Markup("{}{}", bytes_drawing(run), residual_drawing(residuals))));
  return page;
}

Page diff_page(const Occasion& occasion, const Diff& result) {
  const std::string& backend = occasion.subject.backend.name;
  const Schedule schedule = occasion.scenario.schedule;
  const RunSummary& run = result.checked.run;
  Page page = page_for(
      "diff", occasion, run,
      Markup("{} {}", badge(result.verdict()), describe_comparison(result.backend.tally, backend)));
  Markup rows;
  for (std::size_t i = 0; i < result.checked.findings.size(); ++i) {
    const Finding& checked = result.checked.findings[i];
    const Finding& reference = result.reference.findings[i];
    rows.add(R"(<tr><td>{}</td><td>{}</td><td>{}</td><td class="soft">{}</td></tr>)",
             checked.property->name, badge(reference.verdict()), badge(checked.verdict()),
             checked.property->summary);
    page.sections +=
        backend == "reference" ? Markup() : failure_card(reference, schedule, "the reference");
    page.sections += failure_card(checked, schedule, backend);
  }
  rows.add(R"(<tr><td>{}</td><td></td><td>{}</td><td class="soft">{}</td></tr>)",
           result.backend.property->name, badge(result.backend.verdict()),
           result.backend.property->summary);
  const Finding* first = result.checked.failed() ? first_failure(result.checked) : &result.backend;
  page.sections.add("{}{}{}{}{}", failure_card(result.backend, schedule, backend),
                    card("The job", run_drawings(run, occasion.scenario.ranks, culprit_of(first))),
                    card(fmt::format("The reference against {}", backend), error_drawing(result)),
                    card("Compression", Markup("{}{}", bytes_drawing(run),
                                               residual_drawing(result.figures.history))),
                    card("Properties", table_of({"property", "reference", backend, ""}, rows)));
  return page;
}

Page train_page(const Occasion& occasion, const Training& hooked, const Training& plain,
                const ResidualHistory& residuals) {
  const RunSummary& run = hooked.run;
  Page page = page_for(
      "train", occasion, run,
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
      "{}{}{}{}", fault_card(run, occasion.scenario.schedule),
      card("Training",
           Markup("{}{}", titled(loss.label, draw(loss)), titled(accuracy.label, draw(accuracy)))),
      card("Compression", Markup("{}{}", bytes_drawing(run), residual_drawing(residuals))),
      card("The job", run_drawings(run, occasion.scenario.ranks)));
  return page;
}

Page check_page(const CheckReport& report) {
  const CampaignReport& found = report.found;
  Page page{"check",
            report.subject.hook_spec.text(),
            Markup("<p>{} {}</p>{}", badge(found.verdict()), report.conclusion(),
                   fact_list({{"search", report.extent()}, {"note", report.caveat()}})),
            {}};
  Markup rows;
  for (const PropertyReport& row : found.properties) {
    rows.add(
        R"(<tr><td title="{}">{}</td><td>{}</td><td>{}</td><td>{}</td><td class="soft">{}</td></tr>)",
        row.property->summary, row.property->name, badge(row.verdict()), with_commas(row.cases),
        row.tally.worst > 0 && !row.counterexample ? fmt::format("{:.2f}", row.tally.worst) : "",
        remark_on(row));
    page.sections +=
        row.counterexample ? counterexample_card(report, row, *row.counterexample) : Markup();
  }
  page.sections.add(
      "{}{}",
      card("Properties",
           table_of({"property", "verdict", "cases", "worst error over bound", ""}, rows)),
      card("What the cases met", coverage_drawing(found)));
  return page;
}

Page repro_page(std::span<const bugs::Bug> chosen, std::span<const bugs::Reproduction> results) {
  Page page{"repro", chosen.size() == 1 ? chosen.front().name : "the catalogue", {}, {}};
  std::int64_t held = 0;
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    held += results[i].reproduced() && results[i].fix_passes() ? 1 : 0;
    page.sections += bug_card(chosen[i], results[i]);
  }
  page.summary.add("<p>{} {} of {} reproduced, with a fix that passes</p>",
                   badge(held == std::ssize(chosen) ? Verdict::pass : Verdict::fail), held,
                   counted(std::ssize(chosen), "bug"));
  return page;
}

Detail detail_for_report(const Scenario& scenario, const Subject& subject) {
  const bool cheap =
      subject.peers == nullptr && scenario.ranks <= 64 &&
      estimated_bytes(scenario, subject.hook_spec, Detail::everything) < available_bytes() / 2;
  return cheap ? Detail::everything : Detail::first_rank_results;
}

}  // namespace gradrig::cli
