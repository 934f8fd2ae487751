#pragma once

#include <Eigen/Core>
#include <array>
#include <gradrig/random.hpp>
#include <vector>

#include "sim/scenario/model.hpp"

namespace gradrig {

/// Row-major, as PyTorch's parameters are.
using Weights = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

struct Batch {
  Weights inputs;  ///< A row for each sample.
  std::vector<int> labels;
};

struct Score {
  double loss = 0;  ///< The mean cross-entropy.
  double accuracy = 0;
};

/// A classifier with one hidden layer of ReLUs.
class Network {
 public:
  /// In the order of the model's parameters. A bias is one row.
  using Parameters = std::array<Weights, 4>;

  Network(const Model& model, const CounterRng& draws);
  static Model model(std::int64_t features, std::int64_t hidden, std::int64_t classes);

  [[nodiscard]] Score score(const Batch& batch) const;
  /// The gradients of the batch's mean loss.
  [[nodiscard]] Parameters gradients(const Batch& batch) const;

  Parameters parameters;

 private:
  [[nodiscard]] Weights hidden(const Batch& batch) const;
  [[nodiscard]] Weights log_probabilities(const Weights& hidden) const;
};

}  // namespace gradrig
