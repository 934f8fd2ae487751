#pragma once

#include <array>
#include <atomic>
#include <csignal>

namespace gradrig::cli {

/// From now on Ctrl-C and SIGTERM leave no draft behind, and a limit on file size is an error.
void clean_up_on_signals();
/// Restores the handlers that Ctrl-C and SIGTERM had before any clean_up_on_signals().
void restore_signals();

/// While this lives, Ctrl-C and SIGTERM only set a flag. A second signal, over a second later, ends
/// the program.
class Interruption {
 public:
  Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  static const std::atomic<bool>& flag();

 private:
  std::array<struct sigaction, 2> previous_{};
};

}  // namespace gradrig::cli
