// The tensors that a black box was found to keep, and where a parameter's values may lie in them.
#pragma once

#include <set>

#include "properties/property.hpp"

namespace gradrig {

/// The tensors of one name on all ranks.
struct FoundTensor {
  std::string name;
  std::vector<Tensor> by_rank;  ///< Empty for a rank whose tensor is missing or has another size.
  std::vector<double> mean;
  /// The ranks' values end to end, for a tensor of which each rank keeps one segment.
  std::vector<double> joined;
  double peak = 0;
  bool same_on_all_ranks = true;
};

/// The part of a found tensor that may belong to one parameter.
struct FoundView {
  std::shared_ptr<const FoundTensor> tensor;
  std::int64_t offset = 0;
  std::span<const double> values;
};

struct ParameterPlace {
  std::int64_t size;
  std::int64_t in_bucket;
  std::int64_t bucket_size;
  std::int64_t in_model;

  /// A tensor may hold the parameter alone, a few rows of its size, its bucket, or the whole model,
  /// and may be padded at its end.
  [[nodiscard]] std::set<std::int64_t> offsets_in(std::int64_t tensor_size) const;
};

/// By id.
std::map<int, ParameterPlace> places_in(const Layout& layout);

class FoundState {
 public:
  FoundState() = default;
  /// Leaves out tensors that are not finite.
  explicit FoundState(const Step& step);
  FoundState(const std::vector<const ByName<Tensor>*>& ranks, const Layout& layout);

  [[nodiscard]] std::vector<FoundView> means(int id) const { return views(id, &FoundTensor::mean); }
  [[nodiscard]] std::vector<FoundView> segments(int id) const {
    return views(id, &FoundTensor::joined);
  }

 private:
  [[nodiscard]] std::vector<FoundView> views(int id, std::vector<double> FoundTensor::* of) const;

  std::vector<std::shared_ptr<const FoundTensor>> tensors_;
  std::map<int, ParameterPlace> places_;
};

/// The slot's gradient, averaged over the ranks.
std::vector<double> mean_input(const BucketStep& bucket, const Slot& slot);

}  // namespace gradrig
