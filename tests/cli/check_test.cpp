#include <fmt/format.h>

#include "tests/support/files.hpp"
#include "tests/support/program.hpp"
#include "tests/support/subjects.hpp"

namespace gradrig::test {
namespace {

using nlohmann::json;

json row_of(const json& report, const std::string& property) {
  for (const json& row : report["properties"]) {
    if (row["name"] == property) {
      return row;
    }
  }
  return {};
}

TEST(Check, PassesASoundHookAndSaysWhatItTried) {
  const Outcome outcome = gradrig("check --cases 200 --json --threads 1");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, gradrig("check --cases 200 --json --threads 3").out);
  const json report = outcome.json();
  EXPECT_EQ(report["verdict"], "pass");
  EXPECT_EQ(report["properties"].size(), 31);
  EXPECT_EQ(row_of(report, "shapes")["cases"], 200);
  EXPECT_EQ(row_of(report, "backend")["verdict"], "not-applicable");
  EXPECT_GT(report["compressed"], 150);
  EXPECT_GT(report["events"]["resume"], 20);
  EXPECT_EQ(row_of(gradrig("check --cases 5 --json --backend cuda-emulated").json(),
                   "backend")["verdict"],
            "pass");
}

TEST(Check, MeetsTheEventsOfRealJobsUnlessTheyAreSkipped) {
  const json report = gradrig("check --hook topk --cases 100 --skip-event join --json").json();
  EXPECT_EQ(report["verdict"], "pass");
  EXPECT_EQ(report["events"]["join"], 0);
  EXPECT_GT(report["events"]["sub-group"], 0);
  EXPECT_FALSE(report.contains("not_for"));
  const json of_powersgd = gradrig("check --hook powersgd --cases 100 --json").json();
  EXPECT_THAT(of_powersgd["not_for"]["loss scaling"].get<std::string>(), HasSubstr("old scale"));
  EXPECT_GT(of_powersgd["events"]["join"], 0);
  EXPECT_EQ(gradrig("check --skip-event jion").status, 2);
}

TEST(Check, FindsTheRanksThatAHookCompressesOn) {
  const Scratch scratch;
  for (const std::string size : {"8", "16"}) {
    const std::string rest = "qgz-divides-by-nodes:ranks_per_node=" + size;
    EXPECT_EQ(gradrig("check --cases 6 --only contraction --hook bug-" + rest + " --replay-dir " +
                      scratch.path())
                  .status,
              1);
    EXPECT_GT(gradrig("check --json --cases 6 --only contraction --hook qgz:ranks_per_node=" + size)
                  .json()["compressed"],
              0);
  }
}

TEST(Check, SaysWhenOnlyASampleOfTheRanksDecoded) {
  const std::string search = "check --json --hook topk --cases 2 --only agreement --ranks ";
  EXPECT_THAT(gradrig(search + "65").json()["remarks"].dump(), HasSubstr("only a sample"));
  EXPECT_FALSE(gradrig(search + "64").json().contains("remarks"));
}

TEST(Check, MakesOnlyTheModelsThatAreSupported) {
  const json events =
      gradrig("check --hook fp16 --cases 100 --supports bfloat16,matrices --json").json()["events"];
  EXPECT_EQ(events["bfloat16"], 100);
  EXPECT_EQ(events["scalar"], 0);
}

TEST(Check, SaysWhenNothingWasCompressed) {
  EXPECT_THAT(
      gradrig("check --cases 5 --hook powersgd:start_iter=1000").out,
      HasSubstr("nothing was compressed in any case: compression starts at start_iter=1000"));
}

TEST(Check, ChecksOnlyWhatIsAskedFor) {
  EXPECT_EQ(gradrig("check --cases 5 --only dtype,shapes --only finite --skip shapes --json")
                .json()["properties"]
                .size(),
            2);
  EXPECT_EQ(gradrig("check --cases 100 --hook bug-error-dtype --skip dtype --dtype float32").status,
            0);
}

TEST(Check, AFailureIsExplainedAndReplays) {
  const Scratch scratch;
  const std::string job = fmt::format(
      "check --hook bug-rebuild-scrambles-residual --only conservation --replay-dir '{}'",
      scratch.path("a b"));
  const Outcome outcome = gradrig(job);
  EXPECT_EQ(outcome.status, 1);
  for (const char* part : {"conservation fails", "iteration 1", "element", "and the bound is",
                           "hint", "rebuilt", "gradrig replay '/"}) {
    EXPECT_THAT(outcome.out, HasSubstr(part));
  }

  json found = row_of(gradrig(job + " --json").json(), "conservation");
  EXPECT_EQ(found["failure"]["code"], "conservation/residual-lost");
  EXPECT_EQ(found["counterexample"]["needs"], json({"the rebuild"}));
  EXPECT_EQ(found["failure"].erase("hint"), 1);  // A replay makes no experiments.
  const std::string replay = fmt::format("replay '{}'", found["replay"].get<std::string>());
  const Outcome again = gradrig(replay + " --json");
  EXPECT_EQ(again.status, 1);
  EXPECT_EQ(again.json()["same_failure"], true);
  EXPECT_EQ(row_of(again.json(), "conservation")["failure"], found["failure"]);

  const Outcome mended = gradrig(replay + " --hook powersgd");
  EXPECT_EQ(mended.status, 0);
  EXPECT_THAT(mended.out, HasSubstr("does not come back"));
}

TEST(Check, AFailureOnATraceReplaysWithoutTheTrace) {
  const Scratch scratch;
  const json report = gradrig(
                          "check --hook bug-rebuild-scrambles-residual --trace digits-cnn --only "
                          "conservation --json --replay-dir " +
                          scratch.path())
                          .json();
  const std::string file = row_of(report, "conservation")["replay"];
  EXPECT_EQ(gradrig("replay --json " + file).json()["same_failure"], true);
}

TEST(Check, StillReportsWhenItCannotSave) {
  const Outcome outcome =
      gradrig("check --hook bug-error-dtype --fail-fast", "touch gradrig-failures;");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, HasSubstr("dtype fails"));
  EXPECT_THAT(outcome.err, HasSubstr("choose another --replay-dir"));
}

