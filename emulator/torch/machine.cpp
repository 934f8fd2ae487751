#include "machine.hpp"

#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/native/transformers/attention.h>
#include <c10/core/CPUAllocator.h>
#include <torch/version.h>

#include <cstring>
#include <torch/csrc/distributed/c10d/reducer_timer.hpp>

#include "deferred.hpp"
#include "pinned.hpp"

namespace gradrig::device {
namespace {

/// As in PyTorch, the 33rd stream of a priority wraps around to the first.
constexpr std::int64_t kStreamsInPool = 32;

struct Event {
  std::weak_ptr<Rank> rank;
  Clock clock;
};

c10::DeviceIndex or_current(c10::DeviceIndex index) { return index < 0 ? current().device : index; }

c10::Stream stream_on(c10::Device device, c10::StreamId id) {
  return c10::Stream(c10::Stream::UNSAFE, {c10::kCUDA, or_current(device.index())}, id);
}

c10::Stream next_of_pool(c10::Device device, std::int64_t first) {
  const std::scoped_lock lock(machine().mutex);
  std::int64_t& count = machine().rank->streams_handed_out[{or_current(device.index()), first}];
  return stream_on(device, first + (count++ % kStreamsInPool));
}

std::size_t place_of(c10::Stream stream) {
  const std::scoped_lock lock(machine().mutex);
  return machine().rank->stream(stream.device_index(), stream.id());
}

/// An event that was never recorded orders nothing, and nor does another rank's.
Clock clock_of(void* handle) {
  const std::scoped_lock lock(machine().mutex);
  const auto* event = static_cast<const Event*>(handle);
  return event != nullptr && event->rank.lock() == machine().rank ? event->clock : Clock();
}

std::vector<Clock> clocks_of_device(c10::DeviceIndex index) {
  const std::scoped_lock lock(machine().mutex);
  std::vector<Clock> clocks;
  for (const Stream& stream : machine().rank->streams) {
    if (stream.device == index) {
      clocks.push_back(stream.clock);
    }
  }
  return clocks;
}

struct Guard final : c10::impl::DeviceGuardImplInterface {
  [[nodiscard]] c10::DeviceType type() const override { return c10::kCUDA; }
  [[nodiscard]] c10::DeviceIndex deviceCount() const noexcept override {
    return static_cast<c10::DeviceIndex>(machine().rank->device_count);
  }

  [[nodiscard]] c10::Device getDevice() const override { return {c10::kCUDA, current().device}; }
  void uncheckedSetDevice(c10::Device device) const noexcept override {
    current().device = or_current(device.index());
  }
  void setDevice(c10::Device device) const override {
    // A destructor may switch to an ended rank's GPU, so the device count is checked at allocation.
    TORCH_CHECK(device.index() < kMostDevices, "CUDA error: invalid device ordinal");
    uncheckedSetDevice(device);
  }
  [[nodiscard]] c10::Device exchangeDevice(c10::Device device) const override {
    const c10::Device earlier = getDevice();
    setDevice(device);
    return earlier;
  }

  [[nodiscard]] c10::Stream getStream(c10::Device device) const override {
    return stream_on(device, current().streams.at(or_current(device.index())));
  }
  [[nodiscard]] c10::Stream getDefaultStream(c10::Device device) const override {
    return stream_on(device, 0);
  }
  [[nodiscard]] c10::Stream getNewStream(c10::Device device, int priority) const override {
    return next_of_pool(device, priority < 0 ? 1 + kStreamsInPool : 1);
  }
  /// On a GPU these may coincide with the user's streams, which would hide a race. Keep them apart.
  [[nodiscard]] c10::Stream getStreamFromGlobalPool(c10::Device device,
                                                    bool /*is_urgent*/) const override {
    return next_of_pool(device, kFirstCallbackStream);
  }
  [[nodiscard]] c10::Stream exchangeStream(c10::Stream stream) const override {
    return stream_on(stream.device(),
                     std::exchange(current().streams.at(stream.device_index()), stream.id()));
  }

  void record(void** event, const c10::Stream& stream, c10::DeviceIndex /*index*/,
              c10::EventFlag /*flag*/) const override {
    const std::scoped_lock lock(machine().mutex);
    destroyEvent(*event, 0);
    *event = new Event{machine().rank, machine().rank->now(place_of(stream))};
  }
  void destroyEvent(void* event, c10::DeviceIndex /*index*/) const noexcept override {
    delete static_cast<Event*>(event);
  }
  void block(void* event, const c10::Stream& stream) const override {
    const std::scoped_lock lock(machine().mutex);
    machine().rank->wait(place_of(stream), clock_of(event));
  }
  double elapsedTime(void* /*start*/, void* /*end*/, c10::DeviceIndex /*index*/) const override {
    return 1;
  }

