// The false alarms of the checks that a user's code meets. scripts/campaigns runs this at length.
#include <fmt/format.h>

#include "properties/cases/first_cases.hpp"
#include "properties/search/campaign.hpp"
#include "properties/verdict.hpp"
#include "sim/base/text.hpp"
#include "tests/properties/planted.hpp"
#include "tests/support/black_box.hpp"
#include "tests/support/suites.hpp"

namespace gradrig::test {
namespace {

std::vector<std::string> built_ins() {
  std::vector<std::string> names = names_of(reference::compressors());
  std::erase_if(names, [](const std::string& name) { return name.starts_with("torch-"); });
  return names;
}

using BlackBox = testing::TestWithParam<std::string>;

TEST_P(BlackBox, RaisesNoAlarm) {
  const CampaignReport report =
      run_campaign(WithoutContract(subject_of(reference::backend(), GetParam())),
                   {.cases = std::int64_t{50} * suite_scale(), .seed = 1});
  for (const PropertyReport& row : report.properties) {
    if (const std::optional<Counterexample>& found = row.counterexample) {
      const Violation& violation = found->failure.violation;
      ADD_FAILURE() << fmt::format("{}: {}, on {}: {}; {}", row.property->name, violation.what(),
                                   testing::PrintToString(violation.parameter),
                                   testing::PrintToString(violation.details),
                                   describe_case(found->smallest));
    }
  }
  for (const Doubt& doubt : judge(report).doubts) {
    ADD_FAILURE() << doubt.text;
  }
  EXPECT_EQ(report.verdict(), Verdict::pass);
}

TEST(HiddenState, MayOverflowUnderGradientsOfZero) {
  const Scenario scenario{.model = model_of({{1}, {1}, {1}, {1}, {1}, {15, 3}}),
                          .ranks = 1,
                          .iterations = 2,
                          .pattern = Pattern::huge,
                          .events = {{"zeros", {1, kEvery, kEvery}}},
                          .seed = 60'040};
  const Examination examination =
      examine(scenario, WithoutContract(subject_of(reference::backend(), "dgc")));
  EXPECT_EQ(examination.run.statistics.numel_before, 55);
  EXPECT_EQ(examination["traffic"].verdict(), Verdict::pass);
}

TEST(HiddenState, MayHaveSegmentsOfUnequalLength) {
  const Scenario scenario{.model = model_of({{1}, {1}, {290}}),
                          .ranks = 2,
                          .iterations = 2,
                          .events = {{"zeros", {0, 1, kEvery}}},
                          .seed = 553'531};
  const WithoutContract subject(subject_of(reference::backend(), "two-stage-sign"),
                                {.error_feedback = true});
  EXPECT_EQ(examine(scenario, subject)["conservation"].verdict(), Verdict::pass);
}

INSTANTIATE_TEST_SUITE_P(All, BlackBox, testing::ValuesIn(built_ins()),
                         [](const auto& test) { return as_test_name(test.param); });

}  // namespace
}  // namespace gradrig::test
