// Black boxes that are wrong in one region, and right in all others.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "properties/cases/first_cases.hpp"
#include "properties/search/campaign.hpp"
#include "tests/properties/planted.hpp"
#include "tests/support/black_box.hpp"

namespace gradrig::test {
namespace {

using Condition = std::function<bool(const Bucket&, const Slot&, std::int64_t step)>;

Plant times_where(double factor, const Condition& holds) {
  return afterwards([=](Bucket& bucket, Group&, State& state) {
    for (const Slot& slot : bucket.layout.slots) {
      if (holds(bucket, slot, state.counter("steps"))) {
        scale(bucket.buffer.slice(slot.offset, slot.size), factor);
      }
    }
    state.counter("steps") += bucket.layout.is_last ? 1 : 0;
  });
}

/// The code and the details of the law's failure, or else its verdict.
std::string outcome_in_regions(const char* law, const std::string& hook, const Plant& plant,
                               const ScenarioOverrides& overrides = {}) {
  const Backend backend = planted(plant);
  const PropertyReport row = run_campaign(WithoutContract(subject_of(backend, hook)),
                                          {.cases = 100,
                                           .properties = {&property_named(law)},
                                           .selective = true,
                                           .overrides = overrides})[law];
  if (!row.counterexample) {
    return std::string(name_of(row.verdict()));
  }
  const Violation& violation = row.counterexample->failure.violation;
  return fmt::format("{}: {}", violation.code, fmt::join(violation.details, "; "));
}

auto fails_as(const std::string& code, const std::string& detail) {
  return testing::AllOf(testing::StartsWith(code + ":"), HasSubstr(detail));
}

struct WrongRegion {
  const char* name;
  Condition holds;
  const char* detail;
};

using EachRegion = testing::TestWithParam<WrongRegion>;

TEST_P(EachRegion, ShowsZerosAWrongSignAndAWrongScale) {
  const auto& [name, holds, detail] = GetParam();
  for (const char* hook : {"block-quant", "topk"}) {
    EXPECT_THAT(outcome_in_regions("direction", hook, times_where(-1, holds)),
                fails_as("wrong-sign", detail));
    EXPECT_THAT(outcome_in_regions("direction", hook, times_where(0, holds)),
                fails_as("no-update", ""));
  }
  EXPECT_THAT(outcome_in_regions("gain", "block-quant", times_where(2, holds)),
              fails_as("wrong-scale", "it is 2 times"));
}

INSTANTIATE_TEST_SUITE_P(
    All, EachRegion,
    testing::Values(
        WrongRegion{"dtype",
                    [](const Bucket& bucket, const Slot&, std::int64_t) {
                      return bucket.layout.dtype == DType::float16;
                    },
                    "wrong with float16"},
        WrongRegion{
            "shape",
            [](const Bucket&, const Slot& slot, std::int64_t) { return slot.shape.size() == 5; },
            "wrong with 1 to 5 dimensions"},
        WrongRegion{"size",
                    [](const Bucket&, const Slot& slot, std::int64_t) { return slot.size > 5000; },
                    "wrong with 5,001 elements, and right with 5,000 elements"},
        WrongRegion{"steps",
                    [](const Bucket&, const Slot&, std::int64_t step) { return step >= 60; },
                    " steps, and right with a plain job"}),
    [](const auto& test) { return test.param.name; });

TEST(Regions, TryAClaimOfOverflowsWithANanOnOneRank) {
  const auto verdict_of = [](const Plant& plant) {
    const Backend backend = planted(plant);
    return run_campaign(
               WithoutContract(subject_of(backend, "allreduce"), {.overflow_safe = true}),
               {.cases = 1, .properties = {&property_named("overflow")}, .selective = true})
        .verdict();
  };
  const Plant drops_nan = afterwards([](Bucket& bucket, Group&, State&) {
    std::vector<double> values = bucket.buffer.values();
    std::ranges::replace_if(values, [](double value) { return std::isnan(value); }, 0);
    bucket.buffer.write(0, values);
  });
  EXPECT_EQ(verdict_of(drops_nan), Verdict::fail);
  EXPECT_EQ(verdict_of(results_times(1)), Verdict::pass);
}

TEST(Regions, ReachPastAMillionElements) {
  const Plant negates = times_where(
      -1, [](const Bucket&, const Slot& slot, std::int64_t) { return slot.size > 1 << 20; });
  EXPECT_THAT(outcome_in_regions("direction", "bf16", negates), fails_as("wrong-sign", "1,0"));
}

TEST(Regions, ShowALastBlockThatIsDropped) {
  for (const std::int64_t least : {1000, 100'000}) {
    const Plant drops = afterwards([=](Bucket& bucket, Group&, State&) {
      for (const Slot& slot : bucket.layout.slots) {
        const std::int64_t rest = slot.size > least ? slot.size % 512 : 0;
        bucket.buffer.slice(slot.offset + slot.size - rest, rest).fill(0);
      }
    });
    EXPECT_THAT(outcome_in_regions("direction", "bf16", drops),
                fails_as("no-update", "from there"));
  }
}

TEST(Regions, HaveTheShapesOfTheUsersModel) {
  const Plant negates = times_where(
      -1, [](const Bucket&, const Slot& slot, std::int64_t) { return slot.shape == Shape{7, 77}; });
  EXPECT_EQ(outcome_in_regions("direction", "bf16", negates), "pass");
  EXPECT_THAT(outcome_in_regions("direction", "bf16", negates,
                                 {.model = Model::sequential({{"a", {5}}, {"b", {7, 77}}})}),
              fails_as("wrong-sign", "the model's shapes"));
}

Plant from_the_ninth_rank(const std::function<void(std::vector<double>&)>& change) {
  return [change](Hook& sound, Bucket& bucket, Group& group, State&) -> Task {
    if (std::vector<double> values = bucket.buffer.values(); group.rank() >= 8 && !values.empty()) {
      change(values);
      bucket.buffer.write(0, values);
    }
    co_await sound.reduce(bucket, group);
  };
}

TEST(Regions, ShowWhatGoesWrongPastOneNode) {
  using Values = std::vector<double>;
  const std::map<std::string, std::function<void(Values&)>> faults{
      {"rank-ignored", [](Values& values) { std::ranges::fill(values, 0); }},
      {"rank-negated",
       [](Values& values) { std::ranges::transform(values, values.begin(), std::negate()); }},
      {"rank-misplaced", [](Values& values) { std::ranges::reverse(values); }}};
  for (const auto& [code, change] : faults) {
    EXPECT_THAT(outcome_in_regions("participation", "bf16", from_the_ninth_rank(change)),
                fails_as(code, "wrong with 9 ranks, and right with 8 ranks"));
  }
}

TEST(Regions, ANaNInOneIsLeftToTheOtherProperties) {
  const Backend backend = planted(times_where(
      NAN, [](const Bucket&, const Slot& slot, std::int64_t) { return slot.size > 100'000; }));
  const CampaignReport report = run_campaign(
      WithoutContract(subject_of(backend, "bf16")),
      {.cases = 100, .properties = {&property_named("finite"), &property_named("direction")}});
  EXPECT_EQ(report["finite"].verdict(), Verdict::fail);
}

TEST(Unbiased, OfASparseMethodIsConclusiveWhateverTheSeed) {
  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    const CampaignReport report =
        run_campaign(subject_of(reference::backend(), "randomk"),
                     {.cases = 5, .seed = seed, .properties = {&property_named("unbiased")}});
    EXPECT_EQ(report["unbiased"].verdict(), Verdict::pass) << seed;
  }
}

TEST(Regions, HaveTheLargestParameterOfAModelOrSayThatItIsTooLarge) {
  const WithoutContract subject(subject_of(reference::backend(), "bf16"));
  const SearchPlan plan{
      .subject = subject,
      .overrides = {.model = model_of({{8, 8}, {2304, 2048}, {2100, 2048}, {50'257, 768}})},
      .plain = {{law_model(DType::float32)}}};
  std::vector<std::pair<std::string, bool>> sizes;
  for (const Region& region : regions_of(plan, {Aspect::size})) {
    if (region.aspect == Aspect::size) {
      sizes.emplace_back(region.name, region.is_too_large);
    }
  }
  EXPECT_THAT(sizes, ElementsAre(std::pair("4,718,592 elements", false),
                                 std::pair("38,597,376 elements", true)));
}

}  // namespace
}  // namespace gradrig::test
