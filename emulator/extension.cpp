#include "emulator/extension.hpp"

#include <dlfcn.h>

#include <map>

#include "emulator/detector/accesses.hpp"
#include "emulator/detector/findings.hpp"
#include "emulator/detector/modules.hpp"
#include "emulator/machine.hpp"
#include "emulator/memory.hpp"

namespace gradrig::emulator {
namespace {

constinit std::atomic<bool> has_extension = false;

struct NotedTensors {
  std::vector<Slice> all;
  bool have_been_launched = false;
};

Framework* find_framework() {
  void* library = dlopen(Framework::kLibrary, RTLD_NOW | RTLD_NOLOAD);
  if (library == nullptr) {
    throw std::runtime_error(
        "this extension was built for gradrig's emulator, and runs only on its virtual GPUs; to "
        "use it on a real GPU, install it again without gradrig");
  }
  return reinterpret_cast<Framework* (*)()>(dlsym(library, Framework::kEntry))();
}

Framework::Footprint footprint_in(Region& region, Tick start) {
  Framework::Footprint footprint{region.data.data(), {}, {}};
  const auto add = [&](std::span<Access> cell, std::size_t begin, std::size_t end) {
    bool reads = false;
    bool writes = false;
    for (const Access access : cell) {
      (is_read(access.kind()) ? reads : writes) |= access.tick() >= start;
    }
    if (reads || writes) {
      add_run(writes ? footprint.writes : footprint.reads, begin, end);
    }
  };
  region.shadow.for_each_cell(0, region.data.size(), add);
  return footprint;
}

}  // namespace

Framework* framework() {
  if (!has_extension) {
    return nullptr;
  }
  static Framework* const found = find_framework();
  return found;
}

void run_for_framework(Stream& stream, const std::vector<Mark>& after) {
  const Framework::Stream own{stream.device, stream.framework_id};
  for (const Mark& mark : after) {
    mark.event ? framework()->wait(own, mark.event) : void();
  }
  const std::string name = stream.queue.front().name;
  const Mark done{stream.shared_from_this(), stream.finished + 1, stream.latest};
  const Tick start = history().now();
  name.empty() ? void() : framework()->begin(own);
  // The order of threads must not depend on earlier cases, or a failure would not replay.
  machine().kernels_run = 0;
  synchronize(done);
  if (name.empty()) {
    return;
  }
  std::vector<Framework::Footprint> footprints;
  for (Region* region : borrowed_regions()) {
    if (!region->users.empty()) {
      footprints.push_back(footprint_in(*region, start));
    }
  }
  framework()->end(own, name, line_of(caller.call_site), footprints);
  // PyTorch's own operators know nothing of blocking streams.
  if (stream.is_blocking) {
    framework()->wait({stream.device, 0}, framework()->record(own));
  }
}

void finish_call_for_framework() {
  return_borrowed_regions();
  machine().faulted = false;
  std::string lacking;
  for (const KernelFinding& finding : take_findings()) {
    const std::vector<std::string> lines = finding.details();
    if (finding.kind == "unsupported") {
      lacking = fmt::format("this CUDA code: {}, {}", finding.title(), lines.front());
    } else {
      framework()->report(finding.kind, finding.title(), lines,
                          finding.is_warning ? lines.front() : "");
    }
  }
  if (!lacking.empty()) {
    framework()->refuse(lacking);
  }
}

std::vector<Slice> tensors_in(std::span<const void* const> arguments) {
  auto& noted = per_machine<NotedTensors>();
  noted.have_been_launched = true;
  std::vector<Slice> given;
  for (const void* pointer : arguments) {
    const std::size_t before = given.size();
    std::ranges::copy_if(noted.all, std::back_inserter(given),
                         [&](Slice tensor) { return contains(tensor, pointer); });
    // A pointer that came from no noted tensor may access its whole allocation.
    const auto ends_at = [&](Slice tensor) { return contains(tensor, pointer, 0); };
    if (const Region* region = given.size() == before ? region_near(pointer) : nullptr;
        region != nullptr && std::ranges::none_of(noted.all, ends_at)) {
      given.emplace_back(region->data);
    }
  }
  return given;
}

void check_host_access_to_tensors(const void* pc, const void* address) {
  // The tensor may have been freed since, and its memory reused by the host.
  const auto is_on_device = [&] {
    const std::optional<Framework::Memory> memory = framework()->memory_at(address);
    return memory && !memory->is_pinned;
  };
  if (std::ranges::any_of(per_machine<NotedTensors>().all,
                          [&](Slice tensor) { return contains(tensor, address); }) &&
      is_on_device()) {
    report({"device-pointer", "the host read or wrote device memory", {place_of("used", pc)}});
    per_machine<NotedTensors>().all.clear();
    finish_call_for_framework();
  }
}

const std::string& line_of(const void* call_site) {
  std::string& line = per_machine<std::map<const void*, std::string>>()[call_site];
  if (line.empty()) {
    const KernelFinding::Place place = place_of("", call_site);
    line = fmt::format("{}:{}", place.file, place.line);
  }
  return line;
}

}  // namespace gradrig::emulator

namespace gradrig::builtins {

GRADRIG_EMULATOR_API bool start_extension() {
  emulator::share_machine();
  return emulator::has_extension = true;
}

void note_tensor(const void* data, std::size_t bytes) {
  constexpr std::size_t kMostNoted = 1024;
  const emulator::MachineLock lock;
  auto& noted = emulator::per_machine<emulator::NotedTensors>();
  if (std::exchange(noted.have_been_launched, false) || noted.all.size() == kMostNoted) {
    noted.all.clear();
    emulator::unwatch_host();
  }
  emulator::watch_host(noted.all.emplace_back(static_cast<const std::byte*>(data), bytes));
}

}  // namespace gradrig::builtins
