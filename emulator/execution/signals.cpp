#include "emulator/execution/signals.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "emulator/detector/bounds.hpp"
#include "emulator/detector/findings.hpp"
#include "emulator/detector/modules.hpp"
#include "emulator/execution/block.hpp"
#include "emulator/execution/launch.hpp"
#include "emulator/extension.hpp"
#include "emulator/machine.hpp"
#include "emulator/program.hpp"

// Both handlers act only on signals in the program's own code, never inside the emulator or the
// allocator, so they may safely call both.

namespace gradrig::emulator {
namespace {

constexpr int kTicksPerSecond = 20;

struct sigaction previous_handler;
std::atomic<bool> has_hung = false;

/// This thread's timer of CPU time. A forked process needs a new one.
struct Timer {
  timer_t id{};
  bool exists = false;
  std::atomic<bool> runs = false;
  std::atomic<bool> watches = false;
  std::uint64_t finished_threads = 0;
  int idle_ticks = 0;
};

thread_local constinit Timer timer;

/// Separate from the Timer, which must outlive it, since a program's last kernels run at exit.
struct TimerOwner {
  TimerOwner() = default;
  TimerOwner(const TimerOwner&) = delete;
  TimerOwner& operator=(const TimerOwner&) = delete;
  ~TimerOwner() {
    if (std::exchange(timer.exists, false)) {
      timer_delete(timer.id);
      timer.runs = false;
    }
  }
};

/// An address just past the interrupted instruction's start, to be used like a return address.
const void* pc_of(void* context) {
  const mcontext_t& registers = static_cast<ucontext_t*>(context)->uc_mcontext;
#ifdef __aarch64__
  const auto pc = registers.pc;
#else
  const auto pc = registers.gregs[REG_RIP];
#endif
  return reinterpret_cast<const void*>(pc + 1);  // NOLINT(performance-no-int-to-ptr)
}

/// Aborting a kernel never returns from the handler, so the signal must be unblocked by hand.
void unblock(void* context) {
  pthread_sigmask(SIG_SETMASK, &static_cast<ucontext_t*>(context)->uc_sigmask, nullptr);
}

void on_bad_access(int signal, siginfo_t* info, void* context) {
  // A kernel's host thread already holds the lock, and never returns here if the kernel aborts.
  std::optional<MachineLock> lock;
  if (running.thread == nullptr) {
    lock.emplace();
  }
  Region* region = region_near(info->si_addr);
  if (running.thread != nullptr) {
    unblock(context);
    // A fault with no address means a misaligned vector instruction or a corrupt return address.
    if (info->si_code == SI_KERNEL && running.launch->call.kernel != nullptr) {
      const KernelFinding::Place place = place_now("used", pc_of(context));
      report_fatal(
          place.line > 0
              ? KernelFinding{"misaligned", "misaligned access", {place}}
              : KernelFinding{"out-of-bounds", "a kernel wrote past a local array", {place}});
      abort_kernel();
    }
    const bool was_concealed = region != nullptr && region->is_protected() && !region->is_exposed;
    bounds_in_kernel(pc_of(context), info->si_addr, 1, Kind::read);
    if (!was_concealed) {
      report_fatal(
          {"out-of-bounds", "a kernel wrote to a constant", {place_now("write", pc_of(context))}});
      abort_kernel();
    }
  } else if (region == nullptr) {
    sigaction(signal, &previous_handler, nullptr);  // Not ours: the access repeats and crashes.
  } else {
    const bool is_device_memory = !region->host_can_use();
    report_fatal(
        {is_device_memory ? "device-pointer" : "out-of-bounds",
         is_device_memory
             ? "the host read or wrote device memory"
             : "the host went outside pinned or managed memory, or used it after freeing it",
         {place_of("used", pc_of(context))}});
    if (region->is_freed || region->is_exposed || !is_device_memory ||
        !contains(region->pages, info->si_addr)) {
      sigaction(signal, &previous_handler, nullptr);
    } else {
      expose(*region);
    }
  }
}

/// Half of a plugin's timeout, so that the kernel is blamed first. Once a hang is known, shrinking
/// only has to reproduce it.
double most_seconds() { return patience_seconds() * (has_hung ? 0.25 : 4); }

/// Whether `pc` is in the kernel's own code, and not in a library or a stub that calls one.
bool is_in_kernel(const void* pc) {
  const builtins::KernelCall& call = running.launch->call;
  return is_in_same_module(pc, reinterpret_cast<const void*>(call.run_thread)) &&
         (call.kernel == nullptr || place_of("", pc).line > 0);
}

void run_timer(bool runs) {
  if (timer.runs.exchange(runs) != runs) {
    const long nanoseconds = runs ? 1'000'000'000 / kTicksPerSecond : 0;
    const itimerspec period{{0, nanoseconds}, {0, nanoseconds}};
    timer_settime(timer.id, 0, &period, nullptr);
  }
}

void on_timer(int /*signal*/, siginfo_t* /*info*/, void* context) {
  if (!timer.watches) {
    return run_timer(false);
  }
  if (std::exchange(timer.finished_threads, running.finished_threads) != running.finished_threads) {
    timer.idle_ticks = 0;
  }
  if (++timer.idle_ticks > most_seconds() * kTicksPerSecond && running.thread != nullptr &&
      is_in_kernel(pc_of(context))) {
    has_hung = true;
    unblock(context);
    report_fatal({"hang",
                  "a kernel never ends",
                  {place_now("runs", pc_of(context))},
                  "a flag that it waits for must be volatile or atomic; if it is only slow, set "
                  "GRADRIG_PATIENCE to more seconds"});
    abort_kernel();
  }
}

void handle(int signal, void (*handler)(int, siginfo_t*, void*), struct sigaction* previous) {
  struct sigaction action{};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(signal, &action, previous);
}

}  // namespace

void install_signal_handlers() {
  [[maybe_unused]] static const bool installed = [] {
    if (framework() == nullptr) {
      handle(SIGSEGV, on_bad_access, &previous_handler);
    }
    handle(SIGVTALRM, on_timer, nullptr);
    return pthread_atfork(nullptr, nullptr, [] { timer.runs = timer.exists = false; }) == 0;
  }();
}

HangWatch::HangWatch() : borrows_handler_(framework() != nullptr) {
  install_signal_handlers();
  if (borrows_handler_) {
    handle(SIGSEGV, on_bad_access, &previous_handler);
  }
  thread_local const TimerOwner owner;
  if (!std::exchange(timer.exists, true)) {
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = SIGVTALRM;
    event._sigev_un._tid = static_cast<pid_t>(syscall(SYS_gettid));  // glibc 2.28 has no gettid.
    timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer.id);
  }
  timer.idle_ticks = 0;
  timer.watches = true;
  run_timer(true);
}

// Stopping the timer costs more than a small kernel, so leave that to its next tick. A user's
// program must get no signal in its own code, so there the timer is stopped at once.
HangWatch::~HangWatch() {
  timer.watches = false;
  if (is_machine_shared()) {
    run_timer(false);
  }
  if (borrows_handler_) {
    sigaction(SIGSEGV, &previous_handler, nullptr);
  }
}

}  // namespace gradrig::emulator
