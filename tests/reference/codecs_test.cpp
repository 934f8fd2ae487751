#include <algorithm>
#include <cmath>
#include <numeric>

#include "reference/codecs/selection.hpp"
#include "sim/collectives/calls.hpp"
#include "tests/reference/coded.hpp"

namespace gradrig::test {
namespace {

class Codecs : public OnEachBackend {
 protected:
  const Values x{3, -4, 0, 1, -1, 0.5, 4, -2};
};

Values times(double factor, Values values) {
  for (double& value : values) {
    value *= factor;
  }
  return values;
}

TEST(CounterRng, AreThoseOfTheWorkedExample) {
  EXPECT_EQ(mix(0), 0xe220a8397b1dcdafU);
  EXPECT_EQ(CounterRng(1, 2, 3, 4, 5).bits(6), 0xbc41f02c18ec2017U);
  Values uniforms;
  for (int i = 0; i < 8; ++i) {
    uniforms.push_back(CounterRng(1, 0, 0, 1, 0).uniform(i));
  }
  EXPECT_THAT(uniforms, near({0.481736, 0.322107, 0.001002, 0.802148, 0.447762, 0.632689, 0.144471,
                              0.323453}));
}

TEST_P(Codecs, GiveTheWorkedExample) {
  EXPECT_THAT(reduced("topk:k=1", {x}), ElementsAre(0, -4, 0, 0, 0, 0, 0, 0));
  EXPECT_THAT(reduced("topk:k=3", {x}), ElementsAre(3, -4, 0, 0, 0, 0, 4, 0));
  EXPECT_THAT(reduced("randomk:k=3,seed=1", {x}), ElementsAre(0, 0, 0, 1, -1, 0, 4, 0));
  EXPECT_THAT(reduced("qsgd:levels=3,seed=1", {x}),
              near(times(6.873864 / 3, {1, -2, 0, 0, 0, 0, 2, -1})));
  EXPECT_THAT(reduced("terngrad:seed=1", {x}), ElementsAre(4, -4, 0, 0, 0, 0, 4, -4));
  EXPECT_THAT(reduced("natural:seed=1", {x}), ElementsAre(4, -4, 0, 1, -1, 0.5, 4, -2));
  EXPECT_THAT(reduced("ef-signsgd", {x}), near(times(1.9375, {1, -1, 1, 1, -1, 1, 1, -1}), 0));
  const double low = -2.3333333;
  EXPECT_THAT(reduced("onebit", {x}), near({1.7, low, 1.7, 1.7, low, 1.7, 1.7, low}));
  EXPECT_THAT(reduced("block-quant:format=int4", {x}),
              near(times(4.0 / 7, {5, -7, 0, 2, -2, 1, 7, -3})));
  EXPECT_THAT(reduced("block-quant:format=fp8", {x}),
              near(times(4.0 / 448, {320, -448, 0, 112, -112, 56, 448, -224})));
}

TEST_P(Codecs, PackTheirBitsFromTheLowest) {
  EXPECT_THAT(message("signsgd", x), ElementsAre(0b1001'0010));
  EXPECT_THAT(message("signsgd", {-1, -0.0, -1}), ElementsAre(0b101));
  // 4.0 is 0x40800000. The codes are 1, 2, 0, 0 and 0, 0, 1, 2.
  EXPECT_THAT(message("terngrad:seed=1", x),
              ElementsAre(0, 0, 0x80, 0x40, 0b0000'1001, 0b1001'0000));
  EXPECT_THAT(message("topk:k=1", x), ElementsAre(1, 0, 0, 0, 0, 0, 0x80, 0xC0));
  EXPECT_THAT(message("threshold:threshold=4", {1, 0, 4}),
              ElementsAre(1, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0x80, 0x40));
  EXPECT_THAT(message("natural", {1, -2, 0}), ElementsAre(127, 128, 0, 0b010));
  // Three bits each: 4, 1, 3, 3, 3, 3, 5, 2.
  const std::vector<int> qsgd = message("qsgd:levels=3,seed=1", x);
  EXPECT_THAT(std::vector(qsgd.begin() + 4, qsgd.end()),
              ElementsAre(0b11'001'100, 0b1'011'011'0, 0b010'101'01));
  EXPECT_THAT(message("block-quant:format=int4", {7, -7, -1}, "/0"),
              ElementsAre(0, 0, 0x80, 0x3F, 0x97, 0x0F));
  EXPECT_THAT(message("block-quant:format=fp8", {448, -1, 0x1p-9, 17, 19}, "/0"),
              ElementsAre(0, 0, 0x80, 0x3F, 0x7E, 0xB8, 0x01, 0x58, 0x5A));
}

TEST_P(Codecs, SendExactlyTheirPayload) {
  const Scenario scenario{
      .model = Model::sequential({{"x", {7, 43}}}), .ranks = 3, .iterations = 1};
  const std::map<std::string, int> sizes{
      {"topk:density=0.1", 8 * 30},
      {"randomk:k=9", 4 * 9},
      {"qsgd", (4 * 3) + 301},
      {"qsgd:levels=128,block=100", (4 * 4) + 339},
      {"terngrad", 4 + 76},
      {"terngrad:shared_scale=true", 8 + 76},
      {"natural", 301 + 38},
      {"signsgd", 38},
      {"signum", 38},
      {"ef-signsgd", 4 + 38},
      {"onebit", 8 + 38},
      {"onebit:group=column", (8 * 43) + 38},
      {"dgc:density=0.1,sample=1", 4 + (8 * 31)},
      {"block-quant:format=int4,block=row,exchange=all-gather", (4 * 7) + 151},
      {"quantize-per-tensor", 8 + 301},
      {"topk:k=0", 0}};
  for (const auto& [hook, size] : sizes) {
    std::int64_t seen = 0;
    for (const Step& step : steps(hook, scenario)) {
      for (const Call& call : step.collectives) {
        seen += call.control ? 0 : payload_bytes(call);
      }
    }
    EXPECT_EQ(seen, size) << hook;
  }
}

TEST_P(Codecs, ScaleExactlyByPowersOfTwo) {
  const Values other{0.3, 1.7, -2.9, 0.01, 5, -5, 0.7, 0};
  for (const char* hook :
       {"topk:k=3", "randomk:k=3,scaled=true", "qsgd:levels=5", "terngrad:clip=1", "natural",
        "ef-signsgd", "onebit", "block-quant:block=3,rounding=random", "block-quant:format=fp8"}) {
    EXPECT_EQ(reduced(hook, {times(0x1p-20, x), times(0x1p-20, other)}),
              times(0x1p-20, reduced(hook, {x, other})))
        << hook;
  }
}

TEST_P(Codecs, LeaveTheirOwnResultAlone) {
  for (const char* hook : {"topk:k=3", "threshold:threshold=2", "natural", "onebit"}) {
    const Values once = reduced(hook, {x});
    EXPECT_EQ(reduced(hook, {once}), once) << hook;
  }
}

TEST_P(Codecs, BreakTiesByTheLowerIndexAndCountExactly) {
  Values tied(1000, 1);
  tied[777] = -2;
  Values expected(1000);
  std::fill_n(expected.begin(), 289, 1);
  expected[777] = -2;
  EXPECT_EQ(reduced("topk:density=0.29", {tied}), expected);
  EXPECT_EQ(std::ranges::count(reduced("topk:density=0.29", {Values(100, 1)}), 1), 29);
  EXPECT_THAT(reduced("threshold:threshold=3", {x}), ElementsAre(3, -4, 0, 0, 0, 0, 4, 0));
}

TEST_P(Codecs, VoteWithZeroAsPositive) {
  const std::vector<Values> ranks{{1, -1, 0, -9}, {5, -2, 0, 1}};
  EXPECT_THAT(reduced("signsgd", ranks), ElementsAre(1, -1, 1, 0));
  EXPECT_THAT(reduced("signsgd:tie=1", ranks), ElementsAre(1, -1, 1, 1));
  const std::vector<Step> signum = steps("signum:beta=0.75", given({{{8}}, {{-4}}, {{-4}}}));
  EXPECT_THAT(state_of(signum[1], 0, "momentum/x"), ElementsAre(0.5));
  EXPECT_THAT(result_of(signum[1], "x").values(), ElementsAre(1));
  EXPECT_THAT(result_of(signum[2], "x").values(), ElementsAre(-1));
}

TEST_P(Codecs, TakeTheirScalesFromTheRightValues) {
  EXPECT_THAT(reduced("onebit:group=column", {{1, -2, 3, -6, -5, 7}}, {3, 2}),
              ElementsAre(2, -4, 2, -4, -5, 7));
  // The deviation is 1, so the clip crushes these. Equal values are not clipped.
  EXPECT_THAT(reduced("terngrad", {{99, 101}}), ElementsAre(2.5, 2.5));
  EXPECT_THAT(reduced("terngrad", {{99, 99}}), ElementsAre(99, 99));
  EXPECT_THAT(reduced("terngrad:shared_scale=true,clip=0", {{8, 0, 8}, {1, 0, 3}}),
              testing::Each(testing::AnyOf(0, 4, 8)));
  EXPECT_THAT(reduced("block-quant", {{0x1p-120, 0}}), ElementsAre(0, 0));
}

INSTANTIATE_TEST_SUITE_P(Backends, Codecs, testing::Bool(), backend_name);

TEST(Selection, OfALongVectorIsThatOfASort) {
  constexpr int kSize = 200'000;
  // The last keys put large values just where the sample looks, so that its guess is too high.
  std::vector<std::uint32_t> misleading(kSize);
  for (int i = 0; i < 1000; ++i) {
    misleading[mix(i) % kSize] = 1 + i;
  }
  const std::vector<std::function<std::uint64_t(std::int64_t)>> keys{
      [](std::int64_t i) { return mix(~i); }, [](std::int64_t i) { return mix(~i) % 5; },
      [&](std::int64_t i) { return misleading[i]; }};
  for (const auto& key : keys) {
    reference::Indices sorted(kSize);
    std::iota(sorted.begin(), sorted.end(), 0);
    std::ranges::stable_sort(sorted, std::greater{}, key);
    sorted.resize(2000);
    std::ranges::sort(sorted);
    EXPECT_EQ(reference::largest(kSize, key, 2000), sorted);
  }
}

}  // namespace
}  // namespace gradrig::test
