// The laws of the methods of large jobs, each against a planted fault.
#include <gradrig/eigen.hpp>

#include "properties/values/law_run.hpp"
#include "reference/method.hpp"
#include "tests/properties/planted.hpp"
#include "tests/support/suites.hpp"

namespace gradrig::test {
namespace {

constexpr const char* kAdam = "onebit-adam:freeze_step=1";
constexpr const char* kDemo = "demo:k=3";
constexpr const char* kDiloco = "diloco:sync_every=1";
constexpr const char* kSparseloco = "sparseloco:sync_every=1,k=3";

struct Leak {
  std::string hook;
  std::string state;
  std::string property;
  std::string message;
};

TEST(Optimizers, ALeakOfAnyStateBreaksALaw) {
  const std::string formula = "is not what the formula gives";
  for (const Leak& leak :
       std::vector<Leak>{{kAdam, "residual", "conservation", "output + new residuals"},
                         {kAdam, "owned", "conservation", "output + new residuals"},
                         {kAdam, "first moment", "formula", formula},
                         {kAdam, "second moment", "formula", formula},
                         {kAdam, "weights", "formula", formula},
                         {kDemo, "momentum", "conservation", "what the rank owed"},
                         {kDemo, "weights", "formula", formula},
                         {kDiloco, "outer momentum", "conservation", "the mean pseudo-gradient"},
                         {kDiloco, "global", "conservation", "the mean pseudo-gradient"},
                         {kDiloco, "momentum", "formula", formula},
                         {kDiloco, "weights", "formula", formula},
                         {kSparseloco, "residual", "conservation", "what the rank owed"},
                         {kSparseloco, "global", "formula", formula}}) {
    const Plant leaks = afterwards([name = leak.state + "/a"](Bucket&, Group&, State& state) {
      if (state.contains(name)) {
        scale(state.at(name), 0.999);
      }
    });
    EXPECT_THAT(message_of(examine_planted(leak.hook, leaks)[leak.property]),
                HasSubstr(leak.message))
        << leak.hook << " " << leak.state;
  }
}

TEST(Optimizers, AnOverflowMustShowAndLeaveTheState) {
  Scenario scenario = small_scenario();
  scenario.events = {{"inf", {1, 1, 0}}};
  const Plant hides = afterwards([](Bucket& bucket, Group&, State&) {
    if (std::isinf(bucket.buffer.peak())) {
      bucket.buffer.fill(0);
    }
  });
  const Plant forgets = afterwards([](Bucket& bucket, Group&, State& state) {
    if (std::isinf(bucket.buffer.peak())) {
      state.at("weights/a").fill(0);
    }
  });
  for (const char* hook : {kAdam, kDemo, kDiloco, kSparseloco}) {
    EXPECT_FALSE(examine_planted(hook, results_times(1), scenario).failed()) << hook;
    EXPECT_THAT(message_of(examine_planted(hook, hides, scenario)["formula"]),
                HasSubstr("not all NaN"));
    EXPECT_TRUE(examine_planted(hook, forgets, scenario)["formula"].failure) << hook;
  }
}

TEST(Optimizers, AMessageOfOtherValuesBreaksTheFormula) {
  const Plant flips = afterwards([](Bucket& bucket, Group&, State&) {
    const Tensor& message = bucket.evidence.at("message");
    static_cast<std::uint8_t*>(message.data())[message.size() - 1] ^= 128U;
  });
  EXPECT_THAT(message_of(examine_planted(kDemo, flips)["formula"]),
              HasSubstr("not the momentum's coefficient"));
  const Plant halves =
      afterwards([](Bucket& bucket, Group&, State&) { scale(bucket.evidence.at("sent"), 0.5); });
  EXPECT_THAT(message_of(examine_planted(kSparseloco, halves)["formula"]),
              HasSubstr("in four levels"));
}

TEST(Optimizers, AWrongCountOfValuesBreaksTheFormula) {
  const Plant miscounts =
      afterwards([](Bucket& bucket, Group&, State&) { ++bucket.usage.front().elements; });
  for (const char* hook : {kDemo, kSparseloco}) {
    EXPECT_THAT(message_of(examine_planted(hook, miscounts)["formula"]), HasSubstr("miscount"));
  }
}

TEST(Optimizers, TheSignOfARoundingErrorIsNoFlippedMomentum) {
  Scenario scenario = small_scenario();
  scenario.model = law_model(DType::float32);
  for (const char* hook : {"demo:tile=2", "demo:tile=4", "demo:tile=8,k=64"}) {
    const HookSubject subject(reference::backend(), HookSpec(hook, reference::compressors()));
    const ExamineOptions options{.properties = {&property_named("direction")}};
    EXPECT_EQ(examine(scenario, subject, options)["direction"].verdict(), Verdict::pass) << hook;
  }
}

TEST(Methods, ACodecThatBreaksItsLawFailsTheFormula) {
  class Halves final : public Codec {
    void encode(const Chunk& /*chunk*/, const Tensor& values, const Tensor& message) override {
      message.assign(values.view_as(DType::uint8));
    }
    void decode(const Chunk& /*chunk*/, const Tensor& message, float sign,
                const Tensor& sum) override {
      floats_of(sum) += sign * floats_of(message.view_as(DType::float32)) / 2;
    }
  };
  static const CodecSpec spec{.name = "halves",
                              .summary = "",
                              .options = {},
                              .format = [](const Options& /*options*/, const Chunk& chunk) {
                                return Format{
                                    .bytes = 4 * chunk.size, .elements = chunk.size, .block = 1};
                              }};
  const auto formula_under = [](decltype(reference::CodecLaws::values) law) {
    const Method method = reference::codec_method(spec, make_codec<Halves>, {.values = law});
    Backend backend = reference::backend();
    backend.hooks["halves"] = method.hook(backend);
    const HookSubject subject(backend, HookSpec("halves", {&method.compressor, 1}));
    return examine(small_scenario(), subject)["formula"];
  };
  using Values = std::vector<reference::Expected>;
  EXPECT_EQ(formula_under([](const Options&, const Chunk&, const Eigen::ArrayXd& x) {
              return Values{{x[0] / 2}};
            }).verdict(),
            Verdict::pass);
  EXPECT_THAT(message_of(formula_under([](const Options&, const Chunk&, const Eigen::ArrayXd& x) {
                return Values{{x[0]}};
              })),
              HasSubstr("the codec's definition"));
}

using SoundOptimizer = testing::TestWithParam<std::string>;

TEST_P(SoundOptimizer, OnTheReference) { expect_sound(GetParam(), reference::backend(), "", 300); }

INSTANTIATE_TEST_SUITE_P(Properties, SoundOptimizer,
                         testing::Values("demo", "diloco", "sparseloco"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace gradrig::test
