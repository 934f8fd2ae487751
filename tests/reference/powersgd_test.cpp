#include <gradrig/error.hpp>

#include "reference/powersgd/matrices.hpp"
#include "reference/registry.hpp"
#include "tests/reference/run.hpp"
#include "tests/support/subjects.hpp"

namespace gradrig::test {
namespace {

TEST(Orthonormalize, ZeroesADependentColumnAtAnyScale) {
  for (const double scale : {1.0, 1e-300, 1e300}) {
    const Matrix basis = orthonormalized(Matrix{{1, 2, 1}, {2, 4, 0}, {2, 4, 0}} * scale, 0);
    EXPECT_TRUE((basis.transpose().lazyProduct(basis))
                    .isApprox(Matrix{{1, 0, 0}, {0, 0, 0}, {0, 0, 1}}, 1e-15));
  }
}

TEST(Orthonormalize, EpsilonIsTheLengthOfADeadColumn) {
  EXPECT_TRUE(orthonormalized(Matrix{{3e-9}, {4e-9}}, 1e-8).isZero(0));
  EXPECT_TRUE(orthonormalized(Matrix{{3e-8}, {4e-8}}, 1e-8).isApprox(Matrix{{0.6}, {0.8}}));
}

TEST(Orthonormalize, NeverHidesAnInfinity) {
  EXPECT_FALSE(orthonormalized(Matrix{{HUGE_VAL}, {1.0}}, 0).allFinite());
}

TEST(PowerSgd, RecoversAMatrixOfLowerRank) {
  Scenario scenario{.model = Model::sequential({{"a", {40, 30}}, {"b", {25, 50}}}),
                    .pattern = Pattern::low_rank};
  const std::vector<Step> exact = run("allreduce", scenario);
  for (const Step& step : run("powersgd:rank=4", scenario)) {
    for (const char* name : {"a", "b"}) {
      const Tensor mean = result_of(exact[step.iteration], name);
      EXPECT_THAT(result_of(step, name).values(),
                  testing::Pointwise(testing::DoubleNear(1e-4 * mean.peak()), mean.values()));
    }
  }
}

TEST(PowerSgd, GoesOnAfterAZeroGradient) {
  Scenario scenario = small_scenario();
  scenario.events = {{"zeros", {0, kEvery, 0}}};
  const std::vector<Step> steps = run("powersgd:epsilon=1e-8", scenario);
  EXPECT_EQ(result_of(steps[0], "a").peak(), 0);
  EXPECT_GT(result_of(steps[1], "a").peak(), 0.1);
  EXPECT_LT(result_of(steps[1], "a").peak(), 10);
}

TEST(PowerSgd, SkipsAParameterThatOverflowsAndNoOther) {
  Scenario scenario = small_scenario();
  scenario.events = {{"inf", {2, 1, 0}}};
  const std::vector<Step> steps = run("powersgd", scenario);
  EXPECT_THAT(result_of(steps[2], "a").values(), testing::Each(testing::IsNan()));
  const auto changed = [&](const std::string& name) {
    return !identical(steps[1].ranks[0].state.tensors.at(name),
                      steps[2].ranks[0].state.tensors.at(name));
  };
  EXPECT_FALSE(changed("residual/a") || changed("q/a"));
  EXPECT_TRUE(changed("residual/b") && changed("q/b"));
  EXPECT_LT(result_of(steps[3], "a").peak(), 10);
}

TEST(PowerSgd, GoesOnExactlyFromSavedState) {
  Scenario scenario = small_scenario();
  scenario.ddp.find_unused_parameters = true;
  scenario.pattern = Pattern::rank_offsets;
  for (const std::string hook :
       {"powersgd:warm_start=false", "powersgd:rank=2", "batched-powersgd"}) {
    const std::vector<Step> steps = run(hook, scenario);
    const HookSubject subject(reference::backend(), HookSpec(hook, reference::compressors()));
    Simulation fresh(scenario, subject, {Detail::everything});
    fresh.load({steps[2].ranks[0].state, steps[2].ranks[1].state});
    EXPECT_TRUE(identical(result_of(fresh.step(), "a"), result_of(steps[3], "a"))) << hook;
  }
}

TEST(PowerSgd, LogsStatisticsAtTheStartAndThenEverySoOften) {
  Scenario scenario = small_scenario();
  scenario.iterations = 9;
  scenario.ddp.bucket_cap_mb = 0;
  const std::vector<Step> steps =
      run("powersgd:start_iter=1,compression_stats_logging_frequency=3", scenario);
  std::vector<int> logged;
  for (const Step& step : steps) {
    logged.insert(logged.end(), step.log.size(), step.iteration);
  }
  EXPECT_THAT(logged, ElementsAre(1, 4, 7));
  EXPECT_THAT(steps[4].log, ElementsAre(HasSubstr("512 elements before, 144 after, rate 3.56")));
  EXPECT_EQ(steps[0].statistics.rate(), 0);
}

TEST(PowerSgd, KeepsAWiderResidualButNotANarrowerOne) {
  const Step step = run("powersgd:state_dtype=float32", small_scenario(DType::bfloat16)).back();
  EXPECT_EQ(step.ranks[0].state.tensors.at("residual/a").dtype(), DType::float32);
  EXPECT_EQ(step.ranks[0].state.tensors.at("q/a").dtype(), DType::bfloat16);
  EXPECT_THROW(run("powersgd:state_dtype=float16", small_scenario()), UnsupportedError);
}

TEST(BatchedPowerSgd, DropsTheOldLayoutsFactor) {
  const std::vector<Step> steps = run("batched-powersgd", small_scenario());
  const auto first_name = [&](int step) {
    return steps[step].ranks[0].state.tensors.begin()->first;
  };
  EXPECT_NE(first_name(0), first_name(1));
  EXPECT_EQ(first_name(1), first_name(2));
  EXPECT_EQ(steps[2].ranks[0].state.tensors.size(), 5);
}

}  // namespace
}  // namespace gradrig::test
