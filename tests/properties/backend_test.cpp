#include "properties/diff.hpp"
#include "tests/properties/planted.hpp"

// The backend property fails on a fault planted at each stage of a step.

namespace gradrig::test {
namespace {

Finding compare(const std::string& hook, const Plant& plant,
                const Scenario& scenario = small_scenario()) {
  const Backend backend = planted(plant);
  return diff(scenario, subject_of(backend, hook), subject_of(reference::backend(), hook)).backend;
}

std::string message(const std::string& hook,
                    const std::function<void(Bucket&, Group&, State&)>& change,
                    DType dtype = DType::float32) {
  return message_of(compare(hook, afterwards(change), small_scenario(dtype)));
}

const Plant kSound = afterwards([](Bucket&, Group&, State&) {});

TEST(BackendProperty, CountsWeakStepsApart) {
  const auto tally = [](const std::string& hook, DType dtype, Pattern pattern) {
    Scenario scenario = small_scenario(dtype);
    scenario.pattern = pattern;
    const Finding finding = compare(hook, kSound, scenario);
    EXPECT_EQ(message_of(finding), "pass");
    return std::pair(finding.tally.checked, finding.tally.weak);
  };
  EXPECT_THAT(tally("powersgd", DType::float32, Pattern::normal), testing::Pair(12, 0));
  EXPECT_THAT(tally("powersgd", DType::float16, Pattern::normal), testing::Pair(12, 8));
  EXPECT_THAT(tally("powersgd:rank=2,min_compression_rate=1", DType::float32, Pattern::constant),
              testing::Pair(12, 8));
}

TEST(BackendProperty, CatchesAWrongMean) {
  const auto off = [](Bucket& bucket, Group&, State&) {
    scale(bucket.buffer.slice(127, 1), 1.001);
  };
  EXPECT_THAT(message("allreduce", off), HasSubstr("the mean differs"));
  EXPECT_THAT(message("powersgd", off), HasSubstr("the mean differs"));
}

TEST(BackendProperty, DemandsEqualityWhereTheContractSaysNothing) {
  const auto off = [](Bucket& bucket, Group&, State&) {
    scale(bucket.buffer.slice(0, 1), 1 + 0x1p-23);
  };
  EXPECT_THAT(message("torch-powersgd:start_iter=0,guard=false", off),
              HasSubstr("the result differs"));
  EXPECT_THAT(message("torch-powersgd:start_iter=0,guard=false",
                      [](Bucket&, Group&, State& state) { scale(state.at("q/bucket 0"), 2); }),
              HasSubstr("this state tensor differs"));
}

TEST(BackendProperty, CatchesStateOfAnotherStructure) {
  EXPECT_THAT(
      message("powersgd", [](Bucket&, Group&, State& state) { ++state.counter("iteration"); }),
      HasSubstr("the counter 'iteration'"));
  EXPECT_THAT(
      message("powersgd", [](Bucket&, Group&, State& state) { state.erase_starting_with("q/"); }),
      HasSubstr("lacks"));
  EXPECT_THAT(message("allreduce", [](Bucket&, Group&, State& state) { state.put("x", {}); }),
              HasSubstr("the state has 'x'"));
  EXPECT_THAT(message("powersgd", [](Bucket&, Group&, State& state) { state.put("q/a", {}); }),
              HasSubstr("is 0 float32 values"));
  EXPECT_THAT(message("allreduce", [](Bucket&, Group&, State&) { throw std::runtime_error("x"); }),
              HasSubstr("only one of the two"));
}

class PowerSgdStage : public testing::TestWithParam<std::pair<DType, double>> {};

TEST_P(PowerSgdStage, CatchesAnErrorInAnyOutput) {
  const DType dtype = GetParam().first;
  const double factor = 1 + GetParam().second;
  EXPECT_THAT(message(
                  "powersgd",
                  [&](Bucket& bucket, Group&, State&) {
                    scale(bucket.evidence.at("basis_q").slice(0, 4), factor);
                  },
                  dtype),
              HasSubstr("Q is not an orthonormal basis"));
  EXPECT_THAT(
      message(
          "powersgd",
          [&](Bucket& bucket, Group&, State&) { scale(bucket.evidence.at("p"), factor); }, dtype),
      HasSubstr("P is not an orthonormal basis"));
  EXPECT_THAT(message(
                  "powersgd",
                  [&](Bucket&, Group&, State& state) { scale(state.at("q/b"), factor); }, dtype),
              HasSubstr("the new Q is not the mean"));
  EXPECT_THAT(message(
                  "powersgd",
                  [&](Bucket&, Group& group, State& state) {
                    scale(state.at("q/b"), group.rank() == 1 ? factor : 1);
                  },
                  dtype),
              HasSubstr("the new Q differs from rank 0's"));
  EXPECT_THAT(
      message(
          "powersgd",
          [&](Bucket& bucket, Group&, State&) { scale(bucket.buffer.slice(63, 1), factor); },
          dtype),
      HasSubstr("the result is not P Q"));
  for (const char* name : {"residual/a", "residual/c"}) {
    EXPECT_THAT(message(
                    "powersgd",
                    [&](Bucket&, Group& group, State& state) {
                      scale(state.at(name), group.rank() == 1 ? factor : 1);
                    },
                    dtype),
                HasSubstr("the new residual"));
  }
}

// Such a step is a sound step of PowerSGD, and keeps every law: only a second computation can
// object.
TEST_P(PowerSgdStage, CatchesAStepFromAnotherQ) {
  const Plant elsewhere = [](Hook& sound, Bucket& bucket, Group& group, State& state) {
    if (state.contains("q/a")) {
      scale(state.at("q/a").slice(0, 4), -1);
    }
    return sound.reduce(bucket, group);
  };
  const Backend backend = planted(elsewhere);
  const Diff result = diff(small_scenario(GetParam().first), subject_of(backend, "powersgd"),
                           subject_of(reference::backend(), "powersgd"));
  EXPECT_EQ(result.checked["conservation"].verdict(), Verdict::pass);
  EXPECT_EQ(result.checked["formula"].verdict(), Verdict::fail);
  EXPECT_THAT(message_of(result.backend), HasSubstr("the reference's starting Q"));
  EXPECT_EQ(result.verdict(), Verdict::fail);
}

TEST_P(PowerSgdStage, CatchesAProductThatMissesARow) {
  const Plant tail = [](Hook& sound, Bucket& bucket, Group& group, State&) {
    bucket.buffer.slice(56, 8).fill(0);
    return sound.reduce(bucket, group);
  };
  EXPECT_THAT(message_of(compare("powersgd", tail, small_scenario(GetParam().first))),
              HasSubstr("basis of M Q"));
}

INSTANTIATE_TEST_SUITE_P(BackendProperty, PowerSgdStage,
                         testing::Values(std::pair(DType::float64, 1e-12),
                                         std::pair(DType::float32, 1e-5),
                                         std::pair(DType::float16, 0.02),
                                         std::pair(DType::bfloat16, 0.1)),
                         [](const auto& test) { return std::string(name_of(test.param.first)); });

// With the checked side sound, only the direct comparison can see that the reference is not.
TEST(BackendProperty, CatchesAWrongReference) {
  const Backend wrong = planted(afterwards(
      [](Bucket& bucket, Group&, State&) { scale(bucket.buffer.slice(0, 64), 1.0001); }));
  EXPECT_THAT(message_of(diff(small_scenario(), subject_of(reference::backend(), "powersgd"),
                              subject_of(wrong, "powersgd"))
                             .backend),
              HasSubstr("too far, in norm"));
}

TEST(BackendProperty, CatchesAnOverflowOnOneSideOnly) {
  EXPECT_THAT(
      message("powersgd", [](Bucket& bucket, Group&, State&) { bucket.buffer.fill(HUGE_VAL); }),
      HasSubstr("not finite"));
  Scenario scenario = small_scenario();
  scenario.events = {{"nan", {0, 1, 0}}};
  const Plant hide =
      afterwards([](Bucket& bucket, Group&, State&) { bucket.buffer.slice(0, 64).fill(0); });
  EXPECT_THAT(message_of(compare("powersgd", hide, scenario)), HasSubstr("only one side skipped"));
  EXPECT_EQ(message_of(compare("powersgd", kSound, scenario)), "pass");
}

TEST(PowerSgdBounds, HoldForEqualGradientsOnManyRanks) {
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    const Scenario scenario{.model = Model::sequential({{"w", {4, 4}}}),
                            .ranks = 512,
                            .iterations = 1,
                            .pattern = Pattern::constant,
                            .seed = seed};
    const HookSubject subject = subject_of(reference::backend(), "powersgd:min_compression_rate=1");
    const HookSubject other = subject_of(reference::backend(), subject.name());
    EXPECT_EQ(diff(scenario, subject, other).verdict(), Verdict::pass) << seed;
  }
}

TEST(PowerSgdBounds, LeaveOutABucketWhosePaddingHasAResidual) {
  const Scenario scenario{
      .model = Model::sequential(
          {{"a", {1}}, {"b", {1}}, {"c", {1}}, {"d", {28}}, {"e", {91}}, {"f", {5}}}),
      .iterations = 19,
      .ddp = {.bucket_cap_mb = 0},
      .steady = true,
      .events = {{"zeros", {0, kEvery, 5}}},
      .seed = 15'354};
  EXPECT_FALSE(
      examine(scenario, subject_of(reference::backend(), "batched-powersgd:seed=1")).failed());
}

}  // namespace

}  // namespace gradrig::test
