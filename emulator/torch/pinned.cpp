#include "pinned.hpp"

#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>

namespace gradrig::device {
namespace {

struct Pinned {
  std::map<Allocation*, bool> is_closed;
  struct sigaction earlier_segfault{};
};

Pinned& pinned() {
  static auto* const all = new Pinned;
  return *all;
}

std::size_t page_size() { return sysconf(_SC_PAGESIZE); }

void protect(const Allocation& allocation, const Span& span, int protection) {
  const std::size_t begin = span.begin / page_size() * page_size();
  mprotect(allocation.data + begin, span.end - begin, protection);
}

void open_pages(Allocation& allocation) {
  if (std::exchange(pinned().is_closed[&allocation], false)) {
    protect(allocation, {0, allocation.size}, PROT_READ | PROT_WRITE);
  }
}

// A protected page can hold bytes that no stream uses. The host then single-steps one instruction
// with the page open. Only x86 can do that; elsewhere the page stays open until the next wait or
// copy.
#ifdef __x86_64__
constexpr greg_t kTrapFlag = 0x100;

bool is_write(const ucontext_t& context) { return (context.uc_mcontext.gregs[REG_ERR] & 2) != 0; }

void set_stepping(ucontext_t& context, bool steps) {
  greg_t& flags = context.uc_mcontext.gregs[REG_EFL];
  flags = steps ? flags | kTrapFlag : flags & ~kTrapFlag;
}
#else
bool is_write(const ucontext_t& /*context*/) { return false; }
void set_stepping(ucontext_t& /*context*/, bool /*steps*/) {}
#endif

/// A wide load may start just past the end, in the last page.
Allocation* pinned_around(const char* address) {
  const std::scoped_lock lock(machine().mutex);
  Allocation* allocation =
      allocation_at(address - (reinterpret_cast<std::uintptr_t>(address) % page_size()));
  return allocation != nullptr && allocation->is_pinned ? allocation : nullptr;
}

void on_trap(int /*signal*/, siginfo_t* /*trap*/, void* context) {
  set_stepping(*static_cast<ucontext_t*>(context), false);
  close_busy_pinned_memory();
}

void on_segfault(int /*signal*/, siginfo_t* fault, void* untyped) {
  auto& context = *static_cast<ucontext_t*>(untyped);
  Allocation* allocation = pinned_around(static_cast<char*>(fault->si_addr));
  if (allocation == nullptr) {
    sigaction(SIGSEGV, &pinned().earlier_segfault, nullptr);  // The access then faults again.
    return;
  }
  const char* line = machine().source_line();
  const std::scoped_lock lock(machine().mutex);
  const std::size_t offset = static_cast<char*>(fault->si_addr) - allocation->data;
  allocation->process->host_access(*allocation, offset, is_write(context), line);
  open_pages(*allocation);
  set_stepping(context, true);
}

/// Installs the handler again, since Python's faulthandler may have replaced it.
void handle(int signal, void (*handler)(int, siginfo_t*, void*)) {
  struct sigaction own{};
  struct sigaction earlier{};
  own.sa_sigaction = handler;
  own.sa_flags = SA_SIGINFO;
  sigaction(signal, &own, &earlier);
  if (signal == SIGSEGV && earlier.sa_sigaction != handler) {
    pinned().earlier_segfault = earlier;
  }
}

}  // namespace

void watch_pinned(Allocation& allocation) { pinned().is_closed[&allocation] = false; }

void forget_pinned(Allocation& allocation) { pinned().is_closed.erase(&allocation); }

void close_busy_pinned_memory() {
  const std::scoped_lock lock(machine().mutex);
  bool handles_signals = false;
  for (auto& [allocation, is_closed] : pinned().is_closed) {
    const Process& process = *allocation->process;
    const auto is_done = [&](const Access& access) { return process.is_done(access.operation); };
    if (std::erase_if(allocation->accesses, is_done) > 0) {
      open_pages(*allocation);
    }
    if (is_closed || allocation->accesses.empty()) {
      continue;
    }
    if (!std::exchange(handles_signals, true)) {
      handle(SIGSEGV, on_segfault);
      handle(SIGTRAP, on_trap);
    }
    is_closed = true;
    for (const bool writes : {false, true}) {
      for (const Access& access : allocation->accesses) {
        if (access.writes == writes) {
          protect(*allocation, access.span, writes ? PROT_NONE : PROT_READ);
        }
      }
    }
  }
}

void open_pinned_memory() {
  const std::scoped_lock lock(machine().mutex);
  for (const auto& [allocation, is_closed] : pinned().is_closed) {
    open_pages(*allocation);
  }
}

}  // namespace gradrig::device
