#include <algorithm>
#include <cmath>

#include "compressors/codecs/shared_options.hpp"
#include "tests/reference/coded.hpp"

namespace gradrig::test {
namespace {

class Dgc : public OnEachBackend {};

TEST_P(Dgc, CorrectsAndMasksItsMomentum) {
  const Scenario scenario = given({{{4, 1, 0, -2}}, {{0, 1, 1, -2}}}, {2, 2});
  const std::vector<Step> masked = steps("dgc:density=0.25,momentum=0.5", scenario);
  EXPECT_THAT(result_of(masked[0], "x").values(), ElementsAre(4, 0, 0, 0));
  EXPECT_THAT(result_of(masked[1], "x").values(), ElementsAre(0, 0, 0, -5));
  EXPECT_THAT(state_of(masked[1], 0, "momentum/x"), ElementsAre(0, 1.5, 1, 0));
  EXPECT_THAT(state_of(masked[1], 0, "residual/x"), ElementsAre(0, 2.5, 1, 0));
  EXPECT_THAT(
      state_of(steps("dgc:density=0.25,momentum=0.5,masking=false", scenario)[1], 0, "momentum/x"),
      ElementsAre(2, 1.5, 1, -3));
  EXPECT_THAT(
      result_of(steps("dgc:density=0.25,momentum=0.5,nesterov=true", scenario)[1], "x").values(),
      ElementsAre(0, 0, 0, -6.5));
}

TEST_P(Dgc, SendsVectorsWholeWithTheMomentumOfTheMean) {
  const std::vector<Step> run =
      steps("dgc:momentum=0.5", given({{{2, 0}, {6, 4}}, {{1, 1}, {1, 1}}}));
  EXPECT_THAT(result_of(run[1], "x").values(), ElementsAre(3, 2));
  EXPECT_THAT(state_of(run[1], 1, "momentum/x"), ElementsAre(3, 2));
}

TEST_P(Dgc, ClipsEachRankToTheLimitOverTheRootOfTheRanks) {
  const Values large{30, 40};
  const Values small{0.3, 0.4};
  EXPECT_THAT(reduced("dgc:clip=10,density=1", {large, large, large, small}, {1, 2}),
              near({9.3 / 4, 12.4 / 4}));
}

TEST_P(Dgc, WarmsUpThroughFallingDensities) {
  const Scenario scenario{
      .model = Model::sequential({{"x", {100, 100}}}), .ranks = 1, .iterations = 7};
  const auto sent = [&](const std::string& options) {
    std::vector<std::int64_t> counts;
    for (const Step& step : steps("dgc:sample=1," + options, scenario)) {
      counts.push_back(step.ranks[0].buckets[0].usage[0].elements);
    }
    return counts;
  };
  EXPECT_THAT(sent("warmup_epochs=5,epoch_steps=1"), ElementsAre(3163, 1000, 317, 100, 32, 10, 10));
  EXPECT_THAT(sent("warmup_densities=1:1/4,epoch_steps=2,start_iter=0"),
              ElementsAre(10'000, 10'000, 2500, 2500, 10, 10, 10));
}

TEST_P(Dgc, LowersASampledThresholdAtMostTenTimes) {
  const HookSpec hook_spec("dgc:density=0.1", reference::compressors());
  const DgcSample sample =
      dgc_sample(hook_spec.options(), {.size = 200, .own = CounterRng(0, 0, 0, 1, 0)});
  EXPECT_EQ(sample.stride, 9);
  EXPECT_EQ(sample.rank, 3);
  const auto sent = [&](double rest) {
    Values x(200, rest);
    for (int i = 0; i < 3; ++i) {
      x[sample.first + (i * sample.stride)] = 1;
    }
    return 200 - std::ranges::count(reduced(hook_spec.text(), {x}, {10, 20}), 0);
  };
  EXPECT_EQ(sent(0.11), 20);  // 0.8 to the tenth is 0.107.
  EXPECT_EQ(sent(0.1), 3);
}

TEST_P(Dgc, GathersIndicesAndValuesOnceAfterTheCounts) {
  const Scenario scenario{
      .model = Model::sequential({{"a", {20, 20}}, {"b", {30, 10}}}), .ranks = 3, .iterations = 1};
  const std::vector<Call> calls = steps("dgc:density=0.1", scenario)[0].collectives;
  ASSERT_EQ(calls.size(), 3);
  EXPECT_TRUE(calls[0].control);
  EXPECT_EQ(calls[1].count, 2 * kScalarBytes);
  EXPECT_EQ(calls[2].kind, Collective::all_gather);
  EXPECT_LE(calls[2].count, 70 * kListEntryBytes);
}

INSTANTIATE_TEST_SUITE_P(Backends, Dgc, testing::Bool(), backend_name);

}  // namespace
}  // namespace gradrig::test
