#include "sim/scenario/bucketing.hpp"

#include "tests/support/subjects.hpp"

namespace gradrig::test {
namespace {

constexpr std::int64_t kMebi = 1 << 18;  // float32 values

/// Such as "ab|c".
std::string letters(const Layout& layout) {
  std::string text;
  for (const BucketLayout& bucket : layout) {
    for (const Slot& slot : bucket.slots) {
      text += slot.name;
    }
    text += bucket.is_last ? "" : "|";
  }
  return text;
}

Scenario five_mebibytes(DdpSettings ddp) {
  return {.model = Model::sequential(
              {{"a", {kMebi}}, {"b", {kMebi}}, {"c", {kMebi}}, {"d", {kMebi}}, {"e", {kMebi}}}),
          .ddp = ddp};
}

TEST(Bucketing, NewDdpStartsWithOneBucketAndRebuildsInReadyOrder) {
  const Scenario scenario = five_mebibytes({});
  EXPECT_EQ(letters(initial_layout(scenario)), "abcde");
  EXPECT_EQ(letters(rebuilt_layout(scenario)), "e|dcba");
  EXPECT_EQ(iterations_before_rebuild(scenario.ddp), 1);
}

TEST(Bucketing, AnExplicitCapCoversTheFirstBucketOnlyOn2x) {
  EXPECT_EQ(letters(rebuilt_layout(five_mebibytes({.bucket_cap_mb = 2}))), "ed|cb|a");
  const Scenario old = five_mebibytes({.version = DdpVersion::v1_8, .bucket_cap_mb = 2});
  EXPECT_EQ(letters(initial_layout(old)), "de|bc|a");
  EXPECT_EQ(letters(rebuilt_layout(old)), "e|dc|ba");
  EXPECT_EQ(letters(rebuilt_layout(five_mebibytes({.bucket_cap_mb = 1, .first_bucket_mb = 3}))),
            "edc|b|a");
}

TEST(Bucketing, ABucketClosesAtItsLimitAndNotBefore) {
  EXPECT_EQ(letters(rebuilt_layout(five_mebibytes({.bucket_cap_mb = 1 + 0x1p-20}))), "ed|cb|a");
  EXPECT_EQ(letters(rebuilt_layout(five_mebibytes({.bucket_cap_mb = 1 + 0x1p-21}))), "e|d|c|b|a");
}

TEST(Bucketing, FindingUnusedParametersKeepsTheFirstLayout) {
  const Scenario scenario = five_mebibytes({.find_unused_parameters = true});
  EXPECT_EQ(letters(initial_layout(scenario)), "bcde|a");
  EXPECT_EQ(iterations_before_rebuild(scenario.ddp), std::nullopt);
}

TEST(Bucketing, AStaticGraphRebuildsLaterWithRankZerosUnusedParametersLast) {
  Scenario scenario = five_mebibytes({.static_graph = true, .find_unused_parameters = true});
  scenario.events = {{"unused", {0, 0, 4}}, {"unused", {0, 0, 2}}, {"unused", {0, 1, 3}}};
  EXPECT_EQ(letters(initial_layout(scenario)), "abcde");
  EXPECT_EQ(letters(rebuilt_layout(scenario)), "d|bace");
  EXPECT_EQ(iterations_before_rebuild(scenario.ddp), 2);
}

TEST(Bucketing, EachDtypeHasItsOwnBuckets) {
  const Scenario scenario{
      Model::sequential({{"a", {4}}, {"b", {3}, DType::float16}, {"c", {2, 5}}})};
  const Layout layout = initial_layout(scenario);
  ASSERT_EQ(letters(layout), "b|ac");
  EXPECT_EQ(layout[0].dtype, DType::float16);
  EXPECT_EQ(layout[1].size, 14);
  EXPECT_EQ(layout[1].slots[1].offset, 4);
}

}  // namespace
}  // namespace gradrig::test
