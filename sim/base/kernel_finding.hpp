#pragma once

#include <string>
#include <vector>

namespace gradrig {

/// A bug in GPU code, as the emulator reports it. docs/kernels.md lists the kinds.
struct KernelFinding {
  /// A source line, and the thread that ran it.
  struct Place {
    std::string action;  ///< Such as "read", or "launch".
    std::string file{};
    int line = 0;
    std::string caller{};  ///< FILE:LINE, if the line is in a function that was inlined.
    std::string kernel{};  ///< Empty on the host.
    std::string block{};   ///< As "3", or "(3, 1, 0)".
    std::string thread{};
  };

  std::string kind;
  std::string message;
  std::vector<Place> places{};
  std::string cause{};
  bool is_warning = false;

  /// Empty if no kernel is to blame.
  [[nodiscard]] std::string kernel() const;
  [[nodiscard]] std::string title() const;
  [[nodiscard]] std::vector<std::string> details() const;
  /// Whether `other` has the same kind and source lines.
  [[nodiscard]] bool repeats(const KernelFinding& other) const;
};

}  // namespace gradrig
