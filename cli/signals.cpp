#include "cli/signals.hpp"

#include <chrono>
#include <map>

#include "datasets/files.hpp"

namespace gradrig::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::array kEndings{SIGINT, SIGTERM};

std::atomic<bool> interrupted = false;
std::atomic<Clock::time_point> interrupted_at;
std::map<int, struct sigaction> first_handlers;

void end_by(int signal) {
  remove_drafts();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

// One request may arrive twice: `timeout` signals its child, and then the whole group.
void note_interruption(int signal) {
  if (!interrupted) {
    interrupted_at = Clock::now();
    interrupted = true;
  } else if (Clock::now() - interrupted_at.load() > std::chrono::seconds(1)) {
    end_by(signal);
  }
}

/// Returns the previous handler. A signal that the parent process set to be ignored stays ignored.
struct sigaction handle(int signal, void (*handler)(int)) {
  struct sigaction previous{};
  sigaction(signal, nullptr, &previous);
  if (previous.sa_handler != SIG_IGN) {
    struct sigaction action{};
    action.sa_handler = handler;
    action.sa_flags = SA_RESTART;
    sigaction(signal, &action, nullptr);
  }
  return previous;
}

}  // namespace

void clean_up_on_signals() {
  for (const int signal : kEndings) {
    first_handlers.emplace(signal, handle(signal, end_by));
  }
  std::signal(SIGXFSZ, SIG_IGN);
}

void restore_signals() {
  for (const auto& [signal, handler] : first_handlers) {
    sigaction(signal, &handler, nullptr);
  }
  first_handlers.clear();
}

Interruption::Interruption() {
  interrupted = false;
  for (std::size_t i = 0; i < kEndings.size(); ++i) {
    previous_[i] = handle(kEndings[i], note_interruption);
  }
}

Interruption::~Interruption() {
  for (std::size_t i = 0; i < kEndings.size(); ++i) {
    sigaction(kEndings[i], &previous_[i], nullptr);
  }
}

const std::atomic<bool>& Interruption::flag() { return interrupted; }

}  // namespace gradrig::cli
