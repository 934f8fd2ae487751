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
  bool is_watched = true;  ///< False for a stored case that was found with no such checks.
  std::array<RandomState, kMostDevices> generators{};
  std::array<MemoryUse, kMostDevices> memory{};
  std::map<std::pair<int, std::int64_t>, std::int64_t> streams_handed_out;  ///< By pool.
  /// The latest sum with no fixed order, unless a collective has followed it.
  std::optional<Operation> unordered_sum;
};

enum class Progress : std::uint8_t { done, running, failed };

struct Machine {
  std::recursive_mutex mutex;  ///< Never held while Python's lock is taken.
  std::shared_ptr<Rank> rank = std::make_shared<Rank>();
  /// The user's source line that is running, or null. It takes Python's lock.
  const char* (*source_line)() = nullptr;
  /// Delivers the values of a deferred collective. It takes Python's lock too.
  Progress (*finish)(std::uint64_t call, bool blocks) = nullptr;
};

/// It is never destroyed, since tensors may be freed at exit.
Machine& machine();

/// A copy that lasts for ever.
const char* interned(const std::string& text);

/// As in CUDA, each thread has its own, and starts on the default stream of device 0.
struct Current {
  c10::DeviceIndex device = 0;
  std::array<c10::StreamId, kMostDevices> streams{};
  /// False while gradrig itself moves data: nothing is then recorded, and devices may be mixed.
  bool is_watching = true;
};

Current& current();

inline bool is_watched() { return current().is_watching && machine().rank->is_watched; }

/// Its place among the running rank's streams.
std::size_t current_stream(int device);
Operation launch(int device, const char* name);
/// With all that the host has waited for.
Clock now(std::size_t stream);
/// Without `blocks`, false if a deferred collective is not complete. The lock must not be held.
bool host_waits(const Clock& event, bool blocks = true);

/// Puts the virtual GPU in the place of PyTorch's CUDA back end, for as long as it lives.
std::shared_ptr<void> replace_backend();

/// From now on it has the state of its device's default generator.
void make_default(c10::GeneratorImpl& generator);
/// Moves the generator on, and gives a seed for one operator's draws. Undefined is the default one.
std::uint64_t next_seed(const at::Generator& generator, int device);

}  // namespace gradrig::device
