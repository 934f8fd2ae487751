#include "emulator/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <deque>
#include <map>

#include "emulator/detector/accesses.hpp"
#include "emulator/execution/signals.hpp"
#include "emulator/extension.hpp"
#include "emulator/machine.hpp"
#include "emulator/runtime/properties.hpp"
#include "sim/base/huge_pages.hpp"

namespace gradrig::emulator {
namespace {

/// NaN in every floating-point type.
constexpr std::byte kPoison{0xFF};
/// Alternates with kPoison around the data, and in memory that the host can write unobserved. The
/// result is another NaN, which no program is likely to write.
constexpr std::byte kRarePoison{0xF9};
/// A gap costs only address space. An overrun is unlikely to jump it and land in other data.
constexpr std::size_t kLeastGap = std::size_t{1} << 20U;
/// Freed regions stay reserved, or the host would soon reuse their addresses.
constexpr std::size_t kFreedRegionsKept = 256;

std::size_t round_up(std::size_t size, std::size_t step) { return (size + step - 1) / step * step; }

std::byte poison_at(const std::byte& place) {
  return reinterpret_cast<std::uintptr_t>(&place) % 2 == 0 ? kRarePoison : kPoison;
}

struct Heap {
  Heap() = default;
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  ~Heap() {
    for (const auto& [start, region] : by_start) {
      if (!region.is_borrowed) {
        munmap(region.mapping.data(), region.mapping.size());
      }
    }
  }

  std::map<const void*, Region, std::greater<>> by_start;
  std::deque<std::span<std::byte>> freed;
  std::vector<Region*> exposed;
  std::vector<Region*> of_framework;
};

Heap& heap() { return per_machine<Heap>(); }

bool protect(std::span<std::byte> pages, int protection) {
  return mprotect(pages.data(), pages.size(), protection) == 0;
}

Region& borrow(Space space, std::span<std::byte> bytes, int device) {
  return heap().by_start[bytes.data()] = {.space = space,
                                          .device = device,
                                          .mapping = bytes,
                                          .pages = bytes,
                                          .data = bytes,
                                          .name = {},
                                          .shadow = Shadow(bytes.size(), false),
                                          .users = {},
                                          .is_borrowed = true};
}

Region* borrow_from_framework(const void* pointer) {
  std::optional<Framework::Memory> memory = framework()->memory_at(pointer);
  if (!memory) {
    return nullptr;
  }
  Region& region =
      borrow(memory->is_pinned ? Space::pinned : Space::global, memory->bytes, memory->device);
  region.unwritten = std::move(memory->unwritten);
  return heap().of_framework.emplace_back(&region);
}

}  // namespace

std::string Region::description() const {
  return name.empty() ? fmt::format("an allocation of {} bytes", data.size())
                      : fmt::format("{}, which has {} bytes", name, data.size());
}

Region* allocate(Space space, std::size_t bytes, int device) {
  install_signal_handlers();
  if (bytes > properties().totalGlobalMem * 64) {
    return nullptr;
  }
  const std::size_t padded = round_up(bytes, kAlignment);
  const std::size_t size = round_up(padded + kAlignment, sysconf(_SC_PAGESIZE));
  const std::size_t gap = kLeastGap + size;
  void* start = mmap(nullptr, size + (2 * gap), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) {
    return nullptr;
  }
  const std::span mapping(static_cast<std::byte*>(start), size + (2 * gap));
  const std::span pages = mapping.subspan(gap, size);
  if (!protect(pages, PROT_READ | PROT_WRITE)) {
    munmap(start, mapping.size());
    return nullptr;
  }
  prefer_huge_pages(pages.data(), pages.size());
  Region& region = heap().by_start[start] = {.space = space,
                                             .device = device,
                                             .mapping = mapping,
                                             .pages = pages,
                                             .data = pages.last(padded).first(bytes),
                                             .name = {},
                                             .shadow = Shadow(bytes, space == Space::shared),
                                             .users = {}};
  if (region.host_can_use()) {
    poison(region.data);
    watch_host(region.mapping);
  } else {
    std::ranges::fill(region.data, kPoison);
  }
  poison({region.data.data() - kAlignment, kAlignment});
  poison(pages.last(padded - bytes));
  if (region.is_protected()) {
    protect(pages, PROT_NONE);
  }
  return &region;
}

void release(Region& region) {
  conceal();
  if (region.space != Space::global) {
    protect(region.pages, PROT_NONE);
  }
  madvise(region.pages.data(), region.pages.size(), MADV_DONTNEED);
  region.is_freed = true;
  region.shadow = {};
  forget_windows();
  std::deque<std::span<std::byte>>& freed = heap().freed;
  freed.push_back(region.mapping);
  if (freed.size() > kFreedRegionsKept) {
    munmap(freed.front().data(), freed.front().size());
    heap().by_start.erase(freed.front().data());
    freed.pop_front();
  }
}

void register_host_memory(std::span<std::byte> bytes) {
  watch_host(borrow(Space::pinned, bytes, current_device()).data);
}

void unregister_host_memory(const void* first) { heap().by_start.erase(first); }

std::span<Region* const> borrowed_regions() { return heap().of_framework; }

void return_borrowed_regions() {
  for (const Region* region : std::exchange(heap().of_framework, {})) {
    heap().by_start.erase(region->data.data());
  }
}

void poison(std::span<std::byte> bytes) {
  for (std::byte& place : bytes) {
    place = poison_at(place);
  }
}

bool is_poison(std::span<const std::byte> bytes) {
  const std::size_t period = std::min<std::size_t>(2, bytes.size());
  return std::ranges::all_of(bytes.first(period),
                             [](const std::byte& place) { return place == poison_at(place); }) &&
         std::memcmp(bytes.data(), bytes.data() + period, bytes.size() - period) == 0;
}

Region* region_near(const void* pointer) {
  const auto found = heap().by_start.lower_bound(pointer);
  if (found != heap().by_start.end() && contains(found->second.mapping, pointer)) {
    return &found->second;
  }
  return framework() == nullptr ? nullptr : borrow_from_framework(pointer);
}

bool device_can_use(const Region& region, int device) {
  return region.space != Space::global || region.device == device ||
         machine().peer_access.contains({device, region.device});
}

bool host_can_use(const void* pointer) {
  const Region* region = region_near(pointer);
  return region == nullptr || region->host_can_use();
}

void require_on_device(std::string_view what, const void* pointer, std::size_t bytes, int device) {
  const Region* region = region_near(pointer);
  require(region != nullptr && !region->is_freed, "{} is not in device memory", what);
  require(device_can_use(*region, device), "{} is on device {}, but the work is on device {}", what,
          region->device, device);
  require(contains(region->data, pointer, bytes), "{} takes {} bytes from byte {} of {}", what,
          bytes, static_cast<const std::byte*>(pointer) - region->data.data(),
          region->description());
}

void expose(Region& region) {
  if (region.is_protected() && !std::exchange(region.is_exposed, true)) {
    if (!protect(region.pages, PROT_READ | PROT_WRITE)) {
      throw std::bad_alloc();
    }
    heap().exposed.push_back(&region);
  }
}

std::span<Region* const> exposed_regions() { return heap().exposed; }

void conceal() {
  for (Region* region : heap().exposed) {
    protect(region->pages, PROT_NONE);
    region->is_exposed = false;
  }
  heap().exposed.clear();
}

}  // namespace gradrig::emulator
