// Each command's result as text, as JSON, as JUnit XML and as a page of HTML.
#pragma once

#include "api/api.hpp"
#include "api/job.hpp"
#include "api/sanitize.hpp"

namespace gradrig::report {

struct Style {
  bool colours = false;
  bool timing = false;
  bool verbose = false;
  bool strict = true;  ///< Whether any verdict but `pass` fails the command and its JUnit file.
  /// The command that replays a saved file is `program replay FILE --flag PATH...`. With no
  /// program, it is a call of gradrig::replay.
  std::string program = "gradrig";
  std::vector<std::pair<std::string, std::string>> replay_flags{};
  /// Distinguishes this run's JUnit tests from another's: its flags, or the file that it replays.
  std::string variant{};

  void add_replay_flags(const char* flag, const std::vector<std::string>& values) {
    for (const std::string& value : values) {
      replay_flags.emplace_back(flag, value);
    }
  }
};

std::string text(const api::CheckResult& result, const Style& style);
std::string json(const api::CheckResult& result, const Style& style);
std::string junit(const api::CheckResult& result, const Style& style);
std::string html(const api::CheckResult& result, const Style& style);

std::string text(const api::DiffResult& result, const Style& style);
std::string json(const api::DiffResult& result, const Style& style);
std::string junit(const api::DiffResult& result, const Style& style);
std::string html(const api::DiffResult& result, const Style& style);

std::string text(const api::ReplayResult& result, const Style& style);
std::string json(const api::ReplayResult& result, const Style& style);
std::string junit(const api::ReplayResult& result, const Style& style);

std::string text(const api::ReproResult& result, const Style& style);
std::string json(const api::ReproResult& result, const Style& style);
std::string junit(const api::ReproResult& result, const Style& style);
std::string html(const api::ReproResult& result, const Style& style);

std::string text(const api::RunResult& result, const Style& style);
std::string json(const api::RunResult& result, const Style& style);
std::string html(const api::RunResult& result, const Style& style);

std::string text(const api::TrainResult& result, const Style& style);
std::string json(const api::TrainResult& result, const Style& style);
std::string html(const api::TrainResult& result, const Style& style);

std::string text(const api::TrainComparison& all, const Style& style);
std::string json(const api::TrainComparison& all, const Style& style);
std::string html(const api::TrainComparison& all, const Style& style);

std::string text(const api::SanitizeResult& result, const Style& style);
std::string json(const api::SanitizeResult& result, const Style& style);

std::string text(const api::JobResult& result, const Style& style);
std::string json(const api::JobResult& result, const Style& style);
std::string junit(const api::JobResult& result, const Style& style);
std::string html(const api::JobResult& result, const Style& style);

/// What `list` shows.
std::string text(api::Registry& registry, const Style& style);
std::string json(api::Registry& registry, const Style& style);

}  // namespace gradrig::report
