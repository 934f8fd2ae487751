#include "training/network.hpp"

#include <gtest/gtest.h>

namespace gradrig::test {
namespace {

TEST(Network, ItsGradientsAreThoseOfItsLoss) {
  Network network(Network::model(3, 5, 4), CounterRng(1));
  const Batch batch{Weights{{1, -2, 0.5}, {0.3F, 1, 2}}, {3, 1}};
  const Network::Parameters gradients = network.gradients(batch);
  for (std::size_t id = 0; id < gradients.size(); ++id) {
    for (Eigen::Index i = 0; i < gradients[id].size(); ++i) {
      float& weight = network.parameters[id](i);
      const float original = weight;
      weight = original + 0.002F;
      const double above = network.score(batch).loss;
      weight = original - 0.002F;
      const double below = network.score(batch).loss;
      weight = original;
      EXPECT_NEAR(gradients[id](i), (above - below) / 0.004, 2e-4) << id << ", " << i;
    }
  }
}

}  // namespace
}  // namespace gradrig::test