  void synchronizeEvent(void* event) const override { host_waits(clock_of(event)); }
  void synchronizeStream(const c10::Stream& stream) const override {
    host_waits(now(place_of(stream)));
  }
  void synchronizeDevice(c10::DeviceIndex index) const override {
    for (const Clock& clock : clocks_of_device(or_current(index))) {
      host_waits(clock);
    }
  }
  // A poll finds the work done unless it needs other ranks, and then counts as a host wait.
  bool queryEvent(void* event) const override { return host_waits(clock_of(event), false); }
  [[nodiscard]] bool queryStream(const c10::Stream& stream) const override {
    return host_waits(now(place_of(stream)), false);
  }

  void recordDataPtrOnStream(const c10::DataPtr& data, const c10::Stream& stream) const override {
    record_stream(data, stream);
  }
};

/// A default generator is one object for all ranks, with the running rank's state.
class Generator final : public c10::GeneratorImpl {
 public:
  Generator(c10::DeviceIndex index, std::optional<RandomState> own)
      : GeneratorImpl({c10::kCUDA, index}, c10::DispatchKeySet(c10::DispatchKey::CUDA)),
        own_(own) {}

  [[nodiscard]] RandomState& state() const {
    return own_ ? *own_ : machine().rank->generators.at(device_.index());
  }

  void drop_own_state() { own_.reset(); }

  void set_current_seed(std::uint64_t seed) override { state() = {seed}; }
  [[nodiscard]] std::uint64_t current_seed() const override { return state().seed; }
  void set_offset(std::uint64_t offset) override { state().offset = offset; }
  [[nodiscard]] std::uint64_t get_offset() const override { return state().offset; }
  std::uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom());
    return current_seed();
  }
  void set_state(const c10::TensorImpl& bytes) override {
    TORCH_CHECK(bytes.numel() == sizeof(RandomState) && bytes.itemsize() == 1,
                "RNG state is wrong size");
    state() = *static_cast<const RandomState*>(bytes.data());
  }
  [[nodiscard]] c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    auto bytes = c10::make_intrusive<c10::TensorImpl>(
        c10::Storage(c10::Storage::use_byte_size_t(), sizeof(RandomState),
                     c10::GetDefaultCPUAllocator(), true),
        c10::DispatchKeySet(c10::DispatchKey::CPU), caffe2::TypeMeta::Make<std::uint8_t>());
    bytes->set_sizes_contiguous({sizeof(RandomState)});
    *static_cast<RandomState*>(bytes->mutable_data()) = state();
    return bytes;
  }

 private:
  [[nodiscard]] GeneratorImpl* clone_impl() const override {
    return new Generator(device_.index(), state());
  }

  mutable std::optional<RandomState> own_;
};

const at::Generator& default_generator(c10::DeviceIndex device) {
  static auto* const all = new std::array<at::Generator, kMostDevices>;
  const std::scoped_lock lock(machine().mutex);
  at::Generator& generator = all->at(device);
  if (!generator.defined()) {
    generator = at::make_generator<Generator>(device, std::nullopt);
  }
  return generator;
}

struct Hooks final : at::CUDAHooksInterface {
  void init() const override {}
  [[nodiscard]] bool isBuilt() const override { return true; }
  [[nodiscard]] bool isAvailable() const override { return true; }
  [[nodiscard]] bool hasCUDA() const override { return true; }
  [[nodiscard]] bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
  [[nodiscard]] c10::DeviceIndex deviceCount() const override { return Guard().deviceCount(); }
  [[nodiscard]] int getNumGPUs() const override { return machine().rank->device_count; }
  [[nodiscard]] c10::DeviceIndex current_device() const override { return current().device; }
  [[nodiscard]] c10::DeviceIndex getCurrentDevice() const override { return current().device; }
  [[nodiscard]] const at::Generator& getDefaultGenerator(c10::DeviceIndex index) const override {
    return default_generator(or_current(index));
  }
  [[nodiscard]] at::Generator getNewGenerator(c10::DeviceIndex index) const override {
    return at::make_generator<Generator>(index, RandomState());
  }
  [[nodiscard]] c10::Allocator* getCUDADeviceAllocator() const override { return gpu_allocator(); }
  [[nodiscard]] c10::Allocator* getPinnedMemoryAllocator() const override {
    return pinned_allocator();
  }
  bool isPinnedPtr(const void* data) const override {
    const Allocation* allocation = allocation_at(data);
    return allocation != nullptr && allocation->is_pinned;
  }
  c10::Device getDeviceFromPtr(void* data) const override {
    const Allocation* allocation = allocation_at(data);
    TORCH_CHECK(allocation != nullptr && !allocation->is_pinned, "the address is on no GPU");
    const int index = allocation->process->streams[allocation->stream].device;
    return {c10::kCUDA, static_cast<c10::DeviceIndex>(index)};
  }
};

/// DDP's own timer would make real CUDA events.
struct Timer final : c10d::Timer {
  std::optional<std::int64_t> measureDifference(Event /*start*/, Event /*end*/) override {
    return std::nullopt;
  }
};

