#include "emulator/host_flags.hpp"

#include "emulator/detector/accesses.hpp"
#include "emulator/detector/races.hpp"
#include "emulator/detector/releases.hpp"
#include "emulator/machine.hpp"
#include "emulator/program.hpp"
#include "emulator/streams.hpp"

namespace gradrig::emulator {
namespace {

struct HostFlags {
  std::vector<Tick> host_functions;
  std::pair<const void*, const void*> latest_read;  ///< The instruction and the address.
};

constinit std::atomic<bool> has_host_functions = false;

void run_queued_work() {
  for (const std::shared_ptr<Stream>& stream : all_streams()) {
    run_until(stream->end(), false);
  }
}

}  // namespace

void on_host_volatile(const void* pc, const void* address, std::size_t bytes, Kind kind) {
  if (!is_write(kind)) {
    observe_host_functions();
  }
  if (!is_whole_program() || !is_watched_on_host(address)) {
    return on_access(pc, address, bytes, kind);
  }
  const MachineLock lock;
  const Region* region = region_near(address);
  if (region == nullptr || !region->host_can_use() || history().running() != nullptr) {
    return on_access(pc, address, bytes, kind);
  }
  if (!is_write(kind)) {
    const std::pair read(pc, address);
    if (std::exchange(per_machine<HostFlags>().latest_read, read) == read) {
      site(site_at(pc, true)).uses_flag = true;
      run_queued_work();
    }
    releases().acquire_on_host(address);
  }
  on_access(pc, address, bytes, kind);
  if (!is_read(kind)) {
    releases().release_from_host(address);
    ++machine().changes;
  }
}

void note_host_function(Tick operation) {
  per_machine<HostFlags>().host_functions.push_back(operation);
  has_host_functions = is_whole_program();
}

void observe_host_functions() {
  if (!has_host_functions.load(std::memory_order_relaxed)) {
    return;
  }
  const MachineLock lock;
  if (history().running() == nullptr) {
    for (const Tick operation : std::exchange(per_machine<HostFlags>().host_functions, {})) {
      releases().synchronize(operation);
    }
    has_host_functions = false;
  }
}

}  // namespace gradrig::emulator
