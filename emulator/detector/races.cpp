#include "emulator/detector/races.hpp"

#include <unordered_map>

#include "emulator/detector/findings.hpp"
#include "emulator/detector/modules.hpp"
#include "emulator/execution/block.hpp"
#include "emulator/execution/write_log.hpp"
#include "emulator/machine.hpp"
#include "emulator/program.hpp"

namespace gradrig::emulator {
namespace {

struct Sites {
  /// The first two entries are shared by all sites that do not fit.
  std::vector<Site> all{{nullptr, false}, {nullptr, true}};
  std::array<std::unordered_map<const void*, unsigned>, 2> by_pc;
};

struct UnorderedWrite {
  Use use;
  Access earlier;
  std::vector<std::byte> before;
};

/// An unordered read and write within one kernel. They do not race if threads turn out to spin on
/// the volatile variable, and give only a warning if the write never changes a value.
struct UndecidedRace {
  Access read;
  Access write;
  Tick kernel;
  bool is_race_with_any_value;
  KernelFinding finding;

  [[nodiscard]] bool may_be_flag() const {
    return read.kind() == Kind::volatile_read && write.kind() == Kind::volatile_write;
  }
  [[nodiscard]] bool has_changed_value() const {
    return is_race_with_any_value || is_atomic(write.kind()) ||
           site(write.site()).changed_in == kernel;
  }
};

std::vector<UndecidedRace>& undecided_races() { return per_machine<std::vector<UndecidedRace>>(); }

std::vector<UnorderedWrite>& unordered_writes() {
  return per_machine<std::vector<UnorderedWrite>>();
}

bool is_of_running_kernel(Access access) {
  return running.thread != nullptr && history().is_of_running(access.tick());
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
           (running.thread != nullptr && running.order->is_of_block(running.block->clock, earlier));
  }
  // Between two operations, volatile memory has no other use than as a flag.
  const auto is_signal = [](Access read, Access write) {
    return read.kind() == Kind::volatile_read && write.kind() == Kind::volatile_write &&
           !site(read.site()).is_on_host;
  };
  if (!is_of_running_kernel(earlier) && (is_signal(now, earlier) || is_signal(earlier, now))) {
    return true;
  }
  // The thread that learns from an atomic that it is the last may reset the counter.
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
    const History::Record* other = history().record_running_at(earlier.tick());
    return other != nullptr && other->device != history().running()->device
               ? "they are on two devices, and no event, synchronisation, or __threadfence_system "
                 "with a flag orders them"
               : "they are on two streams, and no event or synchronisation orders them";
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
  if (is_of_running_kernel(earlier) && is_read(read.kind())) {
    // Shrinking turns a plugin's inputs into zeros, and then no write changes a value.
    const bool with_any_value = use.region.space == Space::shared || !is_machine_shared();
    undecided_races().push_back(
        {read, write, history().running()->id, with_any_value, std::move(finding)});
    running.has_unordered_write = true;
  } else {
    report(std::move(finding));
  }
}

}  // namespace

unsigned site_at(const void* pc, bool is_on_host) {
  auto& sites = per_machine<Sites>();
  const auto [found, is_new] = sites.by_pc[is_on_host ? 1 : 0].try_emplace(pc, is_on_host ? 1 : 0);
  if (is_new && sites.all.size() < Access::kSites) {
    found->second = sites.all.size();
    sites.all.push_back({pc, is_on_host});
  }
  return found->second;
}

Site& site(unsigned index) { return per_machine<Sites>().all[index]; }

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
  if (running.thread == nullptr
          ? releases().precede(earlier, use.address)
          : running.order->precedes_by_fences(running.block->clock, running.thread->rank, earlier,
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

void report_undecided_races() {
  const History::Record* ended = history().running();
  if (running.writes != nullptr) {
    running.writes->note_changes();
  }
  std::erase_if(undecided_races(), [&](UndecidedRace& race) {
    if (!machine().faulted && race.kernel != ended->id) {
      return false;
    }
    // A fault may have come before the write that would have changed something.
    if (!race.has_changed_value() && !machine().faulted) {
      race.finding.kind = "same-value-writes";
      race.finding.message += ", with a write that never changes the value";
      race.finding.is_warning = true;
    }
    is_flag(race.read, race.write) ? void() : report(std::move(race.finding));
    return true;
  });
}

void compare_written_values() {
  running.has_unordered_write = false;
  for (const auto& [use, earlier, before] : std::exchange(unordered_writes(), {})) {
    report_race(use, earlier, std::ranges::equal(before, std::span(use.address, use.bytes)));
  }
  if (!undecided_races().empty()) {
    running.writes->note_changes();
    std::erase_if(undecided_races(), [](UndecidedRace& race) {
      const bool is_decided = !race.may_be_flag() && race.has_changed_value();
      is_decided ? report(std::move(race.finding)) : void();
      return is_decided;
    });
  }
}

}  // namespace gradrig::emulator