void replace_ddp_timer() {
  const auto make = [](c10::Device /*device*/) { return std::make_unique<Timer>(); };
  c10d::TimerRegistry()->Register(c10::kCUDA, make, c10::REGISTRY_PREFERRED);
}

class ReplacedBackend {
 public:
  ReplacedBackend() {
    static const Guard guard;
    static std::once_flag once;
    std::call_once(once, replace_ddp_timer);
    c10::impl::DeviceGuardImplRegistrar(c10::kCUDA, &guard);
    // PyTorch caches its hooks' address, so overwrite the object, which is only a vtable pointer.
    static_assert(sizeof(Hooks) == sizeof(hooks_));
    std::memcpy(&hooks_, hooks(), sizeof(hooks_));
    new (hooks()) Hooks;
    c10::SetAllocator(c10::kCUDA, gpu_allocator(), kPriority);
    at::setHostAllocator(c10::kCUDA, pinned_allocator(), kPriority);
    attention() = nullptr;
  }
  ReplacedBackend(const ReplacedBackend&) = delete;
  ReplacedBackend& operator=(const ReplacedBackend&) = delete;
  ~ReplacedBackend() {
    open_pinned_memory();
    std::memcpy(hooks(), &hooks_, sizeof(hooks_));
    // With no CUDA back end to go back to, events that outlive this still need a guard.
    if (guard_ != nullptr) {
      c10::impl::DeviceGuardImplRegistrar(c10::kCUDA, guard_);
      c10::SetAllocator(c10::kCUDA, allocator_, kPriority);
    }
    at::setHostAllocator(c10::kCUDA, host_allocator_, kPriority);
    attention() = attention_;
  }

 private:
  static constexpr std::uint8_t kPriority = 255;

  static void* hooks() { return const_cast<at::CUDAHooksInterface*>(&at::detail::getCUDAHooks()); }
  /// Attention asks this stub, and not the dispatcher, for a fused kernel. It has no getter.
  static void*& attention() {
    return reinterpret_cast<at::native::DispatchStubImpl&>(at::native::_fused_sdp_choice_stub)
        .cuda_dispatch_ptr;
  }

  const c10::impl::DeviceGuardImplInterface* guard_ =
      c10::impl::hasDeviceGuardImpl(c10::kCUDA) ? c10::impl::getDeviceGuardImpl(c10::kCUDA)
                                                : nullptr;
  c10::Allocator* allocator_ = guard_ == nullptr ? nullptr : c10::GetAllocator(c10::kCUDA);
  at::HostAllocator* host_allocator_ = at::getHostAllocator(c10::kCUDA);
  void* attention_ = attention();
  std::uintptr_t hooks_ = 0;
};

}  // namespace

Machine& machine() {
  static auto* const only = new Machine;
  return *only;
}

const char* interned(const std::string& text) {
  static auto* const all = new std::set<std::string>;
  const std::scoped_lock lock(machine().mutex);
  return all->insert(text).first->c_str();
}

Current& current() {
  thread_local Current own;
  return own;
}

std::size_t current_stream(int device) {
  const std::scoped_lock lock(machine().mutex);
  return machine().rank->stream(device, current().streams.at(device));
}

Operation launch(int device, const char* name) {
  const char* line = machine().source_line();
  const std::scoped_lock lock(machine().mutex);
  return machine().rank->launch(current_stream(device), name, line);
}

Clock now(std::size_t stream) {
  const std::scoped_lock lock(machine().mutex);
  return machine().rank->now(stream);
}

bool host_waits(const Clock& event, bool blocks) {
  if (!current().is_watching) {
    return true;
  }
  if (!finish_deferred(deferred_before(event), blocks)) {
    return false;
  }
  const std::scoped_lock lock(machine().mutex);
  machine().rank->host_waits(event);
  close_busy_pinned_memory();
  return true;
}

std::shared_ptr<void> replace_backend() { return std::make_shared<ReplacedBackend>(); }

void make_default(c10::GeneratorImpl& generator) {
  dynamic_cast<Generator&>(generator).drop_own_state();
}

std::uint64_t next_seed(const at::Generator& generator, int device) {
  const at::Generator& chosen =
      generator.defined() ? generator : default_generator(static_cast<c10::DeviceIndex>(device));
  TORCH_CHECK(chosen.device().is_cuda(), "Expected a 'cuda' device type for generator but found '",
              chosen.device().type(), "'");
  RandomState& state = chosen.get<Generator>()->state();
  state.offset += 4;
  // The CPU's generator uses only 32 bits, so hash the whole seed and offset into them.
  const std::uint64_t mixed = (state.seed * 0x9E3779B97F4A7C15ULL) + state.offset;
  return ((mixed ^ (mixed >> 31U)) * 0xBF58476D1CE4E5B9ULL) >> 32U;
}

}  // namespace gradrig::device
