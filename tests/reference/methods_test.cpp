// The methods of large jobs, on examples that are small enough to work out on paper.
#include <cmath>

#include "tests/reference/coded.hpp"
#include "tests/reference/run.hpp"

namespace gradrig::test {
namespace {

using Methods = OnEachBackend;

TEST_P(Methods, E5m2HasTwoFractionBits) {
  EXPECT_THAT(reduced("block-quant:format=e5m2", {{57'344, 9, 11, -1.3, 0x1p-16, 0x1p-18}}),
              ElementsAre(57'344, 8, 12, -1.25, 0x1p-16, 0));
}

TEST_P(Methods, Mxfp8ClipsUnlessItRoundsItsScaleUp) {
  EXPECT_THAT(message("mxfp8", {500, -1}, "/0"), ElementsAre(127, 0x7E, 0xB8));
  EXPECT_THAT(message("mxfp8:scale=rceil", {500, -1}, "/0"), ElementsAre(128, 0x78, 0xB0));
  EXPECT_THAT(message("mxfp8:format=e5m2", {1}, "/0"), ElementsAre(127 - 15, 0x78));
  EXPECT_THAT(message("mxfp8", {0}, "/0"), ElementsAre(0, 0));
}

TEST_P(Methods, Mxfp8ScalesEach32ValuesApart) {
  Values x(33, 0x1p-20);
  x[0] = 1;
  const Values result = reduced("mxfp8", {x});
  EXPECT_EQ(result[31], 0);
  EXPECT_EQ(result[32], 0x1p-20);
}

TEST_P(Methods, QgzGivesTheMeanAndLosesAStepOfItsPeakAtEachLevel) {
  const Shape shape{4, 2};
  for (const int ranks_per_node : {1, 2}) {
    const std::string hook = "qgz:ranks_per_node=" + std::to_string(ranks_per_node);
    EXPECT_EQ(reduced(hook, {Values(8, -1), Values(8, -2), Values(8, -4), Values(8, -1)}, shape),
              Values(8, -2));
    EXPECT_EQ(reduced(hook, std::vector(4, Values(8, 64)), shape), Values(8, 49));
  }
  EXPECT_EQ(reduced("qgz:ranks_per_node=4", std::vector(4, Values(8, 64)), shape), Values(8, 64));
  EXPECT_EQ(reduced("qgz", std::vector(4, Values(8, 64))), Values(8, 64));
}

TEST_P(Methods, TwoStageSignKeepsTheNormAndBothResiduals) {
  const Step step = steps("two-stage-sign", given({{{1, -7}, {2, 2}}}))[0];
  EXPECT_THAT(state_of(step, 0, "residual/x"), ElementsAre(-4, -2));
  EXPECT_THAT(state_of(step, 1, "residual/x"), ElementsAre(0, 0));
  const double scale = std::sqrt(((3.5 * 3.5) + (1.5 * 1.5)) / 2);
  EXPECT_THAT(result_of(step, "x").values(), near({scale, -scale}));
  EXPECT_THAT(state_of(step, 0, "owned/x"), near({3.5 - scale, scale - 1.5}));
}

TEST_P(Methods, OnebitAdamFreezesItsVarianceAndMasksWhatHasNone) {
  const Scenario scenario = given({{{4, 0}}, {{12, 14}}});
  const std::string hook = "onebit-adam:freeze_step=1,beta1=0.5,beta2=0.75,eps=0.5";
  const std::vector<Step> masked = steps(hook, scenario);
  EXPECT_THAT(result_of(masked[0], "x").values(), near({2 / 2.5, 0}));
  EXPECT_THAT(result_of(masked[1], "x").values(), near({7 / 2.5, 0}));
  EXPECT_THAT(state_of(masked[1], 0, "second moment/x"), ElementsAre(4, 0));
  EXPECT_THAT(result_of(steps(hook + ",mask=false", scenario)[1], "x").values(),
              near({7 / 2.5, 7 / 0.5}));
}

INSTANTIATE_TEST_SUITE_P(On, Methods, testing::Bool(), backend_name);

TEST(Demo, SendsOneCosineAndKeepsTheOther) {
  const Step step = run("demo:k=1,lr=1", given({{{3, 1}, {-3, 5}}}))[0];
  EXPECT_THAT(state_of(step, 0, "momentum/x"), near({1, -1}));
  EXPECT_THAT(state_of(step, 1, "momentum/x"), near({1, 1}));
  EXPECT_THAT(result_of(step, "x").values(), ElementsAre(-1, 1));
}

TEST(Demo, AveragesEachCoefficientOverItsSenders) {
  // Over all three ranks, the two senders of (2, 2) would outweigh the one of (-3, 3).
  EXPECT_THAT(result_of(run("demo:k=1", given({{{2, 2}, {2, 2}, {-3, 3}}}))[0], "x").values(),
              ElementsAre(-1, 1));
}

TEST(Diloco, TakesNesterovsStepOnTheMeanPseudoGradient) {
  const std::vector<Step> all =
      run("diloco:sync_every=2,lr=1,momentum=0,outer_lr=0.5,outer_momentum=0.5",
          given(History(4, {{1}, {3}})));
  EXPECT_THAT(state_of(all[0], 1, "weights/x"), ElementsAre(-3));
  EXPECT_THAT(state_of(all[1], 1, "weights/x"), ElementsAre(-0.5 * (4 + 2)));
  EXPECT_THAT(state_of(all[3], 0, "weights/x"), ElementsAre(-3 - (0.5 * (4 + 3))));
}

TEST(Diloco, AppliesALateMeanAndKeepsAShareOfItsOwnWeights) {
  const std::vector<Step> all =
      run("diloco:sync_every=2,delay=1,alpha=0.25,lr=1,momentum=0,outer_lr=1,outer_momentum=0",
          given(History(2, {{1}, {3}})));
  EXPECT_THAT(state_of(all[1], 1, "weights/x"), ElementsAre((0.75 * -2) + (0.25 * -6)));
}

TEST(Sparseloco, SendsTheMeanOfEachCodeAndDecaysTheRest) {
  const std::vector<Step> all =
      run("sparseloco:sync_every=1,k=3,lr=1,momentum=0,outer_lr=0.5,decay=0.5",
          given({{{10, 12, -20, 1}}, {{0, 0, 0, 0}}}));
  EXPECT_THAT(state_of(all[0], 0, "weights/x"), ElementsAre(-5.5, -5.5, 10, 0));
  EXPECT_THAT(state_of(all[0], 0, "residual/x"), ElementsAre(-1, 1, 0, 1));
  EXPECT_THAT(result_of(all[1], "x").values(), ElementsAre(-0.25, 0.25, 0, 0.25));
}

}  // namespace
}  // namespace gradrig::test