TEST(Check, AMismatchListsEachRanksCall) {
  EXPECT_THAT(
      gradrig("check --hook bug-callback-order-race --only collectives").out,
      testing::ContainsRegex("rank 1: all-reduce .* at reference/powersgd/powersgd.cpp:[0-9]+"));
}

TEST(Replay, AStoredFileGivesItsFailure) {
  EXPECT_EQ(
      gradrig("replay --json " GRADRIG_SOURCE_DIR "/tests/datasets/stored/counterexample-1.json")
          .json()["same_failure"],
      true);
}

TEST(Junit, CountsVerdictsAndKeepsNamesAsText) {
  const Scratch scratch;
  const std::string model = scratch.write("m.csv", "name,shape,dtype\n<a&\033>,8x8,half\n");
  gradrig(fmt::format(
      "check --hook bug-error-dtype --only dtype,shapes,backend --cases 9 --model {} --junit {}",
      model, scratch.path("out.xml")));
  const std::string xml = contents_of(scratch.path("out.xml"));
  EXPECT_THAT(xml, HasSubstr(R"(tests="3" failures="1" errors="0" skipped="1")"));
  EXPECT_THAT(xml, HasSubstr(R"(residual/&#60;a&#38;\x1b&#62;)"));
  EXPECT_THAT(xml, HasSubstr("gradrig replay"));
}

TEST(Junit, ReadsWellInJenkinsAndGitLab) {
  const Scratch scratch;
  const auto xml = [&](const std::string& job) {
    gradrig(fmt::format("{} --junit {}", job, scratch.path("out.xml")));
    return contents_of(scratch.path("out.xml"));
  };
  const std::string job = "check --hook topk:density=0.01 --only shapes --cases 2 ";
  EXPECT_THAT(xml(job),
              HasSubstr(R"(classname="check topk:density=0_01" name="shapes [reference]")"));
  EXPECT_THAT(xml(job + "--shard 1/2 --backend cuda-emulated --dtype half"),
              HasSubstr(R"(name="shapes [cuda-emulated --shard=1/2 --dtype=half]")"));
  EXPECT_THAT(xml("diff --backend cuda-emulated"),
              HasSubstr(R"(name="dtype on the reference [cuda-emulated]")"));
  EXPECT_THAT(xml("check --hook bug-error-dtype --only dtype"),
              testing::ContainsRegex("<failure message=\"the state[^\"]*\">the state tensor"));
}

TEST(Json, IsNotSpoiltByWhatALibraryPrints) {
  const Outcome outcome = gradrig("diff --backend cuda-emulated --json", "NCCL_DEBUG=WARN");
  EXPECT_EQ(outcome.json()["verdict"], "pass");
  EXPECT_THAT(outcome.err, HasSubstr("emulated NCCL: destroyed"));
}

TEST(Check, StartsNcclOnceForEachNumberOfRanks) {
  const Outcome outcome =
      gradrig("check --backend cuda-emulated --hook allreduce --ranks 3 --cases 30 --threads 1",
              "NCCL_DEBUG=VERSION");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err,
              testing::MatchesRegex("emulated NCCL: started\n(emulated NCCL: destroyed\n){3}"));
}

TEST(Check, OnTheEmulatorDoesNotDependOnTheThreads) {
  const std::string search =
      "check --backend cuda-emulated --hook fp16 --cases 20 --json --threads ";
  EXPECT_EQ(gradrig(search + "1").json(), gradrig(search + "3").json());
}

TEST(Replay, SaysSoIfAFixOnlyStopsCompressing) {
  const std::string replay =
      "replay " GRADRIG_SOURCE_DIR "/tests/datasets/stored/counterexample-1.json --json --hook ";
  EXPECT_THAT(gradrig(replay + "powersgd:start_iter=10").json()["note"],
              HasSubstr("nothing was compressed"));
}

TEST(Events, AreFlagsOfRunAndDiff) {
  const json run = gradrig("run --bucket-cap-mb 0.004 --no-sync 1 --resume-at 2 --json").json();
  EXPECT_EQ(run["iterations"].size(), 4);
  EXPECT_EQ(run["iterations"][2]["buckets"], run["iterations"][0]["buckets"]);
  EXPECT_EQ(run["iterations"][3]["buckets"], run["iterations"][1]["buckets"]);

  const Outcome diff = gradrig(
      "diff --find-unused-parameters --unused-at '3/*/fc1.weight' --zeros-at 0 --inf-at "
      "2/1/fc2.bias --nan-at 4/3 --resume-at 6");
  EXPECT_EQ(diff.status, 0);
  for (const char* part : {"unused in iteration 3, every rank, 'fc1.weight'", "after the resume",
                           "discarded by DDP", "old loss scale"}) {
    EXPECT_THAT(diff.out, HasSubstr(part));
  }
}

}  // namespace

}  // namespace gradrig::test
