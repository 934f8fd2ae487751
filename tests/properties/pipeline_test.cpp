// The checks of ledgers, owners' residuals and packed messages, each against a planted fault.
#include <cmath>
#include <gradrig/wire.hpp>

#include "tests/properties/planted.hpp"

namespace gradrig::test {
namespace {

Plant change_state(const std::string& name, const std::function<void(const Tensor&)>& change) {
  return afterwards([=](Bucket&, Group& group, State& state) {
    if (group.rank() == 0) {
      change(state.at(name));
    }
  });
}

TEST(MomentumRule, CatchesAMomentumThatLeaks) {
  const auto leaks = [](const Tensor& tensor) { scale(tensor, 0.999); };
  for (const char* name : {"momentum/a", "momentum/c"}) {
    EXPECT_THAT(
        message_of(examine_planted("dgc:density=0.1", change_state(name, leaks))["conservation"]),
        HasSubstr("the new momentum is not"))
        << name;
  }
  EXPECT_THAT(message_of(examine_planted("dgc:density=0.1,clip=1",
                                         change_state("residual/a", leaks))["conservation"]),
              HasSubstr("result + new residual"));
}

TEST(MomentumRule, CatchesAMomentumThatIsNotMasked) {
  const Plant unmasked = [](Hook& sound, Bucket& bucket, Group& group, State& state) -> Task {
    const Tensor first_momentum = bucket.buffer.slice(0, 64).copy_as(DType::float32);
    co_await sound.reduce(bucket, group);
    state.at("momentum/a").assign(first_momentum);
  };
  EXPECT_THAT(message_of(examine_planted("dgc:density=0.1", unmasked)["conservation"]),
              HasSubstr("is not masked"));
}

TEST(MomentumRule, CatchesAMomentumThatASkippedStepChanges) {
  Scenario scenario = small_scenario();
  scenario.events = {{"nan", {0, 1, 0}}};
  const Plant fills = change_state("momentum/a", [](const Tensor& tensor) { tensor.fill(1); });
  EXPECT_THAT(message_of(examine_planted("dgc", fills, scenario)["conservation"]),
              HasSubstr("changed the momentum"));
}

TEST(Delivery, AllowsForAMomentumFromAStepThatWasOutOfRange) {
  const Scenario scenario{.model = Model::sequential({{"a", {2, 2}}}),
                          .iterations = 2,
                          .ddp = {.find_unused_parameters = true},
                          .pattern = Pattern::huge,
                          .steady = true,
                          .events = {{"unused", {0, 0, 0}}, {"unused", {1, kEvery, 0}}},
                          .seed = 268'958};
  EXPECT_FALSE(examine(scenario, subject_of(reference::backend(), "dgc:clip=1")).failed());
}

TEST(Conservation, CatchesALostResidualOfTheSecondEncoding) {
  const Plant loses = change_state("owned/a", [](const Tensor& tensor) { tensor.fill(0); });
  EXPECT_EQ(examine_planted("block-quant:error_feedback=true", loses)["conservation"].verdict(),
            Verdict::fail);
}

Finding compared_with(const std::string& hook, const std::function<void(Bucket&)>& change) {
  const Backend backend =
      planted(afterwards([&](Bucket& bucket, Group&, State&) { change(bucket); }));
  return examine(small_scenario(), subject_of(backend, hook, &reference::backend()))["backend"];
}

/// Moves the first scalar of some evidence by that many floats.
auto nudge(const std::string& name, int places) {
  return [=](Bucket& bucket) {
    std::uint8_t* bytes = bytes_of(bucket.evidence.at(name));
    put_scalar(bytes, 0, scalar_at<std::uint32_t>(bytes, 0) + places);
  };
}

TEST(Messages, MustHaveTheReferencesBytes) {
  EXPECT_THAT(message_of(compared_with("topk", nudge("message/b", 1))),
              HasSubstr("byte 0 of the message"));
  EXPECT_THAT(message_of(compared_with("block-quant", nudge("message/b/0", 1))),
              HasSubstr("byte 0 of the message"));
  EXPECT_THAT(message_of(compared_with("natural",
                                       [](Bucket& bucket) { bucket.evidence.erase("message/b"); })),
              HasSubstr("length"));
  EXPECT_THAT(message_of(compared_with("natural",
                                       [](Bucket& bucket) { scale(bucket.buffer, 1 + 0x1p-22); })),
              HasSubstr("the result differs"));
  EXPECT_THAT(
      message_of(compared_with("randomk", [](Bucket& bucket) { scale(bucket.buffer, 1.0001); })),
      HasSubstr("the mean differs"));
}

TEST(Messages, MayDifferInASummedScaleByOnePlaceOnly) {
  const Finding close = compared_with("qsgd", nudge("message/b", 1));
  EXPECT_FALSE(close.failure);
  EXPECT_EQ(close.tally.inconclusive, 4);
  EXPECT_THAT(message_of(compared_with("qsgd", nudge("message/b", 2))),
              HasSubstr("a scale differs"));
  EXPECT_THAT(message_of(compared_with("dgc:clip=1", nudge("scale/b", 2))),
              HasSubstr("a scale differs"));
}

/// Both sides begin the message of 'b' with these bits, at an odd address.
Finding with_bits(std::uint32_t on_reference, std::uint32_t on_gpu) {
  const auto writing = [](std::uint32_t bits) {
    return planted(afterwards([=](Bucket& bucket, Group&, State&) {
      put_scalar(bytes_of(bucket.evidence.at("message/b")) + 1, 0, bits);
    }));
  };
  const Backend expected = writing(on_reference);
  const Backend actual = writing(on_gpu);
  return examine(small_scenario(), subject_of(actual, "natural", &expected))["backend"];
}

TEST(Messages, MayHoldEachMachinesOwnNaN) {
  EXPECT_EQ(message_of(with_bits(0xFFC0'0000, 0x7FFF'FFFF)), "pass");
  EXPECT_EQ(message_of(with_bits(0xFFC0'0000, 0x7FC0'0000)), "pass");
  EXPECT_EQ(message_of(with_bits(0xFE00, 0x7FFF)), "pass");
  EXPECT_EQ(message_of(with_bits(0xFFC0, 0x7FFF)), "pass");
  EXPECT_THAT(message_of(with_bits(0x3F80'0000, 0x7FFF'FFFF)), HasSubstr("of the message"));
  EXPECT_THAT(message_of(with_bits(0xFFC0'0000, 0x7F80'0000)), HasSubstr("of the message"));
  EXPECT_THAT(message_of(with_bits(0x7C00, 0x7FFF)), HasSubstr("of the message"));
}

TEST(Messages, OfAUnitThatBothSidesSkipAreNotCompared) {
  const Tensor huge = tensor_of({3e38, 3e38});
  const Scenario scenario{
      .model = Model::sequential({{"b", {2}}}),
      .iterations = 1,
      .trace = std::make_shared<const Trace>(Trace{{{0, 0, 0}, huge}, {{0, 1, 0}, huge}})};
  const Backend backend = planted(afterwards(
      [](Bucket& bucket, Group&, State&) { bytes_of(bucket.evidence.at("message/b"))[4] ^= 1U; }));
  EXPECT_EQ(
      message_of(examine(scenario, subject_of(backend, "qsgd", &reference::backend()))["backend"]),
      "pass");
}

TEST(Bytes, MayTravelOnlyWhereTheContractPacks) {
  const Plant sends_bytes = [](Hook& sound, Bucket& bucket, Group& group, State&) -> Task {
    const Tensor bytes = Tensor::zeros(DType::uint8, 3);
    co_await group.broadcast(bytes, 0);
    co_await sound.reduce(bucket, group);
  };
  EXPECT_EQ(examine_planted("allreduce", sends_bytes)["dtype"].verdict(), Verdict::fail);
  const Examination packing = examine_planted("topk", sends_bytes);
  EXPECT_EQ(packing["dtype"].verdict(), Verdict::pass);
  EXPECT_EQ(packing["traffic"].verdict(), Verdict::fail);
  const Plant sums_bytes = [](Hook&, Bucket& bucket, Group& group, State&) -> Task {
    const Tensor bytes = bucket.buffer.view_as(DType::uint8);
    co_await group.all_reduce(bytes);
  };
  EXPECT_THAT(message_of(examine_planted("topk", sums_bytes)["shapes"]),
              HasSubstr("cannot be reduced"));
}

}  // namespace
}  // namespace gradrig::test
