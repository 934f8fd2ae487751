#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace gradrig {

/// What a run of like ranks was doing.
struct Activity {
  int first_rank;
  int last_rank;
  std::string text;

  /// "rank 2", or "ranks 0-1"
  [[nodiscard]] std::string ranks() const {
    return first_rank == last_rank
               ? "rank " + std::to_string(first_rank)
               : "ranks " + std::to_string(first_rank) + "-" + std::to_string(last_rank);
  }
};

/// Why an iteration could not finish.
struct Fault {
  enum class Kind : std::uint8_t { exception, mismatch, deadlock, crash };
  /// A search gives up a case that is `refused`, and a subject whose `setup` always fails. It also
  /// gives up a call that only gloo refuses, unless the user has asked for gloo's schedule.
  enum class Cause : std::uint8_t { step, setup, refused, not_on_gloo };

  Kind kind = Kind::exception;
  std::string message;
  std::optional<int> rank{};
  /// For a mismatch or deadlock: what the ranks were doing.
  std::vector<Activity> activities{};
  /// For a Python hook: its own source lines that led here.
  std::vector<std::string> source_lines{};
  /// As in Violation.
  bool explained = false;
  /// If set, this is no failure. It names what the subject is not for, or why a finding is a
  /// warning.
  std::string excuse{};
  /// Whether the run was given up after a wait of seconds, which a search must not repeat freely.
  bool hung = false;
  Cause cause = Cause::step;
  /// For a finding in a kernel: its kind, such as "race".
  std::string code{};

  [[nodiscard]] std::vector<std::string> details() const {
    std::vector<std::string> lines = source_lines;
    for (const Activity& activity : activities) {
      lines.push_back(activity.ranks() + ": " + activity.text);
    }
    return lines;
  }
};

/// Thrown by a hook that knows more of its fault than an exception's message can say.
struct FaultError : std::runtime_error {
  explicit FaultError(const Fault& fault) : std::runtime_error(fault.message), fault(fault) {}

  Fault fault;
};

}  // namespace gradrig
