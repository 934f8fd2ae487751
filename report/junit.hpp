#pragma once

#include <optional>
#include <string>

#include "properties/finding.hpp"
#include "report/markup.hpp"
#include "sim/scenario/scenario.hpp"

namespace gradrig::report {

/// Verdicts as JUnit XML, for CI servers.
class Junit {
 public:
  /// The back end and the variant end each test's name, since GitLab keeps only one of the tests
  /// that share a name.
  explicit Junit(std::string suite, const std::string& backend = {},
                 const std::string& variant = {});

  void add(std::string_view name, Verdict verdict, std::string_view message = {},
           std::string_view details = {});
  void add(std::string_view name, const Failure& failure, Schedule schedule,
           std::string_view footer = {});
  void add(const Finding& finding, Schedule schedule, std::string_view side = {});
  [[nodiscard]] std::string text() const;

 private:
  std::string suite_;
  std::string suffix_;
  Markup cases_;
  int tests_ = 0;
  int failures_ = 0;
  int skipped_ = 0;
};

}  // namespace gradrig::report
