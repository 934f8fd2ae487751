#pragma once

#include <functional>
#include <gradrig/device.hpp>
#include <map>
#include <string>
#include <string_view>

namespace gradrig {

template <typename T>
using ByName = std::map<std::string, T, std::less<>>;

/// A copy of one rank's state, on the host. It loads on any back end.
struct Snapshot {
  ByName<Tensor> tensors;
  ByName<std::int64_t> counters;
};

/// All that one rank's hook remembers between iterations: named tensors on the rank's device, and
/// named counters on the host. A hook that keeps its memory here can be saved, loaded and checked.
class State {
 public:
  /// Called each time the hook stores a tensor.
  using Witness = std::function<void(const std::string& name, DType dtype)>;

  explicit State(Device& device, Witness on_store = {})
      : device_(device), on_store_(std::move(on_store)) {}

  [[nodiscard]] bool contains(std::string_view name) const { return tensors_.contains(name); }
  /// Throws std::out_of_range if there is no such tensor.
  [[nodiscard]] Tensor at(std::string_view name) const;
  /// The tensor of that name, whatever its dtype and size, or else new zeros stored under it.
  Tensor find_or_zeros(const std::string& name, DType dtype, std::int64_t size);
  void put(const std::string& name, const Tensor& tensor);
  void erase_starting_with(std::string_view prefix);

  /// Counters start at zero.
  std::int64_t& counter(const std::string& name) { return counters_[name]; }
  [[nodiscard]] const ByName<std::int64_t>& counters() const { return counters_; }

  [[nodiscard]] Snapshot save() const;
  /// Replaces everything.
  void load(const Snapshot& snapshot);

 private:
  Device& device_;
  Witness on_store_;
  ByName<Tensor> tensors_;
  ByName<std::int64_t> counters_;
};

/// Elements given to a hook and elements that it sent, as the hook reports them.
struct Statistics {
  std::int64_t numel_before = 0;
  std::int64_t numel_after = 0;
  std::int64_t payload_bytes = 0;  ///< The bytes that one rank passed to the collectives.

  /// The totals so far.
  static Statistics of(const State& state);
  void add_to(State& state) const;

  /// Each is 0 until something is counted.
  [[nodiscard]] double rate() const { return ratio(numel_before, numel_after); }
  [[nodiscard]] double byte_rate(std::int64_t bytes_before) const {
    return ratio(bytes_before, payload_bytes);
  }

 private:
  static double ratio(std::int64_t before, std::int64_t after) {
    return after == 0 ? 0 : static_cast<double>(before) / static_cast<double>(after);
  }
};

}  // namespace gradrig
