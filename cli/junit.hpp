#pragma once

#include <optional>
#include <string>

#include "cli/markup.hpp"
#include "datasets/files.hpp"
#include "properties/finding.hpp"
#include "sim/scenario.hpp"

namespace gradrig::cli {

/// Verdicts as JUnit XML, for CI servers. With no path it writes nothing.
class Junit {
 public:
  /// Throws InputError at once if the path cannot be written, before any long work.
  Junit(const std::optional<std::string>& path, std::string suite);

  void add(std::string_view name, Verdict verdict, std::string_view message = {},
           std::string_view details = {});
  void add(std::string_view name, const Failure& failure, Schedule schedule,
           std::string_view footer = {});
  void add(const Finding& finding, Schedule schedule, std::string_view side = {});
  void write();

 private:
  std::optional<OutputFile> file_;
  std::string suite_;
  Markup cases_;
  int tests_ = 0;
  int failures_ = 0;
  int skipped_ = 0;
};

}  // namespace gradrig::cli
