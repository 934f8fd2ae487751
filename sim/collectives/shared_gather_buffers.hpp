#pragma once

#include <gradrig/device.hpp>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace gradrig {

/// What the ranks in host memory keep once, since each would hold the same. Without it, an
/// all-gather's memory and time grow by the square of the ranks.
class SharedGatherBuffers {
 public:
  /// Null on a GPU.
  static SharedGatherBuffers* of(Device& device) {
    return dynamic_cast<SharedGatherBuffers*>(&device);
  }

  explicit SharedGatherBuffers(bool shares_results) : shares_results_(shares_results) {}
  virtual ~SharedGatherBuffers() = default;

  /// Bytes for the output of a bucket's all-gather. Ranks may only read them.
  Tensor gather_space(int bucket, const std::string& name, std::int64_t size) {
    Tensor& space = spaces_[{bucket, name}];
    if (space.empty() || space.size() < size) {
      space = Tensor::uninitialized(DType::uint8, size);
    }
    return space.slice(0, size);
  }

  /// Where one rank may leave the bucket's decoded results for the others, until the step ends.
  /// Null in a run that is checked, since there the ranks' agreement is in question.
  std::vector<Tensor>* results(int bucket) { return shares_results_ ? &results_[bucket] : nullptr; }

 protected:
  void end_step() { results_.clear(); }

 private:
  bool shares_results_;
  std::map<std::pair<int, std::string>, Tensor> spaces_;
  std::map<int, std::vector<Tensor>> results_;
};

}  // namespace gradrig
