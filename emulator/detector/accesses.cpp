#include "emulator/detector/accesses.hpp"

#include "emulator/detector/bounds.hpp"
#include "emulator/detector/findings.hpp"
#include "emulator/detector/modules.hpp"
#include "emulator/detector/quick_path.hpp"
#include "emulator/detector/races.hpp"
#include "emulator/execution/block.hpp"
#include "emulator/execution/launch.hpp"
#include "emulator/extension.hpp"
#include "emulator/machine.hpp"
#include "emulator/program.hpp"
#include "emulator/runtime/properties.hpp"
#include "emulator/variables.hpp"

namespace gradrig::emulator {
namespace {

struct Download {
  std::span<const std::byte> range;
  Tick operation;
};

struct Windows {
  std::array<Window, Window::kCount> by_pc;
  std::vector<Window*> in_use;
};

// These bound all memory in which host accesses are checked, across every thread's machine.
constinit std::atomic<std::uintptr_t> first_watched = UINTPTR_MAX;
constinit std::atomic<std::uintptr_t> end_of_watched = 0;

thread_local constinit bool is_recording = true;

std::vector<Download>& downloads() { return per_machine<std::vector<Download>>(); }

/// PyTorch's tensors count as written, except the parts that `torch.empty` left unset.
void mark_borrowed_as_written(Region& region) {
  region.shadow.assume_written();
  for (const auto& [begin, end] : region.unwritten) {
    region.shadow.overwrite(begin, end - begin, Access());
  }
}

/// The emulator learns a kernel's static shared memory only as the kernel uses it.
void require_room_for_shared_memory() {
  const std::size_t fixed = running.shared->static_bytes();
  const std::size_t dynamic = running.launch->shared_bytes;
  const void* launch = history().running()->call_site;
  if ((fixed > properties().sharedMemPerBlock ||
       fixed + dynamic > running.launch->most_shared_bytes) &&
      is_first("shared", launch)) {
    report({"invalid-call",
            fmt::format("{} bytes of static and {} of dynamic shared memory are more than a block "
                        "may have",
                        fixed, dynamic),
            {place_of("launch", launch)},
            "the limit is 48 KiB, and cudaFuncSetAttribute can allow more dynamic memory"});
  }
}

/// Gives the running operation access to the region. Accesses before the returned tick are known to
/// precede the operation.
Tick enter(Region& region, int device) {
  expose(region);
  load_variable(region, device);
  if (region.space == Space::shared && running.shared->use(region)) {
    require_room_for_shared_memory();
  }
  if (region.is_borrowed && region.users.empty() && framework() != nullptr) {
    mark_borrowed_as_written(region);
  }
  const Tick start = history().running()->start;
  std::erase_if(region.users, [](Tick user) { return history().precedes_now(user); });
  region.users.push_back(start);
  return region.space == Space::shared || (region.users.size() == 1 && !region.host_can_use())
             ? start
             : 0;
}

/// Picks the slot for a read or an atomic. If none is free, the oldest and newest accesses stay.
Access& slot_for(Access access, std::span<Access> slots, Tick ordered_before) {
  const auto precedes = [&](Access other) {
    return other.tick() < ordered_before ||
           (ordered_before != 0 && running.thread != nullptr
                ? running.order->precedes_in_block(running.block->clock, access.thread(), other)
                : plainly_precedes(other));
  };
  Access& first = slots.front();
  Access& last = slots.back();
  if (!first.exists() || (first.kind() == access.kind() && precedes(first))) {
    return first;
  }
  if (!last.exists() || (last.kind() == access.kind() && precedes(last))) {
    return last;
  }
  if (first.kind() != last.kind()) {
    return first.kind() == access.kind() ? first : last;
  }
  return first.tick() > last.tick() ? first : last;
}

void record_in(std::span<Access> cell, const Use& use, Tick ordered_before) {
  const Access access = use.access;
  const auto is_unordered = [&](Access earlier) {
    return earlier.exists() && earlier.tick() >= ordered_before && check_order(use, earlier, cell);
  };
  const std::span<Access> slots = cell.subspan(1);
  const bool meets_write = is_unordered(cell[0]);
  Access kept = meets_write ? cell[0] : Access();
  for (const Access earlier : slots) {
    const bool may_conflict = is_read(access.kind())
                                  ? !is_read(earlier.kind())
                                  : access.kind() != Kind::atomic || earlier.kind() != Kind::atomic;
    if (may_conflict && is_unordered(earlier) && !kept.exists()) {
      kept = earlier;
    }
  }
  // A read that is exempt from races must not evict one that is not.
  const bool meets_atomic = is_atomic(kept.kind());
  if (is_write(access.kind())) {
    slots.back() = Access();
    slots.front() = kept;
    cell[0] = access;
  } else if (access.kind() != Kind::read || !meets_atomic || !site(access.site()).starts_swap) {
    slot_for(access, slots, ordered_before) = access;
    cell[0] = is_atomic(access.kind()) && !cell[0].exists() ? access : cell[0];
  }
}

template <typename Visit>
void for_each_cell_of(const Use& use, Visit visit) {
  use.region.shadow.for_each_cell(
      use.address - use.region.data.data(), use.bytes,
      [&](std::span<Access> cell, std::size_t, std::size_t) { visit(cell); });
}

__attribute__((flatten)) void record(const Use& use, Tick ordered_before) {
  if (!is_recording) {
    return;
  }
  if (running.thread == nullptr && is_write(use.access.kind()) && ordered_before != 0) {
    // This fill or copy is ordered after all earlier accesses.
    return use.region.shadow.overwrite(use.address - use.region.data.data(), use.bytes, use.access);
  }
  for_each_cell_of(use, [&](std::span<Access> cell) { record_in(cell, use, ordered_before); });
}

/// A read that is only partly unwritten may be of a struct's padding.
void report_unwritten(const Use& use, bool is_partly) {
  const Region& region = use.region;
  const char* kind = is_partly ? "partly-unwritten" : "unwritten";
  // The host also writes by code that is not instrumented, such as fread.
  const std::byte* word = use.address - (reinterpret_cast<std::uintptr_t>(use.address) % 8);
  const bool has_initial_value = region.space != Space::shared && !region.name.empty();
  if (has_initial_value ||
      (region.host_can_use() && (region.is_borrowed || !is_poison({word, 8})))) {
    return;
  }
  if (const void* pc = site(use.access.site()).pc; is_first(kind, pc)) {
    report({kind,
            fmt::format("read of {} memory that was {} written",
                        region.space == Space::shared ? "shared" : "global",
                        is_partly ? "only partly" : "never"),
            {place_now(is_read(use.access.kind()) ? "read" : "atomic", pc)},
            fmt::format("it uses {} bytes from byte {} of {}", use.bytes,
                        use.address - region.data.data(), region.description()),
            is_partly});
  }
}

void require_written(const Use& use) {
  bool has_written = false;
  bool has_unwritten = false;
  for_each_cell_of(use, [&](std::span<Access> cell) {
    (is_unwritten(cell[0]) ? has_unwritten : has_written) = true;
  });
  if (has_unwritten) {
    report_unwritten(use, has_written);
  }
}

__attribute__((noinline)) void on_host_access(const void* pc, const std::byte* address,
                                              std::size_t bytes, Kind kind) {
  const MachineLock lock;
  if (framework() != nullptr) {
    return history().running() == nullptr ? check_host_access_to_tensors(pc, address) : void();
  }
  const bool is_on_stream = history().running() != nullptr;  // True inside a host function.
  std::erase_if(downloads(), [](const Download& download) {
    return history().is_synchronized(download.operation);
  });
  for (const auto& [range, operation] : downloads()) {
    if (!is_on_stream && contains(range, address) && is_first("race", pc)) {
      report({"race",
              "race in host memory",
              {place_of(is_read(kind) ? "read by the host" : "write by the host", pc),
               place_of("write by copy", history().record(operation)->call_site)},
              "the host has not waited for the stream"});
    }
  }
  Region* region = region_near(address);
  if (region != nullptr && region->host_can_use() && !region->is_freed &&
      contains(region->data, address, bytes)) {
    record({*region, address, bytes, {history().now(), 0, site_at(pc, !is_on_stream), kind}}, 0);
  }
}

__attribute__((noinline)) void open(Window& window, const void* pc, const void* address,
                                    std::size_t bytes, Kind kind) {
  if (window.pc == nullptr) {
    per_machine<Windows>().in_use.push_back(&window);
  }
  window = {pc, bounds_in_kernel(pc, address, bytes, kind)};
  if (window.bounds.region != nullptr) {
    window.is_recorded = is_recording && !running.is_trial && running.launch->is_recorded;
    window.site = site_at(pc, false);
    window.is_logged =
        window.bounds.region->space != Space::shared &&
        (running.logs_all_writes || (window.is_recorded && is_write(kind) &&
                                     site(window.site).changed_in != history().running()->id));
    window.ordered_before = enter(*window.bounds.region, running.launch->device);
    if (!running.launch->is_recorded && !is_read(kind) &&
        window.bounds.region->space != Space::shared) {
      window.bounds.region->shadow.assume_written();
    }
  }
}

void note_start_of_swap(const Use& swap) {
  for_each_cell_of(swap, [&](std::span<Access> cell) {
    for (const Access earlier : cell) {
      if (earlier.kind() == Kind::read && earlier.tick() == swap.access.tick() &&
          earlier.thread() == swap.access.thread()) {
        site(earlier.site()).starts_swap = true;
      }
    }
  });
}

Region& region_of_range(const void* pointer) {
  Region* region = region_near(pointer);
  require(region != nullptr && !region->is_freed, "queued work uses memory that has been freed");
  return *region;
}

}  // namespace

__attribute__((noinline)) void on_access(const void* pc, const void* address, std::size_t bytes,
                                         Kind kind) {
  Running& now = running;
  const auto* first = static_cast<const std::byte*>(address);
  if (now.thread == nullptr) {
    return is_watched_on_host(address) ? on_host_access(pc, first, bytes, kind) : void();
  }
  if (contains({now.stack, Fiber::kStackBytes}, address)) {
    return;
  }
  Window& window = now.windows[Window::index_of(pc)];
  if (window.pc != pc || !contains(window.bounds.range, address, bytes)) {
    open(window, pc, address, bytes, kind);
  }
  if (window.bounds.region == nullptr) {
    return;
  }
  now.has_worked |= kind == Kind::read || kind == Kind::write;
  if (!is_read(kind) && now.has_unordered_write) {
    compare_written_values();
  }
  if (!is_read(kind) && window.is_logged) {
    now.writes->add(address, bytes, window.site);
  }
  if (!window.is_recorded) {
    return;
  }
  const Use use{*window.bounds.region,
                first,
                bytes,
                {now.history->now(), now.thread->rank, window.site, kind}};
  if (is_read(kind)) {
    require_written(use);
  }
  if (is_atomic(kind) && now.atomic == builtins::Atomic::compare_and_swap) {
    note_start_of_swap(use);
  }
  if (is_atomic(kind) && now.atomic != builtins::Atomic::exchange) {
    require_written(use);
  }
  now.thread_clock->has_just_fenced &= kind != Kind::write;
  record(use, window.ordered_before);
}

void note_swap_on_host(const void* address, std::size_t bytes) {
  if (running.thread != nullptr || !is_whole_program() || !is_watched_on_host(address)) {
    return;
  }
  const MachineLock lock;
  Region* region = region_near(address);
  if (region != nullptr && !region->is_freed && contains(region->data, address, bytes)) {
    note_start_of_swap({*region,
                        static_cast<const std::byte*>(address),
                        bytes,
                        {history().now(), 0, 0, Kind::atomic}});
  }
}

void use_range(const void* pointer, std::size_t bytes, Kind kind) {
  if (bytes > 0) {
    Region& region = region_of_range(pointer);
    const Tick ordered_before = enter(region, history().running()->device);
    const Access access(history().now(), 0, site_at(history().running()->call_site, false), kind);
    record({region, static_cast<const std::byte*>(pointer), bytes, access}, ordered_before);
  }
}

void use_for_copy(const void* to, const void* from, std::size_t bytes) {
  use_range(from, from == nullptr ? 0 : bytes, Kind::read);
  use_range(to, to == nullptr ? 0 : bytes, Kind::write);
  if (!is_recording || to == nullptr || from == nullptr ||
      region_of_range(from).space != Space::global) {
    return;
  }
  Region& source = region_of_range(from);
  const std::size_t offset = static_cast<const std::byte*>(from) - source.data.data();
  Runs runs;
  source.shadow.for_each_cell(offset, bytes,
                              [&](std::span<Access> cell, std::size_t begin, std::size_t end) {
                                if (is_unwritten(cell[0])) {
                                  add_run(runs, begin - offset, end - offset);
                                }
                              });
  for (const auto& [begin, end] : runs) {
    use_range(static_cast<const std::byte*>(to) + begin, end - begin, Kind::unwritten_write);
  }
}

void watch_host(std::span<const std::byte> range) {
  const auto first = reinterpret_cast<std::uintptr_t>(range.data());
  for (std::uintptr_t known = first_watched;
       first < known && !first_watched.compare_exchange_weak(known, first);) {
  }
  for (std::uintptr_t known = end_of_watched;
       first + range.size() > known &&
       !end_of_watched.compare_exchange_weak(known, first + range.size());) {
  }
}

void unwatch_host() {
  first_watched = UINTPTR_MAX;
  end_of_watched = 0;
}

bool is_watched_on_host(const void* address) {
  const auto place = reinterpret_cast<std::uintptr_t>(address);
  return place >= first_watched.load(std::memory_order_relaxed) &&
         place < end_of_watched.load(std::memory_order_relaxed);
}

void expect_download(std::span<const std::byte> range, Tick operation) {
  if (is_whole_program()) {
    watch_host(range);
    downloads().push_back({range, operation});
  }
}

void detect_races(bool detects) { is_recording = detects; }

bool detects_races() { return is_recording; }

void forget_windows() {
  auto& windows = per_machine<Windows>();
  for (Window* window : windows.in_use) {
    *window = {};
  }
  windows.in_use.clear();
  running.windows = windows.by_pc.data();
}

}  // namespace gradrig::emulator
