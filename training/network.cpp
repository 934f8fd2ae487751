// Use lazyProduct, since Eigen's blocked product rounds differently with each cache size.
#include "training/network.hpp"

#include <cmath>

namespace gradrig {
namespace {

Weights linear(const Weights& inputs, const Weights& weight, const Weights& bias) {
  return inputs.lazyProduct(weight.transpose()).rowwise() + bias.row(0);
}

}  // namespace

Model Network::model(std::int64_t features, std::int64_t hidden, std::int64_t classes) {
  return Model::sequential({{"fc1.weight", {hidden, features}},
                            {"fc1.bias", {hidden}},
                            {"fc2.weight", {classes, hidden}},
                            {"fc2.bias", {classes}}});
}

// Initialises as torch.nn.Linear does: uniformly within ±1/sqrt(inputs).
Network::Network(const Model& model, const CounterRng& draws) {
  std::uint64_t drawn = 0;
  for (std::size_t id = 0; id < parameters.size(); ++id) {
    const Shape& layer = model.parameters[id - (id % 2)].shape;
    parameters[id] = id % 2 == 0 ? Weights(layer[0], layer[1]) : Weights(1, layer[0]);
    for (float& value : parameters[id].reshaped()) {
      value = static_cast<float>(((2 * draws.uniform(drawn++)) - 1) / std::sqrt(layer[1]));
    }
  }
}

Weights Network::hidden(const Batch& batch) const {
  return linear(batch.inputs, parameters[0], parameters[1]).cwiseMax(0);
}

Weights Network::log_probabilities(const Weights& hidden) const {
  Weights logits = linear(hidden, parameters[2], parameters[3]);
  for (auto row : logits.rowwise()) {
    row.array() -= row.maxCoeff();
    row.array() -= std::log(row.array().exp().sum());
  }
  return logits;
}

Score Network::score(const Batch& batch) const {
  const Weights logs = log_probabilities(hidden(batch));
  Score total;
  for (Eigen::Index i = 0; i < logs.rows(); ++i) {
    Eigen::Index best = 0;
    const bool finite = std::isfinite(logs.row(i).maxCoeff(&best));
    total.loss -= logs(i, batch.labels[i]);
    total.accuracy += finite && best == batch.labels[i] ? 1 : 0;
  }
  const auto count = static_cast<double>(logs.rows());
  return {total.loss / count, total.accuracy / count};
}

Network::Parameters Network::gradients(const Batch& batch) const {
  const Weights active = hidden(batch);
  Weights of_logits = log_probabilities(active).array().exp();
  for (Eigen::Index i = 0; i < of_logits.rows(); ++i) {
    of_logits(i, batch.labels[i]) -= 1;
  }
  of_logits /= static_cast<float>(of_logits.rows());
  const Weights of_hidden = (active.array() > 0).select(of_logits.lazyProduct(parameters[2]), 0.0F);
  return {of_hidden.transpose().lazyProduct(batch.inputs), of_hidden.colwise().sum(),
          of_logits.transpose().lazyProduct(active), of_logits.colwise().sum()};
}

}  // namespace gradrig
