#include "report/traffic.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/sections.hpp"
#include "report/text_writer.hpp"
#include "sim/base/text.hpp"

namespace gradrig::report {
namespace {

constexpr std::size_t kMostParameters = 12;

std::vector<std::string> statistics_row(const std::string& name, const Statistics& statistics,
                                        std::int64_t bytes_before) {
  return {printable(name),
          with_commas(statistics.numel_before),
          with_commas(statistics.numel_after),
          fmt::format("{:.2f}", statistics.rate()),
          with_commas(bytes_before),
          with_commas(statistics.payload_bytes),
          fmt::format("{:.2f}", statistics.byte_rate(bytes_before))};
}

std::string duration(double seconds) {
  return std::abs(seconds) < 1e-3 ? fmt::format("{:.1f} us", seconds * 1e6)
                                  : fmt::format("{:.2f} ms", seconds * 1e3);
}

Json cost_json(const Cost& cost) {
  return {{"ranks", cost.ranks},
          {"bytes_sent", std::llround(cost.bytes_sent)},
          {"seconds", cost.seconds},
          {"allreduce_bytes_sent", std::llround(cost.plain_bytes_sent)},
          {"allreduce_seconds", cost.plain_seconds},
          {"budget_seconds", cost.budget_seconds()}};
}

}  // namespace

// Iterations that are alike share a row.
void print_traffic(TextWriter& out, const RunSummary& run, bool timing) {
  const bool flags = run.iterations.back().control_bytes > 0;
  const auto cells = [&](const IterationSummary& iteration) {
    return std::vector<std::string>{"",
                                    with_commas(std::ssize(*iteration.layout)),
                                    iteration.compressed ? "yes" : "no",
                                    with_commas(iteration.collectives),
                                    with_commas(iteration.payload_bytes),
                                    with_commas(iteration.bytes_sent),
                                    flags ? with_commas(iteration.control_bytes) : "",
                                    timing ? fmt::format("{:.4f}", iteration.hook_seconds) : ""};
  };
  out.heading("Traffic of one rank, in each iteration");
  Table table({">iteration", ">buckets", "compressed", ">collectives", ">payload bytes",
               ">bytes sent", flags ? ">flag bytes" : "", timing ? ">hook seconds" : ""});
  for (auto first = run.iterations.begin(); first != run.iterations.end();) {
    std::vector<std::string> row = cells(*first);
    const auto end = std::find_if(first, run.iterations.end(),
                                  [&](const auto& other) { return cells(other) != row; });
    row[0] = end - first == 1 ? std::to_string(first->iteration)
                              : fmt::format("{}-{}", first->iteration, (end - 1)->iteration);
    table.add(std::move(row));
    first = end;
  }
  out.table(table);
}

void print_compression(TextWriter& out, const RunSummary& run) {
  if (const std::string note = idle_note(run); !note.empty()) {
    out.heading("Compression");
    out.paragraph("  ", paint(note, Tone::doubtful));
    return;
  }
  out.heading("Compression on rank 0, over " +
              counted(run.compressed_iterations(), "compressed iteration"));
  std::vector<const ParameterStatistics*> rows;
  std::int64_t padding = run.statistics.payload_bytes;
  for (const auto& [id, parameter] : run.parameters) {
    rows.push_back(&parameter);
    padding -= parameter.statistics.payload_bytes;
  }
  std::ranges::stable_sort(rows, std::greater{}, [](const ParameterStatistics* row) {
    return row->statistics.payload_bytes;
  });
  Table table({"parameter", ">elements", ">sent", ">rate", ">bytes", ">payload", ">rate"});
  for (const ParameterStatistics* row :
       std::span(rows).first(std::min(rows.size(), kMostParameters))) {
    table.add(statistics_row(row->name, row->statistics, row->bytes_before));
  }
  if (rows.size() > kMostParameters) {
    table.add({fmt::format("{} more, in --json", rows.size() - kMostParameters), ""});
  }
  if (padding > 0 && !rows.empty()) {
    table.add({"padding", "", "", "", "", with_commas(padding), ""});
  }
  table.add(statistics_row("total", run.statistics, run.bytes_before()));
  out.table(table);
}

std::string estimate_heading(const Link& link) {
  return fmt::format(
      "Estimate of an iteration's communication, at {:g} Gbit/s and {:g} us a message",
      link.bits_per_second / 1e9, link.latency_seconds * 1e6);
}

Table estimate_table(const Exchange& exchange, int ranks, const Link& link) {
  std::vector<Cost> costs = costs_by_ranks(exchange, link);
  std::erase_if(costs, [&](const Cost& cost) { return cost.ranks == ranks; });
  costs.push_back(cost_of(exchange, ranks, link));
  std::ranges::sort(costs, {}, &Cost::ranks);

  const char* plain =
      exchange.plain == Collective::all_reduce ? ">plain all-reduce" : ">plain reduce-scatter";
  Table table({">ranks", ">sent", ">time", plain, ">time", "compression may take"});
  for (const Cost& cost : costs) {
    table.add({(cost.ranks == ranks ? "this run: " : "") + with_commas(cost.ranks),
               byte_size(cost.bytes_sent), duration(cost.seconds), byte_size(cost.plain_bytes_sent),
               duration(cost.plain_seconds),
               cost.budget_seconds() > 0 ? duration(cost.budget_seconds())
                                         : paint("nothing: it does not pay", Tone::doubtful)});
  }
  return table;
}

void print_estimate(TextWriter& out, const Exchange& exchange, int ranks, const Link& link) {
  out.heading(estimate_heading(link));
  out.table(estimate_table(exchange, ranks, link));
  out.paragraph(
      "  ",
      std::string("This is an estimate, for rings, with no overlap with the backward pass. ") +
          (exchange.period > 1
               ? fmt::format("One sync is shared out over its {} steps. ", exchange.period)
               : "") +
          (costs_by_ranks(exchange, link).empty()
               ? "The payloads depend on the ranks, so other counts need runs of their own."
               : "Other rank counts keep this run's payloads."));
}

Json estimate_json(const Exchange& exchange, int ranks, const Link& link) {
  Json object = cost_json(cost_of(exchange, ranks, link));
  object["by_ranks"] = Json::array();
  for (const Cost& cost : costs_by_ranks(exchange, link)) {
    object["by_ranks"].push_back(cost_json(cost));
  }
  return object;
}

}  // namespace gradrig::report
