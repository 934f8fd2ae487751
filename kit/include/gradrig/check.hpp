// `gradrig check` and `gradrig replay` as functions. Link to gradrig::check.
//
//     const gradrig::Report report = gradrig::check({.hook = "topk:density=0.1"}, {.cases = 200});
#pragma once

#include <gradrig/check_options.hpp>
#include <gradrig/error.hpp>
#include <gradrig/verdict.hpp>
#include <map>
#include <string>
#include <vector>

namespace gradrig {

struct Report {
  struct Property {
    Verdict verdict;
    std::string message{};  ///< What went wrong, if it failed.
    std::string file{};     ///< Its counterexample, if one was saved.
  };

  Verdict verdict;
  std::map<std::string, Property> properties{};
  std::string text{};  ///< As the command prints it.
  std::string json{};
  std::vector<std::string> notes{};  ///< What the command would print on stderr.
};

/// Both throw InputError for options or files that make no sense, or that the subject refuses, and
/// MachineError for what this machine cannot do.
[[nodiscard, gnu::visibility("default")]] Report check(const Target& target,
                                                       const CheckOptions& options = {});
/// Replays the saved case, with the overrides in `target`.
[[nodiscard, gnu::visibility("default")]] Report replay(const std::filesystem::path& file,
                                                        const Target& target = {});

}  // namespace gradrig
