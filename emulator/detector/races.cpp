#include "emulator/detector/races.hpp"

#include <unordered_map>

#include "emulator/detector/findings.hpp"
#include "emulator/detector/modules.hpp"
#include "emulator/execution/block.hpp"
#include "emulator/machine.hpp"
#include "emulator/program.hpp"

namespace gradrig::emulator {
namespace {

struct Sites {
  /// The first two stand for all that find no room.
  std::vector<Site> all{{nullptr, false}, {nullptr, true}};
  std::array<std::unordered_map<const void*, unsigned>, 2> by_pc;
};

struct UnorderedWrite {
  Use use;
  Access earlier;
  std::vector<std::byte> before;
};

/// It is no race if threads turn out to spin on that variable.
struct VolatileRace {
  Access read;
  Access write;
  KernelFinding finding;
};

std::vector<UnorderedWrite>& unordered_writes() {
  return per_thread<std::vector<UnorderedWrite>>();
}

bool is_of_running_kernel(Access access) {
  return running.thread != nullptr && access.tick() >= history().running()->start;
}

/// A volatile variable is a flag if its writer is atomic or has fenced, or if threads spin on it.
/// The plain read that starts a loop of atomicCAS is NVIDIA's own idiom.
bool is_flag(Access read, Access write) {
  if (read.kind() != Kind::volatile_read) {
    return read.kind() == Kind::read && is_atomic(write.kind()) && site(read.site()).starts_swap;
  }
  return is_atomic(write.kind()) || write.kind() == Kind::flag_write ||
         (write.kind() == Kind::volatile_write &&
          (site(read.site()).uses_flag || site(write.site()).uses_flag));
}

bool may_meet(Access now, Access earlier, std::span<const Access> cell) {
  const auto is_kernels_atomic = [](Access access) {
    return access.kind() == Kind::atomic || access.kind() == Kind::flag_write;
  };
  if (is_atomic(now.kind()) && is_atomic(earlier.kind())) {
    return (now.kind() == Kind::atomic && earlier.kind() == Kind::atomic) ||
           running.order->is_of_block(running.block->clock, earlier);
  }
  // The thread that an atomic has told that it is the last may reset the counter.
  const auto is_own_atomic = [&](Access other) {
    return is_atomic(other.kind()) && other.thread() == now.thread() &&
           other.tick() >= earlier.tick() &&
           running.order->is_of_block(running.block->clock, other);
  };
  if (is_write(now.kind()) && is_atomic(earlier.kind()) && is_of_running_kernel(earlier) &&
      std::ranges::any_of(cell, is_own_atomic)) {
    note_order_by_fence();
    return true;
  }
  return is_flag(now, earlier) || is_flag(earlier, now) ||
         (is_kernels_atomic(now) && is_kernels_atomic(earlier) && now.kind() != earlier.kind());
}

std::string action_of(Kind kind) {
  if (is_atomic(kind)) {
    return "atomic";
  }
  return is_read(kind) ? "read" : "write";
}

void add_places(KernelFinding& finding, Access access, bool with_launch) {
  const Site& own = site(access.site());
  const History::Record* operation =
      own.is_on_host ? nullptr : history().record_running_at(access.tick());
  const bool is_kernel = operation != nullptr && !operation->turns.empty();
  std::string action = action_of(access.kind());
  if (!is_kernel) {
    action += fmt::format(" by {}", operation == nullptr ? "the host" : operation->name);
  }
  finding.places.push_back(place_in(operation, access.tick(), access.thread(), action, own.pc));
  if (is_kernel && with_launch) {
    finding.places.push_back(place_of("launch", operation->call_site));
  }
}

std::string missing_order(Access now, Access earlier) {
  if (site(now.site()).is_on_host || site(earlier.site()).is_on_host) {
    return "the host has not waited for the stream";
  }
  if (!is_of_running_kernel(earlier)) {
    return "they are on two streams, and no event or synchronisation orders them";
  }
  if (!running.order->is_of_block(running.block->clock, earlier)) {
    return is_atomic(now.kind()) && is_atomic(earlier.kind())
               ? "they are in two blocks, and an atomic's scope is only its own"
               : "they are in two blocks, and no __threadfence with an atomic orders them";
  }
  return now.thread() / warpSize == earlier.thread() / warpSize
             ? "no barrier or __syncwarp lies between them; the lanes of a warp do not run in step"
             : "no barrier lies between them";
}

void report_race(const Use& use, Access earlier, bool is_same_value) {
  const char* kind = is_same_value ? "same-value-writes" : "race";
  if (!is_first(kind, site(use.access.site()).pc, site(earlier.site()).pc)) {
    return;
  }
  const char* space = use.region.space == Space::shared ? "shared" : "global";
  KernelFinding finding{
      kind,
      fmt::format("{} in {} memory{}", is_same_value ? "two writes of the same value" : "race",
                  use.region.host_can_use() ? "pinned or managed" : space,
                  use.region.name.empty() ? "" : fmt::format(" ({})", use.region.name)),
      {},
      missing_order(use.access, earlier),
      is_same_value};
  add_places(finding, use.access, !is_of_running_kernel(earlier));
  add_places(finding, earlier, !is_of_running_kernel(earlier));
  const auto [read, write] =
      is_read(earlier.kind()) ? std::pair(earlier, use.access) : std::pair(use.access, earlier);
  if (is_of_running_kernel(earlier) && read.kind() == Kind::volatile_read &&
      write.kind() == Kind::volatile_write) {
    per_thread<std::vector<VolatileRace>>().push_back({read, write, std::move(finding)});
  } else {
    report(std::move(finding));
  }
}

}  // namespace

unsigned site_at(const void* pc, bool is_on_host) {
  auto& sites = per_thread<Sites>();
  const auto [found, is_new] = sites.by_pc[is_on_host ? 1 : 0].try_emplace(pc, is_on_host ? 1 : 0);
  if (is_new && sites.all.size() < Access::kSites) {
    found->second = sites.all.size();
    sites.all.push_back({pc, is_on_host});
  }
  return found->second;
}

Site& site(unsigned index) { return per_thread<Sites>().all[index]; }

__attribute__((noinline)) bool plainly_precedes(Access earlier) {
  const History::Record* operation = history().running();
  if (site(earlier.site()).is_on_host) {
    return operation == nullptr || earlier.tick() < operation->id;
  }
  if (is_of_running_kernel(earlier)) {
    return running.order->precedes_in_block(running.block->clock, running.thread->rank, earlier);
  }
  return history().precedes_now(earlier.tick());
}

__attribute__((noinline)) bool check_order(const Use& use, Access earlier,
                                           std::span<const Access> cell) {
  if (plainly_precedes(earlier)) {
    return false;
  }
  if (may_meet(use.access, earlier, cell)) {
    return true;
  }
  if (is_of_running_kernel(earlier) &&
      running.order->precedes_by_fences(running.block->clock, running.thread->rank, earlier,
                                        use.address)) {
    return false;
  }
  if (running.thread != nullptr && is_write(use.access.kind()) && is_write(earlier.kind()) &&
      !site(earlier.site()).is_on_host) {
    unordered_writes().push_back({use, earlier, {use.address, use.address + use.bytes}});
    running.has_unordered_write = true;
  } else {
    report_race(use, earlier, false);
  }
  return true;
}

void report_volatile_races() {
  for (auto& [read, write, finding] : std::exchange(per_thread<std::vector<VolatileRace>>(), {})) {
    if (!is_flag(read, write)) {
      report(std::move(finding));
    }
  }
}

void compare_written_values() {
  running.has_unordered_write = false;
  for (const auto& [use, earlier, before] : std::exchange(unordered_writes(), {})) {
    report_race(use, earlier, std::ranges::equal(before, std::span(use.address, use.bytes)));
  }
}

}  // namespace gradrig::emulator
