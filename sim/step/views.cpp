#include "sim/step/views.hpp"

#include <fmt/format.h>

#include "sim/base/text.hpp"
#include "sim/base/vectors.hpp"
#include "sim/scenario/bucketing.hpp"
#include "sim/step/bucket_step.hpp"

namespace gradrig {
namespace {

/// Concatenates the shards. If any has a dtype other than `due`, the result has that dtype too.
Tensor joined(const std::vector<Tensor>& shards, DType due) {
  DType dtype = due;
  std::vector<double> values;
  for (const Tensor& shard : shards) {
    const std::vector<double> own = shard.values();
    values.insert(values.end(), own.begin(), own.end());
    dtype = shard.dtype() == due ? dtype : shard.dtype();
  }
  return Tensor::of(dtype, values);
}

}  // namespace

void derive_buckets(Step& step, const StepInput& input) {
  // The subject may have changed the gradients that it was given, and may yet change its results.
  std::vector<ParameterStep> parameters = input.new_step().parameters;
  step.parameters.resize(parameters.size());
  for (int id = 0; id < std::ssize(parameters); ++id) {
    const ParameterStep& given = step.parameters[id];
    ParameterStep& own = parameters[id];
    if (given.results.size() != step.ranks.size()) {
      throw FaultError({.message = fmt::format("{} has {} for {}", quote(own.name),
                                               counted(std::ssize(given.results), "result"),
                                               counted(std::ssize(step.ranks), "rank"))});
    }
    own.sharded = given.sharded;
    const Tensor whole = own.sharded ? joined(given.results, own.dtype) : Tensor();
    for (std::size_t rank = 0; rank < step.ranks.size(); ++rank) {
      const Tensor& result = given.results[rank];
      own.results.push_back(result.copy_as(result.dtype()));
      step.ranks[rank].buckets.push_back(
          {own.gradients[rank], own.sharded ? whole : own.results.back()});
    }
  }
  step.parameters = std::move(parameters);
  step.layout = std::make_shared<const Layout>(layout_by_parameter(input.scenario.model));
}

void average_results(Step& step, int index) {
  const Tensor first = step.ranks.front().buckets[index].result;
  std::vector<double> mean(first.size());
  double resolution = 0;
  for (const RankRecord& rank : step.ranks) {
    const BucketRecord& record = rank.buckets[index];
    if (record.result.size() != first.size() || record.result.dtype() != first.dtype()) {
      return;
    }
    add_share(mean, record.result.values(), static_cast<double>(step.ranks.size()));
    resolution = std::max(resolution, record.resolution);
  }
  const Tensor result = Tensor::of(first.dtype(), mean);
  for (RankRecord& rank : step.ranks) {
    rank.buckets[index].result = result;
    rank.buckets[index].resolution = resolution;
  }
}

void derive_parameters(Step& step, const Model& model) {
  step.parameters.reserve(model.parameters.size());
  for (const Parameter& parameter : model.parameters) {
    step.parameters.push_back({parameter});
  }
  const std::vector<RankState> no_state;
  for (const BucketLayout& layout : *step.layout) {
    const BucketStep bucket(no_state, step, layout.index);
    const bool has_results = bucket.well_formed();
    for (const Slot& slot : layout.slots) {
      ParameterStep& own = step.parameters[slot.id];
      own.gradients.reserve(bucket.ranks());
      own.results.reserve(bucket.ranks());
      for (int rank = 0; rank < bucket.ranks(); ++rank) {
        own.gradients.push_back(bucket.input(rank, slot));
        if (has_results) {
          own.results.push_back(bucket.result(rank, slot));
        }
      }
    }
  }
}

}  // namespace gradrig
