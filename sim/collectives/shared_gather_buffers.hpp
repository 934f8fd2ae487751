#pragma once

#include <gradrig/device.hpp>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace gradrig {

/// Buffers that would be equal on all ranks in host memory, stored once. Otherwise an all-gather's
/// memory and time are quadratic in the ranks.
class SharedGatherBuffers {
 public:
  /// Null on a GPU.
  static SharedGatherBuffers* of(Device& device) {
    return dynamic_cast<SharedGatherBuffers*>(&device);
  }

  SharedGatherBuffers(bool holds_all_ranks, bool is_checked)
      : holds_all_ranks_(holds_all_ranks), is_checked_(is_checked) {}
  virtual ~SharedGatherBuffers() = default;

  /// False under MPI.
  [[nodiscard]] bool holds_all_ranks() const { return holds_all_ranks_; }

  /// Bytes for the output of a bucket's all-gather. Ranks may only read them.
  Tensor gather_space(int bucket, const std::string& name, std::int64_t size) {
    Tensor& space = spaces_[{bucket, name}];
    if (space.empty() || space.size() < size) {
      space = Tensor::uninitialized(DType::uint8, size);
    }
    return space.slice(0, size);
  }

  /// Whether ranks may reuse the results that another rank decoded. That would hide a disagreement,
  /// so a checked run allows it only with very many ranks.
  [[nodiscard]] bool shares_results(int ranks) const {
    return holds_all_ranks_ && ranks > (is_checked_ ? 64 : 2);
  }
  /// Where one rank leaves the bucket's results for the others, until the step ends.
  std::vector<Tensor>& results(int bucket) { return results_[bucket]; }
  [[nodiscard]] bool has_shared_results() const { return !results_.empty(); }
  /// Whether the rank decodes even when results are shared: the last rank, and a rotating sample.
  [[nodiscard]] bool decodes(int rank, int ranks, std::int64_t iteration) const {
    constexpr int kSampled = 8;
    return rank == 0 ||
           (is_checked_ && (rank == ranks - 1 || (rank + iteration) % (ranks / kSampled) == 0));
  }

 protected:
  void end_step() { results_.clear(); }

 private:
  bool holds_all_ranks_;
  bool is_checked_;
  std::map<std::pair<int, std::string>, Tensor> spaces_;
  std::map<int, std::vector<Tensor>> results_;
};

}  // namespace gradrig
