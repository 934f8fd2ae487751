#include "emulator/detector/findings.hpp"

#include "emulator/detector/modules.hpp"
#include "emulator/detector/races.hpp"
#include "emulator/execution/block.hpp"
#include "emulator/extension.hpp"
#include "emulator/machine.hpp"
#include "emulator/program.hpp"

namespace gradrig::emulator {
namespace {

struct Findings {
  std::set<std::tuple<std::string_view, const void*, const void*>> seen;
  std::vector<KernelFinding> all;
};

Findings& findings() { return per_machine<Findings>(); }

std::string text_of(std::uint64_t index, dim3 extent) {
  const uint3 at = coordinates(index, extent);
  return extent.y * extent.z == 1 ? std::to_string(at.x)
                                  : fmt::format("({}, {}, {})", at.x, at.y, at.z);
}

}  // namespace

KernelFinding::Place place_in(const History::Record* operation, Tick tick, unsigned thread,
                              std::string action, const void* pc) {
  KernelFinding::Place place = place_of(std::move(action), pc);
  if (operation != nullptr && !operation->turns.empty()) {
    if (is_of_library(place.file)) {
      place = place_of(std::move(place.action), operation->call_site);
    }
    place.kernel = operation->name;
    place.block = text_of(operation->block_at(tick), operation->grid);
    place.thread = text_of(thread, operation->block);
  }
  return place;
}

KernelFinding::Place place_now(std::string action, const void* pc) {
  return place_in(history().running(), history().now(),
                  running.thread == nullptr ? 0 : running.thread->rank, std::move(action), pc);
}

bool is_first(std::string_view kind, const void* pc, const void* other_pc) {
  return !running.is_trial && findings().seen.insert({kind, pc, other_pc}).second;
}

bool has_found(std::string_view kind) {
  return std::ranges::count(findings().all, kind, &KernelFinding::kind) > 0;
}

void report(KernelFinding finding) {
  std::vector<KernelFinding>& all = findings().all;
  if (!running.is_trial && std::ranges::none_of(all, [&](const KernelFinding& known) {
        return known.repeats(finding);
      })) {
    if (is_whole_program()) {
      publish(finding);
    }
    all.push_back(std::move(finding));
  }
}

void report_fatal(KernelFinding finding) {
  if (running.is_trial) {
    return;
  }
  machine().fault(finding.message);
  report_undecided_races();
  report(std::move(finding));
  if (is_whole_program()) {
    end_program();
  }
}

void report_invalid_call(const void* call_site) {
  if (!machine().faulted) {
    report({"invalid-call", machine().message, {place_of("call", call_site)}});
  }
}

void end_unsupported(const std::string& what, const void* pc) {
  {
    const MachineLock lock;
    report_fatal({"unsupported", what + " is not supported", {place_now("used", pc)}});
    if (running.thread == nullptr) {
      framework() == nullptr ? void() : finish_call_for_framework();
      throw std::runtime_error(machine().message);
    }
  }
  abort_kernel();
}

std::vector<KernelFinding> take_findings() { return std::exchange(findings(), {}).all; }

}  // namespace gradrig::emulator
