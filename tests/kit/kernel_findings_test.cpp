#include <fmt/format.h>

#include "sim/subject/installation.hpp"
#include "tests/support/files.hpp"
#include "tests/support/program.hpp"
#include "tests/support/subjects.hpp"

namespace gradrig::test {
namespace {

Outcome with_faulty_kernels(const std::string& words) {
  return gradrig(fmt::format("{} --json --backend cuda-emulated --plugin {}", words,
                             (installation_root() / "lib/gradrig/faulty_kernels.so").string()));
}

TEST(KernelFindings, EachIsAFailureThatShrinksAndReplays) {
  const Scratch scratch;
  for (const auto& [hook, code] : std::map<std::string, std::string>{
           {"racy", "race"}, {"misaligned", "misaligned"}, {"overrun", "out-of-bounds"}}) {
    const nlohmann::json row =
        with_faulty_kernels(
            fmt::format("check --only kernels --hook {} --replay-dir {}", hook, scratch.path()))
            .json()["properties"][0];
    SCOPED_TRACE(row.dump());
    EXPECT_EQ(row["failure"]["code"], "kernels/" + code);
    EXPECT_THAT(row["failure"]["details"][0].get<std::string>(),
                testing::ContainsRegex("faulty_kernels.cu:[0-9]+, block 0, thread"));
    EXPECT_LE(row["counterexample"]["elements"], 4);
    EXPECT_EQ(
        with_faulty_kernels("replay " + row["replay"].get<std::string>()).json()["same_failure"],
        true);
  }
}

TEST(KernelFindings, DiffFailsOnOneAndOnlyThen) {
  EXPECT_EQ(with_faulty_kernels("diff --hook sound").json()["verdict"], "pass");
  const Outcome racy = with_faulty_kernels("diff --hook racy");
  EXPECT_EQ(racy.status, 1);
  EXPECT_THAT(racy.out, HasSubstr("race in global memory, kernel decode_kernel"));
}

TEST(KernelFindings, WithoutRaceDetectionDiffWarnsAndStillSeesAnOverrun) {
  const std::string out = with_faulty_kernels("diff --no-race-detection --hook racy").out;
  EXPECT_THAT(out, testing::Not(HasSubstr("race in global memory")));
  EXPECT_THAT(out, HasSubstr("were not looked for"));
  const Scratch scratch;
  const Outcome outcome =
      gradrig(fmt::format("diff --no-race-detection --backend cuda-emulated --junit {} --report {}",
                          scratch.path("xml"), scratch.path("html")));
  for (const std::string& text :
       {outcome.out, contents_of(scratch.path("xml")), contents_of(scratch.path("html"))}) {
    EXPECT_THAT(text, HasSubstr("were not looked for"));
  }
  EXPECT_EQ(with_faulty_kernels("diff --no-race-detection --hook overrun").status, 1);
}

TEST(KernelFindings, OnALargeModelDiffLooksInFirstLaunchesAndSaysSo) {
  const Scratch scratch;
  std::string layout = "name,shape\nsmall,64\n";
  for (int layer = 0; layer < 32; ++layer) {
    layout += fmt::format("w{},131072\n", layer);
  }
  const std::string diff =
      "diff --ranks 1 --iterations 1 --model " + scratch.write("large.csv", layout);
  const Outcome sound = with_faulty_kernels(diff + " --hook sound");
  EXPECT_EQ(sound.json()["verdict"], "pass");
  EXPECT_THAT(sound.out, HasSubstr("only in the first launch of each kernel and shape"));
  EXPECT_THAT(with_faulty_kernels(diff + " --hook racy").out, HasSubstr("race in global memory"));
  EXPECT_THAT(with_faulty_kernels("diff --hook sound").out,
              testing::Not(HasSubstr("first launch")));
}

TEST(KernelFindings, TheSearchHasTensorsPastSixteenBits) {
  const Scratch scratch;
  EXPECT_EQ(with_faulty_kernels("check --only kernels --cases 10 --hook long-only --replay-dir " +
                                scratch.path())
                .status,
            1);
}

// The property suites search them for findings too.
TEST(KernelFindings, NoBuiltInKernelHasOneOrAWarning) {
  const nlohmann::json listed = gradrig("list --json").json();
  for (const auto& hook : listed["hooks"]) {
    if (const std::string name = hook["name"]; hook["backends"].size() > 1) {
      const Outcome outcome =
          gradrig("diff --json --backend cuda-emulated --inf-at 1/0 --nan-at 2/1 --hook " + name);
      const nlohmann::json rows = outcome.json()["properties"];
      const auto row =
          std::ranges::find_if(rows, [](const auto& one) { return one["name"] == "kernels"; });
      EXPECT_EQ(row->at("verdict"), "pass") << *row;
      EXPECT_FALSE(row->contains("warning")) << *row;
    }
  }
}

}  // namespace
}  // namespace gradrig::test
