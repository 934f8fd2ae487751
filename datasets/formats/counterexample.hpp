#pragma once

#include <filesystem>
#include <string>

#include "sim/scenario/scenario.hpp"

namespace gradrig {

inline constexpr int kCounterexampleVersion = 2;

/// All that it takes to run a failing case again. docs/reference/json.md gives the format.
struct SavedFailure {
  std::string hook;
  std::string backend;
  std::string transport;
  std::string property;
  std::string message;
  int iteration = 0;
  Scenario scenario;
  std::vector<std::string> expect{};     ///< For a subject without a contract.
  std::string code{};                    ///< Empty in a file of the first release.
  std::string kind{};                    ///< As in Capabilities.
  int skipped_steps = 0;                 ///< As in RunOptions.
  std::string device{};                  ///< As in Capabilities. Empty in older files.
  int version = kCounterexampleVersion;  ///< The version of the file that was read.
};

std::string counterexample_text(const SavedFailure& failure);

/// Both throw InputError.
SavedFailure parse_counterexample(std::string_view text);
SavedFailure load_counterexample(const std::filesystem::path& path);

}  // namespace gradrig
