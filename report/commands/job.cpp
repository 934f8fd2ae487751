#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <regex>

#include "report/html/charts.hpp"
#include "report/html/page.hpp"
#include "report/html/parts.hpp"
#include "report/junit.hpp"
#include "report/report.hpp"
#include "report/sections.hpp"
#include "report/traffic.hpp"
#include "sim/base/text.hpp"

namespace gradrig::report {
namespace {

using Points = std::vector<std::pair<double, double>>;

constexpr std::size_t kMostProblemsInText = 12;
constexpr std::size_t kMostModelsInText = 4;
constexpr std::size_t kRowsOfTraining = 8;

std::string command_of(const api::JobResult& result) {
  return printable(fmt::format("{}", fmt::join(result.options.command, " ")));
}

Link link_of(const api::JobResult& result) {
  return {result.options.bandwidth_gbps * 1e9, result.options.latency_us * 1e-6};
}

std::string summary_of(const api::JobResult& result) {
  const api::JobOutcome& outcome = result.outcome;
  if (result.verdict() == Verdict::unsupported) {
    return "the job stopped at something that the virtual GPUs cannot run";
  }
  if (result.failures() > 0) {
    return outcome.processes == 0 ? "the command failed before it used a GPU"
                                  : counted(result.failures(), "finding");
  }
  if (std::string doubt = result.doubt(); !doubt.empty()) {
    return printable(doubt);
  }
  if (outcome.processes == 0) {
    return fmt::format("built {} for the emulator, and ran nothing on a GPU",
                       fmt::join(outcome.extensions, ", "));
  }
  return fmt::format(
      "no finding in {} on virtual GPUs, with {}{}",
      outcome.processes == 1 ? "1 process" : fmt::format("{} processes", outcome.processes),
      counted(outcome.collectives, "collective"),
      result.models.empty() ? "; no DDP or FSDP model was trained, so no gradient was judged" : "");
}

std::string title_of(const job::Problem& problem) {
  return printable(fmt::format("{}/{}: {}", problem.property, problem.code, problem.message));
}

std::vector<std::string> details_of(const job::Problem& problem) {
  std::vector<std::string> lines{problem.place()};
  std::ranges::transform(problem.lines, std::back_inserter(lines), printable);
  lines.push_back(printable(problem.excuse));
  std::erase(lines, "");
  return lines;
}

Verdict verdict_of(const job::PropertyResult& property) {
  const auto fails = [](const job::Problem& problem) { return problem.excuse.empty(); };
  if (std::ranges::any_of(property.problems, fails)) {
    return Verdict::fail;
  }
  if (property.is_in_doubt) {
    return Verdict::inconclusive;
  }
  return property.steps > 0 ? Verdict::pass : Verdict::not_applicable;
}

std::string heading_of(const job::ModelResult& model) {
  return fmt::format("{}: {} on {}", printable(model.name), counted(model.steps, "step"),
                     counted(model.ranks, "rank"));
}

const job::ModelResult* baseline_of(const api::JobResult& result, const job::ModelResult& model) {
  const auto place = static_cast<std::size_t>(&model - result.models.data());
  return place < result.plain_models.size() ? &result.plain_models[place] : nullptr;
}

/// The mean of the points from `first` up to `end`.
std::string mean_between(const job::Curve& curve, double first, double end) {
  double sum = 0;
  int count = 0;
  for (const auto& [step, value] : curve.points()) {
    sum += first <= step && step < end ? value : 0;
    count += first <= step && step < end ? 1 : 0;
  }
  return count == 0 ? "-" : fmt::format("{:.4g}", sum / count);
}

void print_training(TextWriter& out, const job::ModelResult& model, const job::ModelResult& plain) {
  out.heading("Training, in the mean over each row's steps");
  Table table({">steps", ">loss", ">with no hook", ">gradient error"});
  const auto width = static_cast<int>(divide_up(model.steps, kRowsOfTraining));
  for (int first = 0; first < model.steps; first += width) {
    const int end = std::min(first + width, model.steps);
    table.add({end - first == 1 ? with_commas(first)
                                : fmt::format("{} to {}", with_commas(first), with_commas(end - 1)),
               mean_between(model.loss, first, end), mean_between(plain.loss, first, end),
               mean_between(model.error, first, end)});
  }
  out.table(table);
}

bool has_traffic(const job::ModelResult& model) {
  return !model.hook.empty() && !model.exchange.calls.empty() && model.ranks > 1;
}

void print_model(TextWriter& out, const api::JobResult& result, const job::ModelResult& model) {
  out.heading(heading_of(model));
  Table table({"property", "verdict", ">steps", ""});
  for (const job::PropertyResult& property : model.properties) {
    if (verdict_of(property) != Verdict::not_applicable || !property.remark.empty()) {
      table.add({property.name, painted(verdict_of(property)), with_commas(property.steps),
                 printable(property.remark)});
    }
  }
  out.table(table);
  if (const job::ModelResult* plain = baseline_of(result, model)) {
    print_training(out, model, *plain);
  }
  if (has_traffic(model) && result.options.baseline) {
    print_estimate(out, model.exchange, model.ranks, link_of(result));
  } else if (has_traffic(model)) {
    const Cost cost = cost_of(model.exchange, model.ranks, link_of(result));
    out.line(fmt::format("  A rank sends {} a step, and {} with no hook.",
                         byte_size(cost.bytes_sent), byte_size(cost.plain_bytes_sent)));
  }
}

Json places_json(const job::Problem& problem) {
  static const std::regex place(R"(([^\s:]+\.\w+):(\d+))");
  Json places = Json::array();
  for (const std::string& line : problem.lines) {
    if (std::smatch found; std::regex_search(line, found, place)) {
      places.push_back({{"file", found.str(1)}, {"line", std::stoll(found.str(2))}});
    }
  }
  return places;
}

Json problem_json(const job::Problem& problem) {
  Json object{{"property", problem.property},   {"kind", problem.code},
              {"message", problem.message},     {"ranks", problem.ranks},
              {"places", places_json(problem)}, {"details", details_of(problem)}};
  if (problem.step) {
    object["model"] = problem.model;
    object["step"] = *problem.step;
    object["parameter"] = problem.parameter;
  }
  return object;
}

Json model_json(const api::JobResult& result, const job::ModelResult& model) {
  Json object{{"name", model.name},          {"ranks", model.ranks},
              {"steps", model.steps},        {"properties", Json::array()},
              {"loss", model.loss.points()}, {"gradient_error", model.error.points()}};
  for (const job::PropertyResult& property : model.properties) {
    object["properties"].push_back({{"name", property.name},
                                    {"verdict", name_of(verdict_of(property))},
                                    {"steps", property.steps},
                                    {"remark", property.remark}});
  }
  if (const job::ModelResult* plain = baseline_of(result, model)) {
    object["baseline_loss"] = plain->loss.points();
  }
  if (has_traffic(model)) {
    object["estimate"] = estimate_json(model.exchange, model.ranks, link_of(result));
  }
  return object;
}

Markup chart_of(const LineChart& chart) {
  return chart.series.front().points.empty() ? Markup() : titled(chart.label, draw(chart));
}

Markup model_card(const api::JobResult& result, const job::ModelResult& model) {
  Markup rows;
  for (const job::PropertyResult& property : model.properties) {
    rows.add("<tr><td>{}</td><td>{}</td><td>{}</td><td>{}</td></tr>", property.name,
             badge(verdict_of(property)), property.steps, property.remark);
  }
  LineChart loss{"Loss", "step", {{"this job", model.loss.points()}}, Scale::fitted};
  if (const job::ModelResult* plain = baseline_of(result, model)) {
    loss.series.push_back({"with no hook", plain->loss.points()});
  }
  Markup body(
      "{}{}{}", table_of({"property", "verdict", "steps", ""}, rows), chart_of(loss),
      chart_of({"Gradient error", "step", {{"relative to the mean", model.error.points()}}}));
  if (has_traffic(model)) {
    const Table table = estimate_table(model.exchange, model.ranks, link_of(result));
    body += titled(estimate_heading(link_of(result)), table_of(table));
  }
  return card(heading_of(model), body);
}

}  // namespace

std::string text(const api::JobResult& result, const Style& style) {
  TextWriter out(style.colours);
  out.line(paint(command_of(result), Tone::strong));
  out.paragraph(painted(result.verdict()) + ": ", summary_of(result));
  for (const std::string& note : result.notes) {
    out.paragraph("note: ", printable(note));
  }
  const std::span problems(result.outcome.problems);
  const std::size_t most = style.verbose ? problems.size() : kMostProblemsInText;
  for (const job::Problem& problem : problems.first(std::min(problems.size(), most))) {
    out.line();
    out.paragraph(problem.excuse.empty() ? "" : paint("warning: ", Tone::doubtful),
                  paint(title_of(problem), Tone::strong));
    for (const std::string& line : details_of(problem)) {
      out.paragraph("  ", line);
    }
  }
  const std::span models(result.models);
  const std::size_t most_models = style.verbose ? models.size() : kMostModelsInText;
  for (const job::ModelResult& model : models.first(std::min(models.size(), most_models))) {
    print_model(out, result, model);
  }
  if (problems.size() > most || models.size() > most_models) {
    out.line();
    out.line(fmt::format("With --verbose, all {} and {} are shown.",
                         counted(std::ssize(problems), "finding"),
                         counted(std::ssize(models), "model")));
  }
  return out.text();
}

std::string json(const api::JobResult& result, const Style& /*style*/) {
  const api::JobOutcome& outcome = result.outcome;
  Json object{{"verdict", name_of(result.verdict())},
              {"summary", summary_of(result)},
              {"command", result.options.command},
              {"findings", Json::array()},
              {"warnings", Json::array()},
              {"notes", result.notes},
              {"models", Json::array()},
              {"processes", outcome.processes},
              {"collectives", outcome.collectives},
              {"exit_status", nullptr}};
  if (const std::optional<int> status = outcome.exit_status) {
    object["exit_status"] = *status < 0 ? 128 - *status : *status;
  }
  for (const job::Problem& problem : outcome.problems) {
    object[problem.excuse.empty() ? "findings" : "warnings"].push_back(problem_json(problem));
  }
  for (const job::ModelResult& model : result.models) {
    object["models"].push_back(model_json(result, model));
  }
  return json_text(object);
}

std::string junit(const api::JobResult& result, const Style& style) {
  Junit file(command_of(result));
  const auto add = [&](const std::string& name, Verdict verdict,
                       std::span<const job::Problem> all) {
    std::string details;
    for (const job::Problem& problem : all) {
      details += fmt::format("{}\n{}\n", title_of(problem), fmt::join(details_of(problem), "\n"));
    }
    file.add(name, verdict, all.empty() ? "" : all.front().message, details);
  };
  for (const char* name : {"streams", "kernels", "collectives", "exit"}) {
    job::PropertyResult property{name, result.outcome.processes};
    std::ranges::copy_if(result.outcome.problems, std::back_inserter(property.problems),
                         [&](const job::Problem& problem) { return problem.property == name; });
    if (std::ranges::count(result.options.skip, name) == 0) {
      add(name, verdict_of(property), property.problems);
    }
  }
  for (int number = 0; const job::ModelResult& model : result.models) {
    ++number;
    for (const job::PropertyResult& property : model.properties) {
      add(fmt::format("{} of model {}, {}", property.name, number, model.name),
          verdict_of(property), property.problems);
    }
  }
  if (style.strict && result.failures() == 0) {
    file.require_pass(result.verdict(), summary_of(result));
  }
  return file.text();
}

std::string html(const api::JobResult& result, const Style& /*style*/) {
  Facts notes;
  for (const std::string& note : result.notes) {
    notes.emplace_back("note", note);
  }
  Page page{"sanitize",
            command_of(result),
            Markup("<p>{} {}</p>{}", badge(result.verdict()), summary_of(result), fact_list(notes)),
            {}};
  for (const job::Problem& problem : result.outcome.problems) {
    Markup lines;
    for (const std::string& line : details_of(problem)) {
      lines.add("<p>{}</p>", line);
    }
    page.sections += card((problem.excuse.empty() ? "" : "warning: ") + title_of(problem),
                          Markup("<div>{}</div>", lines), problem.excuse.empty());
  }
  for (const job::ModelResult& model : result.models) {
    page.sections += model_card(result, model);
  }
  return html_of(page);
}

}  // namespace gradrig::report
