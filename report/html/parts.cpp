#include "report/html/parts.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "report/html/charts.hpp"
#include "report/html/rebuild.hpp"
#include "report/html/timeline.hpp"
#include "report/sections.hpp"

namespace gradrig::report {

Markup badge(Verdict verdict) {
  return Markup(R"(<span class="verdict {0}">{0}</span>)", name_of(verdict));
}

Markup card(std::string_view heading, const Markup& body, bool failed) {
  return body.empty() ? body
                      : Markup("<section class=\"{}\"><h2>{}</h2>{}</section>\n",
                               failed ? "fail" : "", heading, body);
}

Markup titled(std::string_view heading, const Markup& body) {
  return body.empty() ? body : Markup("<h3>{}</h3>{}\n", heading, body);
}

Markup fact_list(const Facts& facts) {
  Markup items;
  for (const auto& [name, value] : facts) {
    if (!value.empty()) {
      items.add("<dt>{}</dt><dd>{}</dd>", name, value);
    }
  }
  return Markup("<dl>{}</dl>", items);
}

Markup table_of(const std::vector<std::string>& titles, const Markup& rows) {
  Markup head;
  for (const std::string& title : titles) {
    head.add("<th>{}</th>", title);
  }
  return Markup(R"(<div class="table"><table><tr>{}</tr>{}</table></div>)", head, rows);
}

Markup table_of(const Table& table) {
  Markup rows;
  for (const std::vector<std::string>& row : std::span(table.rows).subspan(1)) {
    Markup cells;
    for (const std::string& cell : row) {
      cells.add("<td>{}</td>", without_colours(cell));
    }
    rows.add("<tr>{}</tr>", cells);
  }
  return table_of(table.rows.front(), rows);
}

Facts scenario_facts(const Scenario& scenario) {
  return {{"model", describe(scenario.model)},
          {"job", describe(scenario)},
          {"events", describe_events(scenario)}};
}

Facts failure_facts(const Failure& failure, Schedule schedule, std::string_view hint) {
  const Violation& violation = failure.violation;
  return {{"at", place_of(violation, failure.iteration, schedule)},
          {"what", violation.what()},
          {"values", violation.miss ? describe(*violation.miss) : ""},
          {"details", fmt::format("{}", fmt::join(violation.details, "\n"))},
          {"hint", std::string(violation.explained ? "" : hint)}};
}

Markup run_drawings(const RunSummary& run, int ranks, std::string_view culprit) {
  if (run.iterations.empty()) {
    return {};
  }
  return Markup("{}{}", titled("Buckets", draw_rebuild(run, culprit)),
                titled("Collectives", draw_timeline(run, ranks)));
}

Markup residual_drawing(const ResidualHistory& history) {
  if (history.empty()) {
    return {};
  }
  LineChart chart{
      "Residual norms", "iteration", {{"mean over the ranks"}, {"largest on any rank"}}};
  for (const auto& [iteration, norms] : history) {
    chart.series[0].points.emplace_back(iteration, norms.mean);
    chart.series[1].points.emplace_back(iteration, norms.largest_of_a_rank);
  }
  return titled(chart.label, draw(chart));
}

Markup bytes_drawing(const RunSummary& run) {
  constexpr std::size_t kMostBars = 24;
  const auto iterations =
      static_cast<double>(std::max<std::int64_t>(1, run.compressed_iterations()));
  std::vector<BarRow> rows;
  for (const auto& [id, parameter] : run.parameters) {
    const double before = static_cast<double>(parameter.bytes_before) / iterations;
    const double after = static_cast<double>(parameter.statistics.payload_bytes) / iterations;
    rows.push_back({parameter.name, before, after,
                    fmt::format("{} → {}, {:.1f}×", byte_size(before), byte_size(after),
                                parameter.statistics.byte_rate(parameter.bytes_before))});
  }
  if (rows.empty() || run.compressed_iterations() == 0) {
    return {};
  }
  std::ranges::stable_sort(rows, std::greater{}, &BarRow::part);
  const std::string rest =
      rows.size() > kMostBars
          ? fmt::format(", for the {} of {} that send the most", kMostBars, rows.size())
          : "";
  rows.resize(std::min(rows.size(), kMostBars));
  return titled(
      "Bytes per parameter",
      Markup(
          R"(<p class="soft">On rank 0, in an average compressed iteration{}. In all, {:.1f} times fewer. The scale is logarithmic.</p>{})",
          rest, run.statistics.byte_rate(run.bytes_before()),
          draw_bars("Bytes per parameter", "gradient", "payload", rows, Scale::logarithmic)));
}

}  // namespace gradrig::report
