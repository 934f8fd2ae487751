#include "cli/junit.hpp"

#include <fmt/format.h>

#include "cli/sections.hpp"
#include "sim/base/text.hpp"

namespace gradrig::cli {

Junit::Junit(const std::optional<std::string>& path, std::string suite, std::string variant)
    : suite_(std::move(suite)), variant_(std::move(variant)) {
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
    // GitLab shows only the body.
    outcome.add("<failure message=\"{0}\">{0}\n{1}</failure>", message, details);
  } else if (verdict != Verdict::pass) {
    ++skipped_;
    outcome.add(R"(<skipped message="{}"/>)", name_of(verdict));
  }
  // Jenkins takes all before a class name's last dot for a package.
  std::string classname = suite_;
  std::ranges::replace(classname, '.', '_');
  cases_.add("    <testcase classname=\"{}\" name=\"{}{}{}\">{}</testcase>\n", classname, name,
             variant_.empty() ? "" : " ", variant_, outcome);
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
