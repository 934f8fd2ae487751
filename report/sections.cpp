#include "report/sections.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "api/backends.hpp"
#include "report/text_writer.hpp"
#include "sim/scenario/event_type.hpp"
#include "sim/scenario/layout_text.hpp"

namespace gradrig::report {
namespace {

constexpr std::size_t kMostDetails = 12;

void print_hint(TextWriter& out, const Property& property, const Violation& violation) {
  if (!violation.explained && !property.hint.empty()) {
    out.paragraph("  hint  ", printable(property.hint));
  }
}

void print_layout(TextWriter& out, const Layout& layout) {
  Table table({">bucket", "dtype", ">elements", ">size", "parameters"});
  for (const BucketLayout& bucket :
       std::span(layout).first(std::min(layout.size(), kMostBuckets))) {
    table.add({std::to_string(bucket.index), std::string(name_of(bucket.dtype)),
               with_commas(bucket.size),
               byte_size(static_cast<double>(bucket.size * traits(bucket.dtype).bytes)),
               members(bucket)});
  }
  out.table(table);
  if (layout.size() > kMostBuckets) {
    out.line(fmt::format("  and {} more", layout.size() - kMostBuckets));
  }
}

}  // namespace

std::string place_of(const Violation& violation, int iteration, Schedule schedule) {
  std::string place = fmt::format("iteration {}", iteration);
  if (violation.rank) {
    place += fmt::format(", rank {}", *violation.rank);
  }
  if (!violation.parameter.empty()) {
    place += ", " + quote(violation.parameter);
  }
  if (violation.element) {
    place += fmt::format(", element {}", *violation.element);
  }
  return fmt::format("{} ({} schedule)", place, name_of(schedule));
}

std::string painted(Verdict verdict) {
  constexpr std::array kTones{Tone::good, Tone::bad, Tone::plain, Tone::doubtful, Tone::doubtful};
  return paint(name_of(verdict), kTones[static_cast<std::size_t>(verdict)]);
}

std::string describe(const Scenario& scenario) {
  const DdpSettings& ddp = scenario.ddp;
  std::vector<std::string> parts{counted(scenario.ranks, "rank"),
                                 counted(scenario.iterations, "iteration"),
                                 fmt::format("DDP {}", name_of(ddp.version))};
  if (ddp.bucket_cap_mb) {
    parts.push_back(fmt::format("bucket cap {:g} MiB", *ddp.bucket_cap_mb));
  }
  if (ddp.first_bucket_mb) {
    parts.push_back(fmt::format("first bucket {:g} MiB", *ddp.first_bucket_mb));
  }
  if (ddp.static_graph) {
    parts.emplace_back("static graph");
  }
  if (ddp.find_unused_parameters) {
    parts.emplace_back("find unused parameters");
  }
  parts.push_back(scenario.schedule == Schedule::ordered
                      ? "ordered schedule"
                      : "overlapped schedule on " + counted(scenario.workers, "worker"));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string describe(const Miss& miss) {
  return fmt::format("expected {:.9g}, got {:.9g}: off by {:.3g}, and the bound is {:.3g}",
                     miss.expected, miss.actual, std::abs(miss.actual - miss.expected), miss.bound);
}

std::string place_of(const Subject& subject) {
  return subject.capabilities().shows.streams ? "virtual GPUs" : subject.backend();
}

std::string describe(const Subject& subject, const RunSummary& run) {
  const auto* known = std::ranges::find(api::kBackends, subject.backend(), &api::BackendInfo::name);
  return known == api::kBackends.end()
             ? printable(place_of(subject))
             : fmt::format("{} ({}), {} transport", known->name, known->summary, run.transport);
}

std::string describe_comparison(const Tally& tally, std::string_view backend) {
  return fmt::format(
      "{} on {} compared with the reference{}; {} inconclusive", counted(tally.checked, "result"),
      backend, tally.weak > 0 ? fmt::format(", {} of them weakly", with_commas(tally.weak)) : "",
      with_commas(tally.inconclusive));
}

std::string describe_events(const Scenario& scenario) {
  std::vector<std::string> parts;
  parts.reserve(scenario.events.size());
  for (const Event& event : scenario.events) {
    parts.push_back(describe(event, scenario.model));
  }
  return fmt::format("{}", fmt::join(parts, "; "));
}

std::string describe_gradients(const Scenario& scenario) {
  return fmt::format("{}{}, seed {}", scenario.trace ? "recorded" : name_of(scenario.pattern),
                     scenario.steady ? ", steady" : "", scenario.seed);
}

std::string describe(const Model& model) {
  if (model.parameters.size() > 8) {
    return fmt::format("{}, {}, {}", counted(std::ssize(model.parameters), "parameter"),
                       counted(model.size(), "element"),
                       byte_size(static_cast<double>(model.bytes())));
  }
  const DType first = model.parameters.front().dtype;
  const bool mixed = std::ranges::any_of(
      model.parameters, [&](const Parameter& other) { return other.dtype != first; });
  std::string text;
  for (const Parameter& parameter : model.parameters) {
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", printable(parameter.name),
                        shape_text(parameter.shape));
    text += mixed ? fmt::format(" {}", name_of(parameter.dtype)) : "";
  }
  return mixed ? text : fmt::format("{}; {}", text, name_of(first));
}

void add_scenario(Table& table, const Scenario& scenario) {
  table.add({"model", describe(scenario.model)});
  table.add({"job", describe(scenario)});
  if (const std::string events = describe_events(scenario); !events.empty()) {
    table.add({"events", events});
  }
}

void print_setup(TextWriter& out, const api::Job& job, const RunSummary& run) {
  const Subject& subject = *job.subject;
  out.line(paint(printable(subject.name()), Tone::strong));
  Table table;
  table.add({"back end", describe(subject, run)});
  table.add({"gradients", job.source});
  add_scenario(table, job.scenario);
  out.table(table);
}

std::string_view why_no_rebuild(const RunSummary& run) {
  return run.fault ? "the run failed before any rebuild" : "this run has no rebuild";
}

void print_layouts(TextWriter& out, const RunSummary& run) {
  const bool rebuilt = run.iterations.front().layout != run.iterations.back().layout;
  const Layout* shown = nullptr;
  for (const IterationSummary& iteration : run.iterations) {
    if (iteration.layout.get() == shown) {
      continue;
    }
    if (shown != nullptr) {
      out.heading(fmt::format("Buckets after the {}, from iteration {}",
                              iteration.resumed ? "resume" : "rebuild", iteration.iteration));
    } else {
      out.heading(rebuilt ? "Buckets before the rebuild"
                          : fmt::format("Buckets ({})", why_no_rebuild(run)));
    }
    shown = iteration.layout.get();
    print_layout(out, *shown);
  }
}

Violation as_violation(const Fault& fault) {
  return Violation(fault.message, {fault.rank}, std::nullopt, fault.details());
}

void print_violation(TextWriter& out, const Violation& violation, int iteration,
                     Schedule schedule) {
  out.paragraph("  at    ", place_of(violation, iteration, schedule));
  out.paragraph("  what  ", printable(violation.what()));
  if (violation.miss) {
    out.line("        " + describe(*violation.miss));
  }
  for (std::size_t i = 0; i < violation.details.size() && i <= kMostDetails; ++i) {
    out.paragraph("        ", i < kMostDetails ? printable(violation.details[i]) : "and more");
  }
}

void print_failure(TextWriter& out, const Finding& finding, Schedule schedule,
                   std::string_view side) {
  if (!finding.failure) {
    return;
  }
  out.line();
  out.line(
      paint(fmt::format("{} fails{}{}", finding.property->name, side.empty() ? "" : " on ", side),
            Tone::bad));
  print_violation(out, finding.failure->violation, finding.failure->iteration, schedule);
  print_hint(out, *finding.property, finding.failure->violation);
}

std::string code_of(const Property& property, const Violation& violation) {
  return property.name + "/" + (violation.code.empty() ? "violated" : violation.code);
}

std::string hint_of(const Property& property, const Counterexample& found) {
  const std::string usual = found.failure.violation.explained ? "" : property.hint;
  // Only the user knows what a property of their own is about.
  const bool own = found.failure.violation.code.empty();
  const std::string& cause = own || found.hint.empty() ? usual : found.hint;
  return found.needs.empty()
             ? cause
             : std::string(trim(fmt::format("It passes without {}. {}",
                                            fmt::join(found.needs, ", or without "), cause)));
}

std::string percent(double share) {
  const int decimals = std::max(0, -static_cast<int>(std::floor(std::log10(100 * share))));
  const double unit = std::pow(10, -decimals);
  return fmt::format("{:.{}f}%", std::ceil(100 * share / unit) * unit, decimals);
}

void print_counterexample(TextWriter& out, const Property& property, const Counterexample& found) {
  const Failure& failure = found.failure;
  const Scenario& scenario = found.smallest.scenario;
  out.heading(paint(fmt::format("{} fails", property.name), Tone::bad));
  print_violation(out, failure.violation, failure.iteration, scenario.schedule);
  if (const std::optional<Expectations>& apparent = found.smallest.apparent;
      apparent && (property.name == "exactness" || property.name == "conservation" ||
                   property.name == "starvation")) {
    out.paragraph("        ", fmt::format("nobody declared {}, but a plain case shows that the "
                                          "hook is meant to keep that promise",
                                          fmt::join(words_of(*apparent), ", ")));
  }
  if (const std::string hint = hint_of(property, found); !hint.empty()) {
    out.paragraph("  hint  ", printable(hint));
  }
  out.line();
  Table table;
  table.add({"hook", printable(found.smallest.full_hook())});
  table.add({"gradients", describe_gradients(scenario)});
  add_scenario(table, scenario);
  const Layout* shown = nullptr;
  for (const IterationSummary& iteration : found.run.iterations) {
    if (iteration.layout.get() != shown && iteration.iteration <= failure.iteration) {
      const char* change = iteration.resumed ? "resumed" : "rebuilt";
      table.add(
          {shown == nullptr ? "buckets" : change,
           fmt::format("from iteration {}: {}", iteration.iteration, outline(*iteration.layout))});
      shown = iteration.layout.get();
    }
  }
  out.table(table);
}

std::string idle_note(const RunSummary& run) {
  return run.compressed_iterations() > 0 ? ""
                                         : fmt::format("nothing was compressed in this run: {}",
                                                       fmt::join(run.idle_reasons, "; "));
}

}  // namespace gradrig::report
