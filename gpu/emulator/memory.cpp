#include "gpu/emulator/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <deque>
#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "gpu/emulator/machine.hpp"

namespace gradrig::emulator {
namespace {

/// NaN in every floating-point type.
constexpr std::byte kPoison{0xFF};
/// Alternates with the poison in the few bytes round an allocation that no guard page can cover.
/// That is another NaN, so that poison copied past the end shows.
constexpr std::byte kEdgeLow{0xF9};
constexpr std::size_t kEdge = 64;
/// The widest load. Hardware aligns to 256, which would hide short overruns.
constexpr std::size_t kAlignment = 16;

std::size_t round_up(std::size_t size, std::size_t step) { return (size + step - 1) / step * step; }

std::size_t page_size() { return sysconf(_SC_PAGESIZE); }

/// A guard page, the pages that hold the data at their very end, and another guard page.
struct Allocation {
  std::span<std::byte> mapping;
  std::span<std::byte> data;
  int device = 0;
  bool exposed = false;

  [[nodiscard]] std::span<std::byte> pages() const {
    return mapping.subspan(page_size(), mapping.size() - (2 * page_size()));
  }
  [[nodiscard]] std::array<std::span<std::byte>, 2> edges() const {
    return {{{data.data() - kEdge, kEdge},
             {std::to_address(data.end()), std::to_address(pages().end())}}};
  }
};

std::byte edge_value(const std::byte& place) {
  return reinterpret_cast<std::uintptr_t>(&place) % 2 == 0 ? kEdgeLow : kPoison;
}

bool contains(std::span<std::byte> range, const void* pointer) {
  return !std::less<const void*>{}(pointer, range.data()) &&
         std::less<const void*>{}(pointer, std::to_address(range.end()));
}

/// The latest freed mappings. They stay reserved and protected, or the host would soon be given
/// their addresses, and a kernel that used one would go unnoticed.
class Quarantine {
 public:
  Quarantine() = default;
  Quarantine(const Quarantine&) = delete;
  Quarantine& operator=(const Quarantine&) = delete;
  ~Quarantine() { shrink_to(0); }

  void add(std::span<std::byte> mapping) {
    constexpr std::size_t kMostBytes = std::size_t{4} << 20U;
    shrink_to(kMostBytes);
    mappings_.push_back(mapping);
    bytes_ += mapping.size();
  }

 private:
  void shrink_to(std::size_t most) {
    for (; bytes_ > most; mappings_.pop_front()) {
      munmap(mappings_.front().data(), mappings_.front().size());
      bytes_ -= mappings_.front().size();
    }
  }

  std::deque<std::span<std::byte>> mappings_;
  std::size_t bytes_ = 0;
};

struct Heap {
  Quarantine freed;
  std::map<const void*, Allocation, std::greater<>> by_start;
  std::vector<Allocation*> exposed;
  RunningKernel kernel;

  Allocation* find(const void* pointer) {
    const auto found = by_start.lower_bound(pointer);
    return found != by_start.end() && contains(found->second.mapping, pointer) ? &found->second
                                                                               : nullptr;
  }

