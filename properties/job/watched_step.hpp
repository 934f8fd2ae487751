// One step of a DDP or FSDP model in a user's own job. Nothing here can choose its gradients.
#pragma once

#include <cmath>
#include <gradrig/collective.hpp>
#include <gradrig/layout.hpp>

#include "sim/step/rounding.hpp"

namespace gradrig::job {

struct WeightHash {
  std::string parameter;
  int shard = 0;
  std::uint32_t hash = 0;
  std::uint32_t later_hash = 0;  ///< Replicas agree if either hash matches.
};

struct RankBucket {
  Tensor input;
  Tensor result;
  std::int64_t start = 0;  ///< The result's offset in the bucket, if each rank gets a shard.
};

struct RankStep {
  int rank = 0;
  int step = 0;  ///< By this rank's own count, from 0.
  double loss = 0;
  std::vector<WeightHash> weights{};  ///< Before the step's update.
  std::vector<RankBucket> buckets{};
  ByName<Tensor> state{};
};

struct WatchedStep {
  std::string model;
  std::vector<std::string> hook{};  ///< The hook's source location. Empty if there is no hook.
  std::optional<double> loss_scale{};
  double factor = 1;  ///< The multiple of the mean that the results should be.
  Layout layout{};
  std::vector<Call> calls{};
  std::vector<RankStep> ranks{};
  /// Set for a record that has only weights: after an update whose gradients DDP did not exchange,
  /// or after the last update.
  bool is_only_weights = false;

  [[nodiscard]] int number() const { return ranks.front().step; }
};

/// One parameter's means over the ranks, with the loss scale divided out.
struct ParameterMeans {
  const BucketLayout* bucket;
  const Slot* slot;
  std::vector<double> mean;
  std::vector<double> result;
  double magnitude;  ///< The mean of the ranks' norms, which cannot cancel.
  Rounding rounding;

  [[nodiscard]] bool has_finite_gradients() const { return std::isfinite(magnitude); }
  [[nodiscard]] bool has_finite_result() const;
  /// The rounding bound on the norm of a sum, whose other terms' norms add up to `others`.
  [[nodiscard]] double rounding_bound(double others = 0) const;
};

/// A step, with the values that all checks need. The step must outlive it.
struct StepMeans {
  StepMeans(const WatchedStep& step, bool follows);

  [[nodiscard]] double scale() const { return step.loss_scale.value_or(1); }
  /// Whether its values can be judged.
  [[nodiscard]] bool is_plain() const {
    return !parameters.empty() && gradients_are_finite && results_are_finite && !disagreement;
  }

  const WatchedStep& step;
  bool follows;  ///< Whether this step directly follows the last one seen, on every rank.
  std::vector<ParameterMeans> parameters;
  bool gradients_are_finite = true;
  bool results_are_finite = true;
  /// The first rank whose result differs from another's, and the parameter.
  std::optional<std::pair<int, std::string>> disagreement;
};

}  // namespace gradrig::job
