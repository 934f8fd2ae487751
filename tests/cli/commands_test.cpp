#include <fmt/format.h>

#include "tests/support/files.hpp"
#include "tests/support/program.hpp"
#include "tests/support/subjects.hpp"

namespace gradrig::test {
namespace {

using nlohmann::json;
using testing::Not;

TEST(Diff, RunsTheMainJobThroughTheRebuild) {
  const std::string job =
      "diff --backend cuda-emulated --hook powersgd:rank=2,start_iter=0 --trace digits-cnn "
      "--bucket-cap-mb 0.004";
  const Outcome text = gradrig(job);
  EXPECT_EQ(text.status, 0);
  EXPECT_THAT(text.out, HasSubstr("Buckets before the rebuild"));
  EXPECT_THAT(text.out, HasSubstr("Buckets after the rebuild, from iteration 1"));
  EXPECT_THAT(text.out, HasSubstr("pass: 48 results on cuda-emulated"));
  EXPECT_THAT(text.out, Not(HasSubstr("\033")));
  EXPECT_THAT(text.err, HasSubstr("compression statistics"));

  for (const std::string transport : {"nccl", "shared-device"}) {
    const json report = gradrig(fmt::format("{} --json --transport {}", job, transport)).json();
    EXPECT_EQ(report["verdict"], "pass");
    EXPECT_EQ(report["backend"], "cuda-emulated");
    EXPECT_EQ(report["transport"], transport);
    EXPECT_EQ(report["compared"], 48);
    EXPECT_EQ(report["compared_weakly"], 0);
    EXPECT_EQ(report["inconclusive"], 0);
  }
}

TEST(Diff, SaysWhenNothingWasCompressed) {
  EXPECT_THAT(gradrig("diff --hook powersgd:start_iter=99").out,
              HasSubstr("nothing was compressed in this run: compression starts at start_iter=99"));
  EXPECT_THAT(gradrig("diff --hook powersgd:min_compression_rate=50 --json")
                  .json()["note"]
                  .get<std::string>(),
              HasSubstr("min_compression_rate=50"));
  EXPECT_FALSE(gradrig("diff --json").json().contains("note"));
}

TEST(Diff, FailsWithStatusOneAndSaysWhere) {
  const Outcome outcome = gradrig("diff --backend reference --hook bug-rebuild-scrambles-residual");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, HasSubstr("conservation fails"));
  EXPECT_THAT(outcome.out, HasSubstr("iteration 1, 'fc2.bias', element 0 (ordered schedule)"));
}

TEST(Run, PrintsTheSameWhateverTheThreadsAndTimesOnlyOnRequest) {
  const std::string job =
      "run --model digits-cnn --ranks 3 --dtype bf16 --schedule overlapped --seed 7 --json";
  const Outcome first = gradrig(job + " --threads 1");
  EXPECT_EQ(first.out, gradrig(job + " --threads 4").out);
  EXPECT_FALSE(first.json()["iterations"][0].contains("hook_seconds"));
  EXPECT_GT(gradrig(job + " --timing").json()["iterations"][0]["hook_seconds"], 0);
  EXPECT_EQ(first.json()["iterations"][0]["payload_bytes"], 2 * 245);
  EXPECT_EQ(first.json()["stats"]["rate"], 3426.0 / 245);
}

TEST(Run, AHookThatFailsLeavesNoOutputFile) {
  const Scratch scratch;
  const Outcome outcome = gradrig(
      "run --hook torch-powersgd:start_iter=0,guard=false --bucket-cap-mb 0.004 --json --out " +
      scratch.path("out"));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.json()["failure"]["message"].get<std::string>(),
              HasSubstr("3,346 elements, but its residual has 3,426"));
  EXPECT_EQ(scratch.file_count(), 0);
}

TEST(Run, KeepsAUsersNamesAsText) {
  const Scratch scratch;
  const std::string model = scratch.write("m.csv", "name,shape\n\"{}%s\033[31m\n\"\"x\",4\n");
  EXPECT_THAT(gradrig("run --model " + model).out, HasSubstr("{}%s\\x1b[31m\\x0a\"x"));
  EXPECT_EQ(gradrig("run --json --model " + model).json()["iterations"][0]["buckets"][0][0],
            "{}%s\033[31m\n\"x");
}

TEST(Repro, RunsIntoTheReportedFailure) {
  const Outcome outcome = gradrig("repro start-iter-1");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("262,656 elements, but its residual has 262,144"));

  const json bug = gradrig("repro start-iter-1 --json").json()["bugs"][0];
  EXPECT_EQ(bug["reproduced"], true);
  EXPECT_EQ(bug["fix_passes"], true);
  EXPECT_EQ(bug["caught_by"], json({"exactness", "shapes", "traffic"}));
  EXPECT_EQ(bug["causes"].size(), 2);
}

TEST(Repro, TheReportedFailureNeedsSeveralInitialBuckets) {
  const Scratch scratch;
  const std::string job =
      "run --hook torch-powersgd:start_iter=1,guard=false --model " +
      scratch.write("m.csv",
                    "name,shape\nw1,512x512\nb1,512\nw2,512x512\nb2,512\nw3,10x512\nb3,10\n");
  EXPECT_EQ(gradrig(job + " --ddp 1.8").status, 1);
  EXPECT_EQ(gradrig(job + " --ddp 1.8 --first-bucket-mb 25").status, 0);
  EXPECT_EQ(gradrig(job).status, 0);
  EXPECT_EQ(gradrig(job + " --static-graph").status, 1);
}

TEST(List, ShowsEverythingThatCanBeNamed) {
  const Outcome outcome = gradrig("list");
  for (const char* name : {"batched-powersgd", "start_powerSGD_iter", "cuda-emulated",
                           "conservation", "error-dtype", "gpt2"}) {
    EXPECT_THAT(outcome.out, HasSubstr(name));
  }
  EXPECT_EQ(gradrig("list --json").json()["bugs"].size(),
            gradrig("repro --all --json").json()["bugs"].size());
}

TEST(Help, HasAnExample) {
  const Outcome outcome = gradrig("diff --help");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("Examples:"));
}

}  // namespace
}  // namespace gradrig::test
