#pragma once

#include <optional>
#include <string>

#include "cli/markup.hpp"
#include "datasets/files.hpp"
#include "properties/finding.hpp"
#include "sim/scenario/scenario.hpp"

namespace gradrig::cli {

/// "[cuda-emulated --shard=1/2]"
inline std::string junit_variant(const std::string& backend, const std::string& rest) {
  return "[" + backend + (rest.empty() ? "" : " ") + rest + "]";
}

/// Verdicts as JUnit XML, for CI servers. With no path it writes nothing.
class Junit {
 public:
  /// Throws InputError at once if the path cannot be written, before any long work. `variant` ends
  /// each test's name, since GitLab keeps only one of the tests that share a name.
  Junit(const std::optional<std::string>& path, std::string suite, std::string variant = {});

  void add(std::string_view name, Verdict verdict, std::string_view message = {},
           std::string_view details = {});
  void add(std::string_view name, const Failure& failure, Schedule schedule,
           std::string_view footer = {});
  void add(const Finding& finding, Schedule schedule, std::string_view side = {});
  void write();

 private:
  std::optional<OutputFile> file_;
  std::string suite_;
  std::string variant_;
  Markup cases_;
  int tests_ = 0;
  int failures_ = 0;
  int skipped_ = 0;
};

}  // namespace gradrig::cli
