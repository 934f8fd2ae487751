// What the parts of the virtual GPU share. One rank runs at a time, and Python says which.
#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>

#include <array>
#include <mutex>

#include "detector.hpp"

namespace gradrig::device {

/// A device index is a signed byte.
inline constexpr int kMostDevices = 64;

/// Like Philox, a generator is a seed and an offset.
struct RandomState {
  std::uint64_t seed = c10::default_rng_seed_val;
  std::uint64_t offset = 0;
};

struct MemoryUse {
  std::int64_t current = 0;
  std::int64_t peak = 0;
};

struct Rank : Process {
  int device_count = 1;
  bool is_watched = true;  ///< False for a saved case that was found without these checks.
  std::array<RandomState, kMostDevices> generators{};
  std::array<MemoryUse, kMostDevices> memory{};
  std::map<std::pair<int, std::int64_t>, std::int64_t> streams_handed_out;  ///< By pool.
  /// The latest sum with no fixed order, unless a collective has followed it.
  std::optional<Operation> unordered_sum;
};

enum class Progress : std::uint8_t { done, running, failed };

struct Machine {
  std::recursive_mutex mutex;  ///< Never held while taking the GIL.
  std::shared_ptr<Rank> rank = std::make_shared<Rank>();
  /// Returns the user's running source line, or null. It takes the GIL.
  const char* (*source_line)() = nullptr;
  /// Delivers the values of a deferred collective. It takes the GIL.
  Progress (*finish)(std::uint64_t call, bool blocks) = nullptr;
};

/// The machine is never destroyed, since tensors may be freed at exit.
Machine& machine();

/// Returns a copy of the text that is never freed.
const char* interned(const std::string& text);

/// The current device and streams. As in CUDA, each thread starts on device 0's default stream.
struct Current {
  c10::DeviceIndex device = 0;
  std::array<c10::StreamId, kMostDevices> streams{};
  /// False while gradrig itself moves data: nothing is then recorded, and devices may be mixed.
  bool is_watching = true;
};

Current& current();

inline bool is_watched() { return current().is_watching && machine().rank->is_watched; }

/// The index of the device's current stream among the running rank's streams.
std::size_t current_stream(int device);
Operation launch(int device, const char* name);
/// The stream's clock, including all that the host has waited for.
Clock now(std::size_t stream);
/// Without `blocks`, false if a deferred collective is not complete. The lock must not be held.
bool host_waits(const Clock& event, bool blocks = true);

/// Puts the virtual GPU in the place of PyTorch's CUDA back end, for as long as it lives.
std::shared_ptr<void> replace_backend();

/// Makes the generator use the state of its device's default generator.
void make_default(c10::GeneratorImpl& generator);
/// Advances the generator and returns a seed for one operator. If undefined, the default is used.
std::uint64_t next_seed(const at::Generator& generator, int device);

}  // namespace gradrig::device
