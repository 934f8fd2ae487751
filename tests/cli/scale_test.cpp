#include <fmt/format.h>

#include "tests/support/files.hpp"
#include "tests/support/program.hpp"
#include "tests/support/subjects.hpp"

// Threads, shards and shared work, which must change no result.

namespace gradrig::test {
namespace {

TEST(Threads, ChangeNoResultOfBucketsLargeEnoughToUseThem) {
  const Scratch scratch;
  const std::string model = scratch.write("model.csv", "name,shape\na,600x500\nb,600\nc,300x901\n");
  for (const int threads : {1, 3}) {
    EXPECT_EQ(gradrig(fmt::format("run --hook powersgd:rank=3 --model {} --ranks 3 --schedule "
                                  "overlapped --threads {} --out {}",
                                  model, threads, scratch.path(std::to_string(threads))))
                  .status,
              0);
  }
  EXPECT_EQ(contents_of(scratch.path("1")), contents_of(scratch.path("3")));
}

TEST(Shards, TogetherAreTheWholeSearch) {
  const std::string job = "check --hook qsgd --cases 41 --seed 3 --json";
  const auto counts = [](const nlohmann::json& report) {
    std::map<std::string, int> all = report["events"];
    for (const char* key : {"cases", "iterations", "compressed_iterations", "refused"}) {
      all[key] = report[key];
    }
    for (const nlohmann::json& property : report["properties"]) {
      all["property " + property["name"].get<std::string>()] = property["cases"];
    }
    return all;
  };
  const std::map<std::string, int> whole = counts(gradrig(job).json());
  EXPECT_GT(whole.at("property unbiased"), 0);
  for (const int first : {0, 1}) {
    std::map<std::string, int> sums;
    for (int shard = first; shard < first + 3; ++shard) {
      for (const auto& [key, count] :
           counts(gradrig(fmt::format("{} --shard {}/3", job, shard)).json())) {
        sums[key] += count;
      }
    }
    EXPECT_EQ(sums, whole);
  }
}

TEST(Shards, MustBeWellFormedAndNotEmpty) {
  for (const char* shard : {"2", "3/2", "-1/2", "0/0", "1/2/3", "1/6"}) {
    const Outcome outcome = gradrig(fmt::format("check --cases 5 --shard={}", shard));
    EXPECT_EQ(outcome.status, 2) << shard;
    EXPECT_THAT(outcome.err, HasSubstr("--shard"));
  }
}

}  // namespace
}  // namespace gradrig::test
