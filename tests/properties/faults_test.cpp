#include "properties/bugs/catalogue.hpp"
#include "tests/properties/planted.hpp"

// Each property that checks a step by itself fails on a planted fault.

namespace gradrig::test {
namespace {

TEST(Conservation, CatchesASmallLeak) {
  for (const auto& [dtype, share] : {std::pair(DType::float64, 0x1p-44),
                                     {DType::float32, 0x1p-16},
                                     {DType::float16, 0x1p-8},
                                     {DType::bfloat16, 0x1p-5}}) {
    EXPECT_EQ(
        message_of(examine_planted("powersgd", leak(0), small_scenario(dtype))["conservation"]),
        "pass");
    const Finding finding =
        examine_planted("powersgd", leak(share), small_scenario(dtype))["conservation"];
    EXPECT_THAT(message_of(finding), HasSubstr("result + new residual")) << name_of(dtype);
    EXPECT_EQ(finding.failure ? finding.failure->violation.parameter : "", "b");
  }
}

TEST(Conservation, CatchesNanFromFiniteGradients) {
  const Plant nan =
      afterwards([](Bucket& bucket, Group&, State&) { bucket.buffer.fill(std::nan("")); });
  EXPECT_EQ(examine_planted("powersgd", nan)["conservation"].verdict(), Verdict::fail);
}

TEST(Conservation, CatchesAnOverflowThatEntersTheResidual) {
  Scenario scenario = small_scenario();
  scenario.events = {{"inf", {2, 0, 0}}};
  const auto message = [&](const std::string& hook) {
    return message_of(examine(scenario, subject_of(reference::backend(), hook))["conservation"]);
  };
  EXPECT_THAT(message("torch-powersgd:start_iter=2"), HasSubstr("a step that overflowed"));
  EXPECT_EQ(message("powersgd:start_iter=2"), "pass");
  EXPECT_EQ(message("powersgd:error_feedback=false"), "not-applicable");
}

TEST(Dtype, CatchesAResultOfAnotherDtypeOrLength) {
  const Plant narrow = afterwards([](Bucket& bucket, Group&, State&) {
    bucket.buffer = bucket.buffer.copy_as(DType::float16);
  });
  EXPECT_THAT(message_of(examine_planted("fp16", narrow)["dtype"]),
              HasSubstr("its result is 128 float16"));
  const Plant cut = afterwards(
      [](Bucket& bucket, Group&, State&) { bucket.buffer = bucket.buffer.slice(0, 100); });
  EXPECT_THAT(message_of(examine_planted("powersgd", cut)["dtype"]),
              HasSubstr("its result is 100 float32"));
}

TEST(Dtype, CatchesStateThatIsReplacedAtOnce) {
  const Plant brief = afterwards([](Bucket&, Group&, State& state) {
    state.put("spare", Tensor::zeros(DType::float64, 0));
    state.put("spare", Tensor::zeros(DType::float32, 0));
  });
  EXPECT_THAT(message_of(examine_planted("allreduce", brief)["dtype"]),
              HasSubstr("'spare' is made in float64"));
}

TEST(Dtype, CatchesAnEmptyTensorOnTheWire) {
  const Plant empty = [](Hook& sound, Bucket& bucket, Group& group, State&) -> Task {
    const Tensor nothing = Tensor::zeros(DType::float32, 0);
    co_await group.all_reduce(nothing);
    co_await sound.reduce(bucket, group);
  };
  EXPECT_THAT(message_of(examine_planted("fp16", empty)["dtype"]),
              HasSubstr("should be in float16"));
}

TEST(Agreement, CatchesOneBitOnOneRank) {
  const Plant nudge = afterwards([](Bucket& bucket, Group& group, State&) {
    scale(bucket.buffer.slice(70, group.rank()), 1 + 0x1p-23);
  });
  const Examination examination = examine_planted("allreduce", nudge);
  const Violation violation =
      examination["agreement"].failure.value_or(Failure{0, Violation("")}).violation;
  EXPECT_EQ(violation.rank, 1);
  EXPECT_EQ(violation.parameter, "b");
  EXPECT_EQ(violation.element, 6);
}

TEST(Exactness, CatchesASlightlyWrongMean) {
  const Plant off =
      afterwards([](Bucket& bucket, Group&, State&) { scale(bucket.buffer, 1 + 0x1p-20); });
  EXPECT_EQ(examine_planted("allreduce", off)["exactness"].verdict(), Verdict::fail);
  EXPECT_EQ(examine_planted("powersgd", off)["exactness"].verdict(), Verdict::fail);
}

TEST(Exactness, CatchesOneDroppedRankOf64InBfloat16) {
  Scenario scenario = small_scenario(DType::bfloat16);
  scenario.ranks = 64;
  scenario.pattern = Pattern::small_integers;
  const Plant drop = [](Hook& sound, Bucket& bucket, Group& group, State&) {
    scale(bucket.buffer, group.rank() == 17 ? 0 : 1);
    return sound.reduce(bucket, group);
  };
  EXPECT_EQ(examine_planted("allreduce", drop, scenario)["exactness"].verdict(), Verdict::fail);
  EXPECT_FALSE(examine(scenario, subject_of(reference::backend(), "allreduce")).failed());
}

TEST(Collectives, CatchesACallOnOneRankOnly) {
  const Plant extra = [](Hook& sound, Bucket& bucket, Group& group, State&) -> Task {
    co_await sound.reduce(bucket, group);
    if (group.rank() == 0) {
      co_await group.all_reduce(bucket.buffer);
    }
  };
  const Examination examination = examine_planted("allreduce", extra);
  EXPECT_THAT(message_of(examination["collectives"]), HasSubstr("deadlock"));
  EXPECT_NE(examination["shapes"].verdict(), Verdict::fail);
}

TEST(Contraction, CatchesAResultThatOvershoots) {
  const auto verdict = [](double factor) {
    const Plant stretch =
        afterwards([factor](Bucket& bucket, Group&, State&) { scale(bucket.buffer, factor); });
    return examine_planted("powersgd:error_feedback=false", stretch)["contraction"].verdict();
  };
  EXPECT_EQ(verdict(1), Verdict::pass);
  EXPECT_EQ(verdict(2.01), Verdict::fail);
  EXPECT_EQ(verdict(-0.01), Verdict::fail);
}

TEST(Shapes, CatchesAnExceptionMidRun) {
  const Plant late = afterwards([](Bucket& bucket, Group&, State&) {
    std::ignore = bucket.buffer.slice(bucket.layout.slots[1].offset, 65);
  });
  Scenario scenario = small_scenario();
  std::swap(scenario.model.parameters[0], scenario.model.parameters[2]);
  const Finding finding = examine_planted("allreduce", late, scenario)["shapes"];
  EXPECT_THAT(message_of(finding), HasSubstr("do not fit"));
  EXPECT_EQ(finding.failure ? finding.failure->iteration : -1, 1);
}

}  // namespace
}  // namespace gradrig::test
