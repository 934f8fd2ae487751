#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace gradrig {

/// What a range of consecutive ranks, all in the same state, was doing.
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
  /// A search drops a `refused` case, and gives up on a subject whose `setup` always fails. It also
  /// drops a case with a call that only gloo rejects, unless the user asked for gloo's schedule.
  enum class Cause : std::uint8_t { step, setup, refused, not_on_gloo };

  Kind kind = Kind::exception;
  std::string message;
  std::optional<int> rank{};
  /// For a mismatch or deadlock: what the ranks were doing.
  std::vector<Activity> activities{};
  /// For a Python hook: its own source lines that led here.
  std::vector<std::string> source_lines{};
  /// See Violation::explained.
  bool explained = false;
  /// If set, the fault is not a failure. Names the situation that the subject is not meant for, or
  /// says why a finding is only a warning.
  std::string excuse{};
  /// Whether the run timed out. Each timeout costs seconds, so a search must limit them.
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
