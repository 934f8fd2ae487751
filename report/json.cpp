#include "report/json.hpp"

#include <fmt/format.h>

#include "report/sections.hpp"
#include "sim/base/text.hpp"

namespace gradrig::report {
namespace {

Json statistics_json(const Statistics& statistics, std::int64_t bytes_before) {
  return {{"numel_before", statistics.numel_before},
          {"numel_after", statistics.numel_after},
          {"rate", statistics.rate()},
          {"bytes_before", bytes_before},
          {"bytes_after", statistics.payload_bytes},
          {"byte_rate", statistics.byte_rate(bytes_before)}};
}

Json iteration_json(const IterationSummary& iteration, bool timing) {
  Json buckets = Json::array();
  for (const BucketLayout& bucket : *iteration.layout) {
    buckets.push_back(names_of(bucket.slots));
  }
  Json object{{"buckets", std::move(buckets)},        {"compressed", iteration.compressed},
              {"collectives", iteration.collectives}, {"payload_bytes", iteration.payload_bytes},
              {"bytes_sent", iteration.bytes_sent},   {"control_bytes", iteration.control_bytes}};
  if (timing) {
    object["hook_seconds"] = iteration.hook_seconds;
  }
  return object;
}

}  // namespace

Json number(double value) {
  return std::isfinite(value) ? Json(value) : Json(fmt::format("{}", value));
}

std::string json_text(const Json& object) {
  return object.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json run_json(const Subject& subject, const RunSummary& run, bool timing) {
  Json object{{"hook", subject.name()},
              {"backend", subject.backend()},
              {"transport", run.transport},
              {"iterations", Json::array()},
              {"stats", statistics_json(run.statistics, run.bytes_before())}};
  Json& parameters = object["stats"]["parameters"] = Json::array();
  for (const auto& [id, parameter] : run.parameters) {
    parameters.push_back({{"name", parameter.name}});
    parameters.back().update(statistics_json(parameter.statistics, parameter.bytes_before));
  }
  for (const IterationSummary& iteration : run.iterations) {
    object["iterations"].push_back(iteration_json(iteration, timing));
  }
  if (const std::string note = idle_note(run); !note.empty()) {
    object["note"] = note;
  }
  return object;
}

Json violation_json(const Violation& violation, int iteration, Schedule schedule) {
  Json object{
      {"message", violation.what()}, {"iteration", iteration}, {"schedule", name_of(schedule)}};
  if (violation.rank) {
    object["rank"] = *violation.rank;
  }
  if (!violation.parameter.empty()) {
    object["parameter"] = violation.parameter;
  }
  if (violation.element) {
    object["element"] = *violation.element;
  }
  if (violation.miss) {
    object["expected"] = number(violation.miss->expected);
    object["actual"] = number(violation.miss->actual);
    object["bound"] = number(violation.miss->bound);
  }
  if (!violation.details.empty()) {
    object["details"] = violation.details;
  }
  return object;
}

Json failure_json(const Property& property, const Failure& failure, Schedule schedule) {
  Json object{{"code", code_of(property, failure.violation)}};
  object.update(violation_json(failure.violation, failure.iteration, schedule));
  return object;
}

Json finding_json(const Finding& finding, Schedule schedule) {
  Json object{{"name", finding.property->name},
              {"verdict", name_of(finding.verdict())},
              {"checked", finding.tally.checked},
              {"inconclusive", finding.tally.inconclusive}};
  if (!finding.tally.warning.empty()) {
    object["warning"] = finding.warning();
  }
  if (finding.failure) {
    object["failure"] = failure_json(*finding.property, *finding.failure, schedule);
  }
  return object;
}

Json findings_json(const Examination& examination, Schedule schedule) {
  Json list = Json::array();
  for (const Finding& finding : examination.findings) {
    list.push_back(finding_json(finding, schedule));
  }
  return list;
}

}  // namespace gradrig::report
