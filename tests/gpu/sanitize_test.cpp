#include <fmt/format.h>

#include <fstream>
#include <regex>

#include "sim/subject/installation.hpp"
#include "tests/support/files.hpp"
#include "tests/support/program.hpp"
#include "tests/support/subjects.hpp"

// `gradrig sanitize`, on the programs in programs/.

namespace gradrig::test {
namespace {

std::filesystem::path programs() { return GRADRIG_SOURCE_DIR "/tests/gpu/programs"; }

std::set<int> lines_of(const nlohmann::json& finding) {
  std::set<int> lines;
  for (const auto& place : finding["places"]) {
    lines.insert(place["line"].get<int>());
  }
  return lines;
}

TEST(Sanitize, EachBugIsFoundAloneAndNamesItsLines) {
  std::map<std::string, std::pair<std::string, std::set<int>>> marked;
  std::ifstream source(programs() / "bugs.cu");
  const std::regex mark("  // ([a-z-]+): ([-a-z0-9 ]+)$");
  int number = 1;
  for (std::string line; std::getline(source, line); ++number) {
    if (std::smatch match; std::regex_search(line, match, mark)) {
      std::istringstream names(match[2]);
      for (std::string name; names >> name;) {
        marked[name].first = match[1];
        marked[name].second.insert(number);
      }
    }
  }
  ASSERT_GT(marked.size(), 40);
  const std::set<std::string> warnings{"same-value-writes", "partly-unwritten"};
  for (const auto& [name, expected] : marked) {
    const auto& [kind, lines] = expected;
    const Outcome outcome =
        gradrig(fmt::format("sanitize --json {} -- {}",
                            (installation_root() / "bin/cuda_bugs").string(), name),
                "GRADRIG_PATIENCE=0.25");
    SCOPED_TRACE(name + outcome.out);
    EXPECT_EQ(outcome.status, warnings.contains(kind) ? 0
                              : kind == "unsupported"
                                  ? 2
                                  : 1);  // NOLINT(readability-avoid-nested-conditional-operator)
    std::set<int> named;
    const nlohmann::json report = outcome.json();
    for (const auto& finding : report[warnings.contains(kind) ? "warnings" : "findings"]) {
      EXPECT_EQ(finding["kind"], kind);
      named.merge(lines_of(finding));
    }
    EXPECT_THAT(named, testing::IsSupersetOf(lines));
  }
}

class SanitizeText : public testing::Test {
 protected:
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  void SetUp() override { GTEST_SKIP() << "a program would have to link the same sanitizer"; }
#endif

  Outcome run(const std::string& text, const std::string& flags = "") {
    scratch.write("main.cu", text);
    return gradrig(fmt::format("sanitize {} {}", scratch.path("main.cu"), flags));
  }

  Scratch scratch;
};

TEST_F(SanitizeText, EachSampleGetsTheVerdictOfItsName) {
  for (const auto& entry : std::filesystem::directory_iterator(programs() / "samples")) {
    if (entry.path().extension() != ".cu") {
      continue;
    }
    const Outcome outcome = gradrig("sanitize --json --strict " + entry.path().string());
    SCOPED_TRACE(entry.path().string() + outcome.out + outcome.err);
    const bool is_wrong = entry.path().filename().string().starts_with("wrong");
    EXPECT_EQ(outcome.status, is_wrong ? 1 : 0);
    if (std::string first; is_wrong && std::getline(std::ifstream(entry.path()), first)) {
      EXPECT_THAT(lines_of(outcome.json()["findings"][0]),
                  testing::Contains(std::stoi(first.substr(first.find("line") + 4))));
    }
  }
}

TEST_F(SanitizeText, ItTakesSeveralFilesFlagsAndArguments) {
  std::filesystem::create_directory(scratch.path("my headers"));
  scratch.write("my headers/shared.h", "extern __device__ int total; __device__ int step();");
  scratch.write(
      "other.cu",
      "#include <shared.h>\n__device__ int total = START; __device__ int step() { return 2; }");
  const Outcome outcome = run(R"(#include <shared.h>
    __global__ void add() { printf("%d\n", total += step()); }
    int main(int, char** words) { puts(words[1]); add<<<1, 1>>>(); })",
                              fmt::format("{} -I '{}' -DSTART=40 --json -- --json",
                                          scratch.path("other.cu"), scratch.path("my headers")));
  EXPECT_EQ(outcome.json()["verdict"], "pass");
  EXPECT_EQ(outcome.err, "--json\n42\n");
}

TEST_F(SanitizeText, AProgramThatFailsOrShowsNothingDoesNotPass) {
  EXPECT_THAT(run("int main() { return 4; }").out,
              HasSubstr("fail: no finding, but the program exited with status 4"));
  EXPECT_THAT(run("int main() { abort(); }").out, HasSubstr("signal 6"));
  EXPECT_THAT(run("int main() {}").out, HasSubstr("inconclusive: no kernel ran"));
  EXPECT_THAT(gradrig("sanitize /bin/true").out,
              HasSubstr("inconclusive: the program was not built for"));
  EXPECT_EQ(gradrig("sanitize --strict /bin/true").status, 1);
}

TEST_F(SanitizeText, WhatCannotBeBuiltIsNamedWithItsLine) {
  const Outcome refused =
      run("__global__ void k(float* x, int64_t* n) {\natomicMax(x, 1.f);\natomicAdd(n, 1); }");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, testing::AllOf(HasSubstr("main.cu:2:"), HasSubstr("main.cu:3:")));
  EXPECT_THAT(run("\n#include <thrust/sort.h>").err,
              testing::ContainsRegex("main.cu:2:.*thrust/sort.h"));
  EXPECT_THAT(run("__global__ void k() {}").err, HasSubstr("has a main"));
  EXPECT_THAT(gradrig("sanitize absent.cu").err, HasSubstr("'absent.cu'"));
}

TEST_F(SanitizeText, EachPublicNameOfTheRuntimeAndOfNcclCompiles) {
  std::string text = "#include <cuda_profiler_api.h>\n#include <nccl.h>\nnamespace all {\n";
  std::ifstream names(programs() / "../names.txt");
  int count = 0;
  for (std::string name; names >> name; ++count) {
    text += fmt::format("#ifndef {0}\nusing ::{0};\n#endif\n", name);
  }
  ASSERT_GT(count, 1000);
  const Outcome outcome = run(text + "}\nint main() { ncclCommRevoke(nullptr, 0); }");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.out, HasSubstr("ncclCommRevoke is not supported")) << outcome.err;
}

TEST_F(SanitizeText, TheArchitectureAndTheGpusCanBeChosen) {
  const Outcome outcome = run(R"(__global__ void show(int gpus) {
    #if __CUDA_ARCH__ > 0
      printf("%d %d", __CUDA_ARCH__, gpus);
    #endif
    }
    int main() { int gpus; cudaGetDeviceCount(&gpus); show<<<1, 1>>>(gpus); })",
                              "-D __CUDA_ARCH__=750 --gpus 3");
  EXPECT_EQ(outcome.err, "750 3");
}

TEST_F(SanitizeText, BrokenSyntaxIsLeftToTheCompiler) {
  for (const char* text :
       {"__global__ void k() { k<<<1, (", "__shared__ X<", "__device__ int f() { asm"}) {
    EXPECT_EQ(run(text).status, 2) << text;
  }
}

}  // namespace
}  // namespace gradrig::test
