#include <fmt/format.h>

#include "tests/support/files.hpp"
#include "tests/support/program.hpp"
#include "tests/support/subjects.hpp"

namespace gradrig::test {
namespace {

class Learning : public testing::TestWithParam<std::string> {};

TEST_P(Learning, EndsWithinTwoPointsOfPlainAllReduce) {
  double compressed = 0;
  double plain = 0;
  for (int seed = 0; seed < 3; ++seed) {
    const auto report =
        gradrig(fmt::format("train --hook {} --ranks 4 --seed {} --json", GetParam(), seed)).json();
    compressed += report["compressed"]["accuracy"].get<double>() / 3;
    plain += report["uncompressed"]["accuracy"].get<double>() / 3;
    EXPECT_LT(5 * report["compressed"]["bytes_sent"].get<double>(),
              report["uncompressed"]["bytes_sent"].get<double>());
  }
  EXPECT_GT(plain, 0.96);
  EXPECT_NEAR(compressed, plain, 0.02);
}

INSTANTIATE_TEST_SUITE_P(Digits, Learning, testing::Values("powersgd:rank=2", "topk", "dgc"),
                         [](const auto& test) {
                           return test.param.substr(0, test.param.find(':'));
                         });

TEST(Train, ComparesTheMethodsOfLargeJobs) {
  const Scratch scratch;
  const auto report =
      gradrig(
          "train --json --hook block-quant:format=e5m2 --hook mxfp8 --hook qgz --hook "
          "onebit-adam --hook demo --hook diloco --hook sparseloco --report " +
          scratch.path("page.html"))
          .json();
  const auto& plain = report["uncompressed"];
  ASSERT_EQ(report["hooks"].size(), 7);
  for (const auto& row : report["hooks"]) {
    EXPECT_NEAR(row["compressed"]["accuracy"], plain["accuracy"], 0.03) << row["hook"];
    EXPECT_LT(row["compressed"]["bytes_sent"], plain["bytes_sent"]) << row["hook"];
    EXPECT_THAT(contents_of(scratch.path("page.html")), HasSubstr(row["hook"]));
  }
}

TEST(Train, AComparisonGoesOnAfterAHookFails) {
  const Outcome outcome = gradrig("train --epochs 1 --hook bug-dgc-unequal-gather --hook fp16");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, testing::ContainsRegex("gather +failed.*fp16 .* 2.0\n"));
  EXPECT_THAT(gradrig("train --hook fp16 --hook bf16 --out t").err, HasSubstr("one --hook"));
}

TEST(Train, SavesATraceThatDiffRuns) {
  const Scratch scratch;
  const Outcome trained =
      gradrig("train --hook qsgd --epochs 1 --hidden 8 --ranks 3 --out-iterations 5 --out " +
              scratch.path("t"));
  EXPECT_THAT(trained.out, HasSubstr("points of accuracy"));
  const Outcome diff = gradrig("diff --hook dgc --json --trace " + scratch.path("t"));
  EXPECT_EQ(diff.json()["compared"], 4 * 5);
  EXPECT_EQ(diff.status, 0);
}

TEST(Train, TakesTheSameStepsOnTheGpuCode) {
  const std::string flags = "train --hook topk --epochs 1 --hidden 8 --json --backend ";
  EXPECT_EQ(gradrig(flags + "cuda-emulated").json()["compressed"],
            gradrig(flags + "reference").json()["compressed"]);
}

TEST(Train, ReportsAFaultAndRefusesTooFewRows) {
  const Outcome faulty = gradrig("train --hook bug-dgc-unequal-gather --epochs 1 --json");
  EXPECT_EQ(faulty.status, 1);
  EXPECT_THAT(faulty.json()["failure"]["message"], HasSubstr("differ in count"));
  const Outcome refused = gradrig("train --ranks 100");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("lower --batch-size or --ranks"));
}

TEST(Train, AFeatureFarFromZeroKeepsItsSignal) {
  const Scratch scratch;
  std::string rows = "time,label\n";
  for (int i = 0; i < 400; ++i) {
    rows += fmt::format("{},{}\n", 1'700'000'000 + (i % 2), i % 2);
  }
  const Outcome outcome =
      gradrig("train --epochs 5 --json --data " + scratch.write("data.csv", rows));
  EXPECT_EQ(outcome.json()["uncompressed"]["accuracy"], 1);
}

}  // namespace
}  // namespace gradrig::test
