#include <fmt/format.h>

#include <cstring>

#include "report/json.hpp"
#include "report/report.hpp"
#include "report/sections.hpp"

namespace gradrig::report {
namespace {

std::string conclusion_of(const api::SanitizeResult& result) {
  if (result.verdict() == Verdict::unsupported) {
    return "the program stopped at something that the emulator cannot run";
  }
  if (result.failures() > 0) {
    return counted(result.failures(), "finding");
  }
  if (result.signal) {
    return fmt::format(
        "no finding, but the program was ended by signal {} ({})", *result.signal,
        strsignal(*result.signal));  // NOLINT(concurrency-mt-unsafe): glibc's is safe
  }
  if (result.exit_status != 0) {
    return fmt::format("no finding, but the program exited with status {}",
                       result.exit_status.value_or(0));
  }
  if (!result.kernels) {
    return "the program was not built for the emulator, or it skipped exit(), and with it any "
           "kernels still queued";
  }
  return result.kernels == 0
             ? "no kernel ran"
             : "no finding in " + counted(static_cast<std::int64_t>(*result.kernels), "kernel run");
}

Json place_json(const KernelFinding::Place& place) {
  Json object{{"action", place.action}, {"file", place.file}, {"line", place.line}};
  for (const auto& [key, text] : {std::pair("called_from", place.caller),
                                  {"kernel", place.kernel},
                                  {"block", place.block},
                                  {"thread", place.thread}}) {
    if (!text.empty()) {
      object[key] = text;
    }
  }
  return object;
}

}  // namespace

std::string text(const api::SanitizeResult& result, const Style& style) {
  TextWriter out(style.colours);
  for (const KernelFinding& finding : result.findings) {
    out.line((finding.is_warning ? paint("warning: ", Tone::doubtful) : "") +
             paint(printable(finding.title()), Tone::strong));
    for (const std::string& line : finding.details()) {
      out.line("  " + printable(line));
    }
    out.line();
  }
  out.paragraph(painted(result.verdict()) + ": ", conclusion_of(result));
  return out.text();
}

std::string json(const api::SanitizeResult& result, const Style& /*style*/) {
  Json object{{"verdict", name_of(result.verdict())},
              {"summary", conclusion_of(result)},
              {"findings", Json::array()},
              {"warnings", Json::array()}};
  for (const KernelFinding& finding : result.findings) {
    Json places = Json::array();
    std::ranges::transform(finding.places, std::back_inserter(places), place_json);
    object[finding.is_warning ? "warnings" : "findings"].push_back(
        {{"kind", finding.kind},
         {"message", finding.title()},
         {"places", places},
         {"details", finding.details()}});
  }
  object["kernels"] = result.kernels.value_or(0);
  object["exit_status"] = result.exit_status.value_or(128 + result.signal.value_or(0));
  return json_text(object);
}

}  // namespace gradrig::report
