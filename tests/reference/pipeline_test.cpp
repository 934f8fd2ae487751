#include <cmath>

#include "compressors/powersgd/plan.hpp"
#include "datasets/builtin.hpp"
#include "sim/base/vectors.hpp"
#include "sim/scenario/bucketing.hpp"
#include "tests/reference/coded.hpp"

namespace gradrig::test {
namespace {

class Pipelines : public OnEachBackend {
 protected:
  /// Gradient descent on f_i = <a_i, x>^2 + |x|^2 / 4, from (1, 1, 1). Returns x after each step.
  static std::vector<Values> descend(const std::string& hook, int iterations) {
    const std::vector<Values> a{{-3, 2, 2}, {2, -3, 2}, {2, 2, -3}};
    Values x{1, 1, 1};
    const HookSubject own = subject(hook);
    Simulation simulation(
        {.model = Model::sequential({{"x", {3}}}), .ranks = 3, .iterations = iterations}, own,
        {Detail::first_rank_results});
    simulation.take_gradients_from([&](const GradientKey& key, const Tensor& gradient) {
      const Values& own = a[key.rank];
      Values values(3);
      add_share(values, x, 2);
      add_share(values, own, 0.5 / ((own[0] * x[0]) + (own[1] * x[1]) + (own[2] * x[2])));
      gradient.write(0, values);
    });
    std::vector<Values> path;
    while (!simulation.done()) {
      add_share(x, result_of(simulation.step(), "x").values(), -100);
      path.push_back(x);
    }
    return path;
  }
};

TEST_P(Pipelines, TopOneDivergesWithoutFeedbackAndConvergesWithIt) {
  double expected = 1;
  for (const Values& x : descend("topk:k=1,error_feedback=false", 300)) {
    expected *= 1 + (0.11 / 6);
    EXPECT_THAT(x, near({expected, expected, expected}, 1e-6 * expected));
  }
  EXPECT_LT(norm(descend("topk:k=1", 1500).back()), 1e-5);
}

TEST_P(Pipelines, SkipOnlyTheUnitThatOverflowedAndSaySo) {
  Scenario scenario = small_scenario();
  scenario.events = {{"inf", {2, 1, 0}}};
  for (const char* hook :
       {"topk", "dgc:density=0.1", "onebit", "block-quant:error_feedback=true"}) {
    const std::vector<Step> run = steps(hook, scenario);
    EXPECT_THAT(result_of(run[2], "a").values(), testing::Each(testing::IsNan())) << hook;
    EXPECT_TRUE(std::isfinite(result_of(run[2], "b").peak())) << hook;
    EXPECT_EQ(state_of(run[2], 0, "residual/a"), state_of(run[1], 0, "residual/a")) << hook;
    EXPECT_THAT(run[2].log, ElementsAre("'a' overflowed, and is skipped")) << hook;
  }
  EXPECT_THAT(result_of(steps("topk:scope=bucket", scenario)[2], "b").values(),
              testing::Each(testing::IsNan()));
  // The values are finite, but not their norm, or not the sum that is encoded again.
  const double largest = traits(DType::float32).largest;
  EXPECT_THAT(reduced("block-quant", {{largest, 1}, {-largest, 1}}),
              testing::Each(testing::IsNan()));
  EXPECT_THAT(reduced("qsgd", {{3e38, 3e38}}), testing::Each(testing::IsNan()));
  EXPECT_THAT(reduced("block-quant", {{3e38, 1}, {3e38, 1}}), testing::Each(testing::IsNan()));
}

TEST_P(Pipelines, DrainAResidualThatHasOutgrownFloat16) {
  Scenario scenario = given({{{60'000, 50'000}}, {{0, 50'000}}, {{1, 0}}});
  scenario.model.parameters[0].dtype = DType::float16;
  const std::vector<Step> run = steps("topk:k=1", scenario);
  EXPECT_THAT(result_of(run[1], "x").values(), ElementsAre(0, HUGE_VAL));
  EXPECT_THAT(result_of(run[2], "x").values(), ElementsAre(1, 0));
}

TEST_P(Pipelines, ChooseAcrossTheBucketWithBucketScope) {
  const Step step = steps("topk:k=5,scope=bucket,error_feedback=false",
                          {.model = small_scenario().model, .ranks = 1})[1];
  EXPECT_EQ(std::ranges::count(step.ranks[0].buckets[0].result.values(), 0), 128 - 5);
}

TEST_P(Pipelines, GiveLateRanksShortOrEmptySegments) {
  const Values x{127, 1, 254, 2, -508};
  const Step step = steps("block-quant:block=2,error_feedback=true", given({{x, x, x, x}}))[0];
  EXPECT_EQ(result_of(step, "x").values(), x);
  EXPECT_EQ(state_of(step, 1, "owned/x").size(), 2);
  EXPECT_EQ(state_of(step, 2, "owned/x").size(), 1);
  EXPECT_FALSE(step.ranks[3].state.tensors.contains("owned/x"));
}

TEST_P(Pipelines, WarnOfScaledRandomKWithFeedback) {
  EXPECT_THAT(steps("randomk:scaled=true,error_feedback=true", given({{Values(9, 1)}}))[0].log,
              ElementsAre(HasSubstr("grow without bound")));
  EXPECT_TRUE(
      steps("randomk:scaled=true", given({{Values(9, 1)}}))[0].ranks[0].state.tensors.empty());
}

INSTANTIATE_TEST_SUITE_P(Backends, Pipelines, testing::Bool(), backend_name);

TEST(Pairings, ThatCannotWorkAreRefusedWithTheReason) {
  const std::map<std::string, std::string> reasons{
      {"topk:exchange=all-reduce", "each rank chooses other indices"},
      {"qsgd:exchange=all-reduce", "sum of packed codes"},
      {"dgc:exchange=all-gather", "differ in length"},
      {"topk:exchange=uneven-gather", "carry no count"},
      {"onebit:exchange=all-to-all", "cannot be cut"},
      {"signsgd:error_feedback=true", "use ef-signsgd"},
      {"dgc:error_feedback=false", "part of the algorithm"},
      {"dgc:scope=bucket", "tensor by tensor"},
      {"onebit:group=column,scope=bucket", "no columns"},
      {"block-quant:block=row,scope=bucket", "no rows"},
      {"block-quant:scope=bucket,error_feedback=true", "another rank"},
      {"block-quant:format=fp8,rounding=random", "int8 and int4"},
      {"topk:k=5", "'c', of 4 elements"},
      {"topk:k=1,density=0.5", "keep one"},
      {"randomk:k=0,scaled=true", "divides by k"},
      {"dgc:warmup_densities=0.5:1", "cannot follow"},
      {"topk:density=0", "above 0"},
      {"topk:density=1.5", "at most 1"},
      {"topk:density=1/0", "such as 0.01"},
      {"topk:density=nan", "such as 0.01"},
      {"qsgd:levels=0", "from 1 to 32,767"}};
  for (const auto& [hook, reason] : reasons) {
    const std::string& text = hook;
    EXPECT_THAT(error_of<InputError>([&] {
                  require_supported(
                      small_scenario(),
                      HookSubject(reference::backend(), HookSpec(text, reference::compressors())));
                }),
                HasSubstr(reason))
        << hook;
  }
  EXPECT_THAT(error_of<UnsupportedError>([] {
                require_supported(small_scenario(DType::float64),
                                  HookSubject(reference::backend(),
                                              HookSpec("natural", reference::compressors())));
              }),
              HasSubstr("float64"));
}

TEST(Densities, AreExactInEverySpelling) {
  for (const char* text : {"0.29", ".29", "29e-2", "2.9E-1", "29/100", "0.290000000000000000"}) {
    const Fraction density = HookSpec(std::string("topk:density=") + text, reference::compressors())
                                 .options()
                                 .share("density");
    EXPECT_EQ(density.floor_of(2'000'000'000), 580'000'000) << text;
    EXPECT_EQ(density.ceiling_of(100), 29) << text;
  }
}

// Vogels, Karimireddy and Jaggi (2019) compress every parameter that has two or more dimensions.
TEST(PowerSgdPaper, ItsTableOfValuesSentHolds) {
  const auto sent = [](const std::string& model, int rank) {
    const Scenario scenario{
        load_model(GRADRIG_SOURCE_DIR "/tests/datasets/stored/" + model + ".csv")};
    const HookSpec hook_spec("powersgd:min_compression_rate=1,rank=" + std::to_string(rank),
                             reference::compressors());
    const BucketLayout bucket = initial_layout(scenario).front();
    const std::int64_t values =
        plan_powersgd(PowerSgdOptions(hook_spec.options()), Grouping::per_parameter, bucket)
            ->sent_size();
    return std::vector<std::int64_t>{bucket.size, values,
                                     std::llround(Statistics{bucket.size, values}.rate())};
  };
  EXPECT_THAT(sent("resnet18-cifar10", 1), ElementsAre(11'173'962, 45'935, 243));
  EXPECT_THAT(sent("resnet18-cifar10", 2), ElementsAre(11'173'962, 82'260, 136));
  EXPECT_THAT(sent("resnet18-cifar10", 4), ElementsAre(11'173'962, 154'910, 72));
  EXPECT_THAT(sent("lstm-wikitext2", 1), ElementsAre(28'949'319, 93'488, 310));
  EXPECT_THAT(sent("lstm-wikitext2", 2), ElementsAre(28'949'319, 142'507, 203));
  EXPECT_THAT(sent("lstm-wikitext2", 4), ElementsAre(28'949'319, 240'545, 120));
}

}  // namespace
}  // namespace gradrig::test
