#include <fmt/format.h>
#include <fmt/ranges.h>

#include "datasets/formats/safetensors.hpp"
#include "tests/support/files.hpp"
#include "tests/support/program.hpp"
#include "tests/support/subjects.hpp"

// Holds the program to recordings of real PyTorch. datasets/README.md describes them.

namespace gradrig::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

fs::path recordings() { return fs::path(GRADRIG_SOURCE_DIR) / "datasets/recordings"; }

std::vector<std::string> recording_names() {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(recordings())) {
    names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

double relative_error(const std::vector<double>& expected, const std::vector<double>& actual) {
  double error = 0;
  double norm = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    error = std::hypot(error, actual[i] - expected[i]);
    norm = std::hypot(norm, expected[i]);
  }
  return norm == 0 ? error : error / norm;
}

class Recording : public testing::TestWithParam<std::string> {
 protected:
  [[nodiscard]] bool has_gradients() const { return fs::exists(folder / "input.safetensors"); }

  [[nodiscard]] std::string flags() const {
    return fmt::format("{}", fmt::join(recorded["args"].get<std::vector<std::string>>(), " "));
  }

  void expect_agreement(const std::string& flags) const {
    const Scratch scratch;
    const std::string source =
        has_gradients() ? fmt::format("--trace '{}' --out {}",
                                      (folder / "input.safetensors").string(), scratch.path("out"))
                        : "--model " + GetParam();
    const Outcome outcome = gradrig(fmt::format("run --json {} {}", source, flags));
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    const json report = outcome.json();
    json buckets;
    for (const json& iteration : report["iterations"]) {
      buckets.push_back(iteration["buckets"]);
    }
    EXPECT_EQ(buckets, recorded["buckets"]);
    if (recorded.contains("stats")) {
      EXPECT_EQ(report["stats"]["numel_before"], recorded["stats"]["numel_before"]);
      EXPECT_EQ(report["stats"]["numel_after"], recorded["stats"]["numel_after"]);
    }
    if (has_gradients()) {
      expect_same_gradients(scratch.path("out"));
    }
  }

  void expect_same_gradients(const std::string& path) const {
    const auto expected = parse_safetensors(read_file(folder / "expected.safetensors")).entries;
    const auto actual = parse_safetensors(read_file(path)).entries;
    ASSERT_EQ(actual.size(), expected.size());
    for (std::size_t i = 0; i < expected.size(); ++i) {
      ASSERT_EQ(actual[i].description, expected[i].description);
      EXPECT_LE(relative_error(expected[i].values.values(), actual[i].values.values()),
                recorded["tolerance"].get<double>())
          << expected[i].description.name;
    }
  }

  fs::path folder = recordings() / GetParam();
  json recorded = json::parse(contents_of(folder / "case.json"));
};

TEST_P(Recording, AgreesWithEveryImplementation) {
  expect_agreement(flags());
  if (!has_gradients()) {
    return;
  }
  expect_agreement(flags() + " --backend cuda-emulated --transport nccl");
  expect_agreement(flags() + " --backend cuda-emulated --transport shared-device");
  std::string as_torch = flags();
  if (const auto name = as_torch.find("powersgd");
      name != std::string::npos && !GetParam().starts_with("batched")) {
    expect_agreement(as_torch.insert(name, "torch-"));
  }
}

INSTANTIATE_TEST_SUITE_P(PyTorch, Recording, testing::ValuesIn(recording_names()),
                         [](const auto& test) {
                           std::string name = test.param;
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

}  // namespace
}  // namespace gradrig::test
