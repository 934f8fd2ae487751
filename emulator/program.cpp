#include "emulator/program.hpp"

#include <fmt/ranges.h>

#include <cstdlib>

#include "emulator/detector/findings.hpp"
#include "emulator/machine.hpp"
#include "emulator/sanitize/log.hpp"
#include "emulator/streams.hpp"

namespace gradrig::emulator {
namespace {

struct Program {
  const char* log =
      std::getenv(sanitize::kLogVariable);  // NOLINT(concurrency-mt-unsafe): before main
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
  append(sanitize::Summary{machine().kernels_run + machine().nccl_kernels_run,
                           program->orders_by_fences});
  std::fflush(nullptr);
}

/// Streams are lazy, so what the program never waited for has yet to run.
void finish_program() {
  const MachineLock lock;
  if (history().running() == nullptr) {
    synchronize_all_devices();
  }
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

}  // namespace gradrig::emulator

bool gradrig::builtins::start_program() {
  emulator::program = new emulator::Program;
  emulator::share_machine();
  // NOLINTBEGIN(concurrency-mt-unsafe): before main
  const char* devices = std::getenv(sanitize::kDevicesVariable);
  emulator::machine().device_count = devices == nullptr ? sanitize::kDevices : std::stoi(devices);
  emulator::machine().reverses_order = std::getenv(sanitize::kReversedVariable) != nullptr;
  // NOLINTEND(concurrency-mt-unsafe)
  return std::atexit(emulator::finish_program) == 0;
}
