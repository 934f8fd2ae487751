#include "report/report.hpp"
#include "report/sections.hpp"
#include "report/traffic.hpp"

namespace gradrig::report {
namespace {

/// The exchange of the run's last iteration that did not overflow.
Exchange exchange_of(const RunSummary& run) {
  return {run.typical_collectives, *run.typical_layout, run.typical_period};
}

}  // namespace

std::string text(const api::RunResult& result, const Style& style) {
  const RunSummary& run = result.run;
  TextWriter out(style.colours);
  print_setup(out, result, run);
  print_layouts(out, run);
  print_traffic(out, run, style.timing);
  if (run.fault) {
    out.heading(paint("The run failed", Tone::bad));
    print_violation(out, as_violation(*run.fault), run.iterations.back().iteration,
                    result.scenario.schedule);
    return out.text();
  }
  print_compression(out, run);
  if (result.link) {
    print_estimate(out, exchange_of(run), result.scenario.ranks, *result.link);
  }
  return out.text();
}

std::string json(const api::RunResult& result, const Style& style) {
  const RunSummary& run = result.run;
  Json object = run_json(*result.subject, run, style.timing);
  if (run.fault) {
    object["failure"] = violation_json(as_violation(*run.fault), run.iterations.back().iteration,
                                       result.scenario.schedule);
  } else if (result.link) {
    object["estimate"] = estimate_json(exchange_of(run), result.scenario.ranks, *result.link);
  }
  return json_text(object);
}

}  // namespace gradrig::report