  void expose(Allocation& allocation, std::span<std::byte> range) {
    if (mprotect(range.data(), range.size(), PROT_READ | PROT_WRITE) != 0) {
      throw std::bad_alloc();
    }
    if (!std::exchange(allocation.exposed, true)) {
      exposed.push_back(&allocation);
    }
  }
};

Heap& heap() {
  thread_local Heap heap;
  return heap;
}

std::string overrun(const Allocation& allocation) {
  return fmt::format("a kernel went outside an allocation of {} bytes", allocation.data.size());
}

struct sigaction previous_handler;

// The signal is raised by a plain load or store, never inside the emulator's or the allocator's
// own bookkeeping, so the handler may use both.
void on_bad_access(int signal, siginfo_t* info, void* context) {
  Allocation* allocation = heap().find(info->si_addr);
  const RunningKernel kernel = heap().kernel;
  // A kernel is aborted by leaving the handler, and then nothing else would unblock the signal.
  const auto abort_kernel = [&](std::string cause) {
    machine().fault(std::move(cause));
    pthread_sigmask(SIG_SETMASK, &static_cast<ucontext_t*>(context)->uc_sigmask, nullptr);
    kernel.abort();
  };
  if (kernel.abort == nullptr && allocation == nullptr) {
    sigaction(signal, &previous_handler, nullptr);  // Not ours: the access now repeats and crashes.
  } else if (kernel.abort == nullptr) {
    machine().fault("the host read or wrote device memory");
    heap().expose(*allocation, allocation->mapping);
  } else if (allocation == nullptr) {
    abort_kernel("a kernel used an address that is in no allocation");
  } else if (allocation->device != kernel.device) {
    abort_kernel(fmt::format("a kernel on device {} used the memory of device {}", kernel.device,
                             allocation->device));
  } else if (!contains(allocation->pages(), info->si_addr)) {
    abort_kernel(overrun(*allocation));
  } else {
    heap().expose(*allocation, allocation->pages());
  }
}

void install_handler() {
  struct sigaction action{};
  action.sa_sigaction = on_bad_access;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, &previous_handler);
}

}  // namespace

void* allocate(std::size_t bytes, int device) {
  static std::once_flag installed;
  std::call_once(installed, install_handler);

  const std::size_t padded = round_up(bytes, kAlignment);
  const std::size_t size = round_up(padded + kEdge, page_size()) + (2 * page_size());
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) {
    return nullptr;
  }
  Allocation& allocation = heap().by_start[start];
  allocation.mapping = {static_cast<std::byte*>(start), size};
  allocation.data = allocation.pages().last(padded).first(bytes);
  allocation.device = device;
  std::ranges::fill(allocation.pages(), kPoison);
  for (const std::span<std::byte> edge : allocation.edges()) {
    for (std::byte& place : edge) {
      place = edge_value(place);
    }
  }
  mprotect(start, size, PROT_NONE);
  return allocation.data.data();
}

void release(void* pointer) {
  const Allocation* allocation = heap().find(pointer);
  require(allocation != nullptr && allocation->data.data() == pointer,
          "cudaFree was given a pointer that cudaMalloc did not return");
  conceal();
  const std::span<std::byte> mapping = allocation->mapping;
  heap().by_start.erase(mapping.data());
  heap().freed.add(mapping);
}

int device_of(const void* pointer) {
  const Allocation* allocation = heap().find(pointer);
  return allocation == nullptr ? -1 : allocation->device;
}

void require_on_device(std::string_view what, const void* pointer, std::size_t bytes, int device) {
  const Allocation* allocation = heap().find(pointer);
  require(allocation != nullptr, "{} is not in device memory", what);
  require(allocation->device == device, "{} is on device {}, but the work is on device {}", what,
          allocation->device, device);
  const std::ptrdiff_t offset = static_cast<const std::byte*>(pointer) - allocation->data.data();
  require(offset >= 0 && offset + bytes <= allocation->data.size(),
          "{} takes {} bytes from byte {} of an allocation of {}", what, bytes, offset,
          allocation->data.size());
}

void expose(const void* pointer) {
  Allocation* allocation = heap().find(pointer);
  require(allocation != nullptr, "queued work uses memory that has been freed");
  if (!allocation->exposed) {
    heap().expose(*allocation, allocation->pages());
  }
}

void check_edges() {
  const auto intact = [](const std::byte& place) { return place == edge_value(place); };
  for (const Allocation* allocation : heap().exposed) {
    for (const std::span<std::byte> edge : allocation->edges()) {
      if (!std::ranges::all_of(edge, intact)) {
        machine().fault(overrun(*allocation));
      }
    }
  }
}

void conceal() {
  for (Allocation* allocation : heap().exposed) {
    mprotect(allocation->mapping.data(), allocation->mapping.size(), PROT_NONE);
    allocation->exposed = false;
  }
  heap().exposed.clear();
}

void set_running_kernel(RunningKernel kernel) { heap().kernel = kernel; }

}  // namespace gradrig::emulator
