// The device's side of an extension whose CUDA code runs on the emulator.
#include <c10/core/DeviceGuard.h>

#include "deferred.hpp"
#include "framework.hpp"
#include "pinned.hpp"

namespace gradrig::device {
namespace {

Span span_of_runs(const std::vector<Framework::Run>& runs) {
  return {runs.front().first,
          runs.back().second,
          {},
          runs.size() == 1 ? nullptr : std::make_shared<const Span::Runs>(runs)};
}

class Bridge final : public Framework {
 public:
  int device_count() override { return machine().rank->device_count; }
  int device() override { return current().device; }
  void set_device(int device) override { current().device = static_cast<c10::DeviceIndex>(device); }

  std::optional<Memory> memory_at(const void* address) override {
    const std::scoped_lock lock(machine().mutex);
    const Allocation* allocation = allocation_at(address);
    if (allocation == nullptr) {
      return std::nullopt;
    }
    // A tensor made while importing a shared module counts as being on each rank's own GPU.
    const bool is_own = allocation->process == machine().rank && !allocation->is_pinned;
    Memory memory{{reinterpret_cast<std::byte*>(allocation->data), allocation->size},
                  is_own ? machine().rank->streams[allocation->stream].device : device(),
                  allocation->is_pinned,
                  {}};
    for (const Span& span : is_own ? allocation->unwritten : std::span<const Span>()) {
      memory.unwritten.emplace_back(span.begin, span.end);
    }
    return memory;
  }

  void* allocate(std::size_t bytes, bool is_pinned, const std::string& line) override {
    c10::DataPtr data = (is_pinned ? pinned_allocator() : gpu_allocator())->allocate(bytes);
    void* address = data.get();
    Allocation& allocation = *allocation_at(address);
    allocation.accesses.clear();  // Unlike a tensor, this memory never reuses a freed block.
    if (!is_pinned) {
      leave_unwritten(allocation, 0, interned(line));
    }
    allocated_[address] = std::move(data);
    return address;
  }

  bool free(const void* address) override {
    const auto found = allocated_.find(address);
    if (found != allocated_.end()) {
      allocation_at(address)->accesses.clear();
    }
    return allocated_.erase(address) > 0;
  }

  Event record(Stream stream) override {
    return std::make_shared<Recorded>(Recorded{machine().rank, now(place_of(stream))});
  }
  void wait(Stream stream, const Event& event) override {
    const std::scoped_lock lock(machine().mutex);
    machine().rank->wait(place_of(stream), clock_in(event));
  }
  void synchronize(const Event& event) override { host_waits(clock_in(event)); }
  void synchronize_device(int device) override {
    c10::impl::VirtualGuardImpl(c10::kCUDA)
        .synchronizeDevice(static_cast<c10::DeviceIndex>(device));
  }

  void begin(Stream stream) override {
    finish_deferred(deferred_before(now(place_of(stream))));
    open_pinned_memory();
  }

  void end(Stream stream, const std::string& name, const std::string& line,
           std::span<const Footprint> footprints) override {
    const std::scoped_lock lock(machine().mutex);
    Rank& rank = *machine().rank;
    if (!is_watched()) {
      return;
    }
    Operation operation = rank.launch(place_of(stream), interned(name), interned(line));
    operation.ignores_current_stream = stream.id == 0 && current().streams.at(stream.device) != 0;
    for (const auto& [address, reads, writes] : footprints) {
      Allocation* allocation = allocation_at(address);
      // The emulator has looked for reads of unwritten memory itself.
      for (const auto& [runs, use] : {std::pair(&reads, Use::copy), {&writes, Use::write}}) {
        if (allocation->process.get() == &rank && !runs->empty()) {
          rank.access(*allocation, operation, span_of_runs(*runs), use);
        }
      }
    }
    close_busy_pinned_memory();
  }

  void report(const std::string& code, const std::string& message,
              const std::vector<std::string>& lines, const std::string& excuse) override {
    const std::scoped_lock lock(machine().mutex);
    // The same lines are one finding, whichever thread runs them.
    std::string places;
    for (const std::string& line : lines) {
      places += line.find(" at ") == std::string::npos ? "" : line.substr(0, line.find(", block"));
    }
    if (machine().rank->is_new(interned(code), interned(places))) {
      machine().rank->report({code, message, lines, excuse});
    }
  }

  /// gradrig/_blame.py matches this wording.
  void refuse(const std::string& what) override {
    C10_THROW_ERROR(NotImplementedError, "the virtual GPU cannot run " + what);
  }

 private:
  struct Recorded {
    std::weak_ptr<Rank> rank;
    Clock clock;
  };

  static std::size_t place_of(Stream stream) {
    const std::scoped_lock lock(machine().mutex);
    return machine().rank->stream(stream.device, stream.id);
  }

  /// Another rank's event orders nothing.
  static Clock clock_in(const Event& event) {
    const auto& recorded = *static_cast<const Recorded*>(event.get());
    return recorded.rank.lock() == machine().rank ? recorded.clock : Clock();
  }

  std::map<const void*, c10::DataPtr> allocated_;
};

}  // namespace

extern "C" __attribute__((visibility("default"))) Framework* gradrig_framework() {
  static auto* const bridge = new Bridge;
  return bridge;
}

}  // namespace gradrig::device
