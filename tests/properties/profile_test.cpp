#include "properties/traits/profile.hpp"

#include "tests/properties/planted.hpp"

namespace gradrig::test {
namespace {

using testing::Contains;

Profile profile_with(const std::string& hook, const Plant& plant = results_times(1)) {
  const Backend backend = planted(plant);
  const std::optional<Profile> profile = profile_of(subject_of(backend, hook), {});
  return profile ? *profile : throw std::runtime_error("there is no profile");
}

TEST(Profile, OfACastIsHalfTheBytesAndItsRounding) {
  const Profile profile = profile_with("bf16");
  EXPECT_EQ(profile.typical().bytes, 0.5);
  EXPECT_THAT(profile.typical().error, testing::AllOf(testing::Gt(0x1p-11), testing::Lt(0x1p-7)));
  EXPECT_NEAR(profile.gain, 1, 0.001);
  EXPECT_THAT(profile.warnings, ElementsAre());
}

TEST(Profile, SaysFromWhereAnAllGatherStopsPaying) {
  const Profile gathered = profile_with("block-quant:exchange=all-gather");
  ASSERT_EQ(gathered.wire.size(), 4);
  EXPECT_DOUBLE_EQ(gathered.wire.back().share, 8 * gathered.typical().bytes);
  EXPECT_EQ(break_even_ranks(gathered.wire), 8);
  EXPECT_EQ(break_even_ranks(profile_with("bf16").wire), std::nullopt);
  using Measured = std::vector<WireBytes>;
  EXPECT_EQ(break_even_ranks(Measured{{8, 0.08}, {16, 0.16}}), 100);
  EXPECT_EQ(break_even_ranks(Measured{{2, 1}, {8, 1}, {16, 0.2}}), std::nullopt);
  EXPECT_EQ(break_even_ranks(Measured{{2, 1}, {4, 1}}), 2);
}

TEST(Profile, WarnsOfEachOddity) {
  const Plant divides_early = [](Hook& sound, Bucket& bucket, Group& group, State&) -> Task {
    scale(bucket.buffer, 1.0 / group.size());
    co_await sound.reduce(bucket, group);
    scale(bucket.buffer, group.size());
  };
  const Plant hoards = afterwards([](Bucket& bucket, Group&, State& state) {
    scale(state.at("residual/" + bucket.layout.slots.front().name), 1.3);
  });
  for (const auto& [warning, profile] : std::map<std::string, Profile>{
           {"more small gradients are lost", profile_with("fp16", divides_early)},
           {"keeps growing", profile_with("topk", hoards)},
           {"has no elements", profile_with("threshold")}}) {
    EXPECT_THAT(profile.warnings, Contains(HasSubstr(warning)));
  }
}

TEST(Profile, GivesAsFiguresWhatSoundMethodsHaveToo) {
  const Profile momentum = profile_with("dgc:density=1");
  EXPECT_NEAR(momentum.late_gain, 10, 0.1);
  EXPECT_THAT(momentum.warnings, ElementsAre());
  const Profile signs = profile_with("signsgd");
  EXPECT_GT(signs.zero_entry, 0);
  EXPECT_THAT(signs.warnings, ElementsAre());
}

TEST(Profile, TellsSharedRandomDrawsFromIndependentOnes) {
  EXPECT_GT(profile_with("randomk:scaled=true").correlations["ranks"], 0.9);
  EXPECT_LT(profile_with("qsgd").correlations["ranks"], 0.1);
}

}  // namespace
}  // namespace gradrig::test
