#include "report/junit.hpp"

#include <fmt/format.h>

#include <fstream>

#include "datasets/files.hpp"
#include "report/sections.hpp"
#include "sim/base/text.hpp"

namespace gradrig::report {

Junit::Junit(std::string suite, const std::string& backend, const std::string& variant)
    : suite_(std::move(suite)),
      suffix_(backend.empty()
                  ? ""
                  : fmt::format(" [{}{}{}]", backend, variant.empty() ? "" : " ", variant)) {}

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
  } else if (!message.empty()) {
    outcome.add("<system-out>warning: {}</system-out>", message);
  }
  // Jenkins treats everything before a class name's last dot as a package.
  std::string classname = suite_;
  std::ranges::replace(classname, '.', '_');
  cases_.add("    <testcase classname=\"{}\" name=\"{}{}\">{}</testcase>\n", classname, name,
             suffix_, outcome);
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
  finding.failure ? add(name, *finding.failure, schedule)
                  : add(name, finding.verdict(), finding.warning());
}

void Junit::require_pass(Verdict verdict, std::string_view reason) {
  if (verdict != Verdict::pass && verdict != Verdict::fail) {
    add("the verdict is pass", Verdict::fail, fmt::format("{}: {}", name_of(verdict), reason));
  }
}

std::string Junit::text() const {
  return Markup(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="{}" tests="{}" failures="{}" errors="0" skipped="{}">
{}  </testsuite>
</testsuites>
)",
                suite_, tests_, failures_, skipped_, cases_)
      .text();
}

void fail_earlier_junit(const std::filesystem::path& path) {
  std::string start(256, ' ');
  if (std::error_code absent; std::filesystem::is_regular_file(path, absent)) {
    std::ifstream(path).read(start.data(), std::ssize(start));
  }
  if (start.find("<testsuite") != std::string::npos) {
    Junit suite("gradrig");
    suite.add("the command ends", Verdict::fail, "gradrig reached no verdict; its output says why");
    write_file(path, suite.text());
  }
}

}  // namespace gradrig::report
