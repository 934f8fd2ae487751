#include "emulator/program.hpp"

#include <fmt/ranges.h>

#include <cstdlib>
#include <thread>

#include "emulator/detector/findings.hpp"
#include "emulator/machine.hpp"
#include "emulator/sanitize/log.hpp"
#include "emulator/streams.hpp"

namespace gradrig::emulator {
namespace {

struct Program {
  const char* log =
      std::getenv(sanitize::kLogVariable);  // NOLINT(concurrency-mt-unsafe): before main
  std::thread::id thread = std::this_thread::get_id();
  bool has_failed = false;
  bool orders_by_fences = false;
};

Program* program = nullptr;

template <typename Entry>
void append(const Entry& entry) {
  if (program->log != nullptr) {
    sanitize::append_to_log(program->log, entry);
  }
}

void log_summary() {
  append(sanitize::Summary{machine().kernels_run, program->orders_by_fences});
  std::fflush(nullptr);
}

/// Streams are lazy, so what the program never waited for has yet to run.
void finish_program() {
  synchronize_all_devices();
  if (machine().faulted && !program->has_failed) {
    publish({"invalid-call", machine().message});
  }
  if (program->has_failed && program->log == nullptr) {
    end_program();
  }
  log_summary();
}

}  // namespace

bool is_whole_program() { return program != nullptr; }

void publish(const KernelFinding& finding) {
  program->has_failed = program->has_failed || !finding.is_warning;
  append(finding);
  if (program->log == nullptr) {
    fmt::print(stderr, "{}{}\n  {}\n", finding.is_warning ? "warning: " : "", finding.title(),
               fmt::join(finding.details(), "\n  "));
  }
}

void end_program() {
  log_summary();
  std::_Exit(1);
}

void note_order_by_fence() {
  if (program != nullptr) {
    program->orders_by_fences = true;
  }
}

void require_programs_thread() {
  if (program != nullptr && program->thread != std::this_thread::get_id()) {
    end_unsupported("CUDA on a second host thread", machine().call_site);
  }
}

}  // namespace gradrig::emulator

bool gradrig::builtins::start_program() {
  emulator::program = new emulator::Program;
  emulator::machine().device_count = 2;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): before main
  emulator::machine().reverses_order = std::getenv(sanitize::kReversedVariable) != nullptr;
  return std::atexit(emulator::finish_program) == 0;
}
