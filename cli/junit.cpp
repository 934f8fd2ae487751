#include "cli/junit.hpp"

#include <fmt/format.h>

#include "cli/sections.hpp"
#include "sim/text.hpp"

namespace gradrig::cli {
Junit::Junit(const std::optional<std::string>& path, std::string suite) : suite_(std::move(suite)) {
  if (path) {
    file_.emplace(*path);
  }
}

void Junit::add(std::string_view name, Verdict verdict, std::string_view message,
                std::string_view details) {
  ++tests_;
  Markup outcome;
  if (verdict == Verdict::fail) {
    ++failures_;
    outcome.add(R"(<failure message="{}">{}</failure>)", message, details);
  } else if (verdict != Verdict::pass) {
    ++skipped_;
    outcome.add(R"(<skipped message="{}"/>)", name_of(verdict));
  }
  cases_.add("    <testcase classname=\"{}\" name=\"{}\">{}</testcase>\n", suite_, name, outcome);
}

void Junit::add(std::string_view name, const Failure& failure, Schedule schedule,
                std::string_view footer) {
  const Violation& violation = failure.violation;
  std::string details = place_of(violation, failure.iteration, schedule) + "\n";
  details += violation.miss ? describe(*violation.miss) + "\n" : "";
  for (const std::string& line : violation.details) {
    details += line + "\n";
  }
  add(name, Verdict::fail, violation.what(), details.append(footer));
}

void Junit::add(const Finding& finding, Schedule schedule, std::string_view side) {
  const std::string name =
      fmt::format("{}{}{}", finding.property->name, side.empty() ? "" : " on ", side);
  finding.failure ? add(name, *finding.failure, schedule) : add(name, finding.verdict());
}

void Junit::write() {
  if (file_) {
    file_->write_at(0, Markup(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="{}" tests="{}" failures="{}" errors="0" skipped="{}">
{}  </testsuite>
</testsuites>
)",
                              suite_, tests_, failures_, skipped_, cases_)
                           .text());
    file_->commit();
  }
}

}  // namespace gradrig::cli
