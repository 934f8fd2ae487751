#include <gradrig/wire.hpp>
#include <set>

#include "reference/method.hpp"
#include "tests/reference/run.hpp"

// Ranks share what they gather, and in a run that is not checked, what they decode from it.

namespace gradrig::test {
namespace {

TEST(SharedGatherBuffers, SharingChangesNoResult) {
  Scenario scenario = small_scenario();
  scenario.ranks = 5;
  scenario.ddp.bucket_cap_mb = 0;
  scenario.schedule = Schedule::overlapped;
  scenario.events = {{"nan", {1, 3, 0}}};
  for (const char* hook : {"topk:density=0.1", "dgc", "qsgd", "signum"}) {
    const HookSubject subject(reference::backend(), HookSpec(hook, reference::compressors()));
    Simulation shared(scenario, subject, {Detail::first_rank_results});
    for (const Step& expected : run(hook, scenario)) {
      const Step step = shared.step();
      for (const char* name : {"a", "b", "c"}) {
        EXPECT_TRUE(identical(result_of(step, name), result_of(expected, name))) << hook;
      }
    }
  }
}

/// The messages that top-k decodes in one step, and the addresses that they have.
std::pair<int, std::size_t> decodings(Detail detail, int ranks = 8) {
  class Counting final : public Codec {
   public:
    explicit Counting(std::vector<const void*>& seen) : seen_(seen) {}
    void encode(const Chunk& /*chunk*/, const Tensor& /*values*/, const Tensor& message) override {
      std::fill_n(bytes_of(message), message.size(), 0);
    }
    void decode(const Chunk& /*chunk*/, const Tensor& message, float /*sign*/,
                const Tensor& /*sum*/) override {
      seen_.push_back(message.data());
    }

   private:
    std::vector<const void*>& seen_;
  };
  std::vector<const void*> seen;
  Backend backend = reference::backend();
  backend.hooks["topk"] =
      backend.compose(*reference::method_named("topk").spec,
                      [&](const HookSetup&) { return std::make_unique<Counting>(seen); });
  const Scenario scenario{.model = Model::sequential({{"a", {8, 8}}}), .ranks = ranks};
  const HookSubject subject(backend,
                            HookSpec("topk:error_feedback=false", reference::compressors()));
  Simulation(scenario, subject, {detail}).step();
  return {seen.size(), std::set(seen.begin(), seen.end()).size()};
}

TEST(SharedGatherBuffers, EveryRankDecodesTheOneCopyIfTheRunIsJudged) {
  EXPECT_EQ(decodings(Detail::everything), std::pair(64, std::size_t{8}));
  EXPECT_LE(decodings(Detail::first_rank_results).first, 16);
}

TEST(SharedGatherBuffers, OfVeryManyRanksASampleDecodes) {
  EXPECT_EQ(decodings(Detail::everything, 64).first, 64 * 64);
  EXPECT_THAT(decodings(Detail::everything, 256).first / 256,
              testing::AllOf(testing::Ge(9), testing::Le(10)));
}

TEST(SharedGatherBuffers, TheSampleShowsADecodingThatDependsOnTheRank) {
  class OwnDraws final : public Codec {
    void encode(const Chunk& /*chunk*/, const Tensor& /*values*/, const Tensor& message) override {
      std::fill_n(bytes_of(message), message.size(), 0);
    }
    void decode(const Chunk& chunk, const Tensor& /*message*/, float /*sign*/,
                const Tensor& sum) override {
      sum.fill(chunk.own.uniform(0));
    }
  };
  Backend backend = reference::backend();
  backend.hooks["topk"] =
      backend.compose(*reference::method_named("topk").spec,
                      [](const HookSetup&) { return std::make_unique<OwnDraws>(); });
  const HookSubject subject(backend, HookSpec("topk", reference::compressors()));
  const Step step =
      Simulation({.model = Model::sequential({{"a", {8, 8}}}), .ranks = 256}, subject).step();
  EXPECT_FALSE(identical(step.parameters[0].results.front(), step.parameters[0].results.back()));
}

}  // namespace
}  // namespace gradrig::test
