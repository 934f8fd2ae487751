#include <fmt/format.h>

#include <regex>

#include "sim/subject/installation.hpp"
#include "sim/base/text.hpp"
#include "tests/support/files.hpp"
#include "tests/support/program.hpp"
#include "tests/support/subjects.hpp"

// The manual's commands. Those of Python are run by tests/python/test_docs.py.

namespace gradrig::test {
namespace {

namespace fs = std::filesystem;

const fs::path kRoot = GRADRIG_SOURCE_DIR;

std::vector<std::string> manual_pages() {
  std::vector<std::string> all{"README.md", "CONTRIBUTING.md"};
  for (const auto& entry : fs::directory_iterator(kRoot / "docs")) {
    if (entry.path().extension() == ".md") {
      all.push_back(fs::relative(entry, kRoot));
    }
  }
  std::ranges::sort(all);
  return all;
}

/// The contents of each fenced block of that language.
std::vector<std::string> blocks_of(const std::string& page, const std::string& language) {
  const std::string text = contents_of(kRoot / page);
  const std::string opening = "```" + language + "\n";
  std::vector<std::string> blocks;
  for (std::size_t at = text.find(opening); at != std::string::npos; at = text.find(opening, at)) {
    at += opening.size();
    blocks.push_back(text.substr(at, text.find("```", at) - at));
  }
  return blocks;
}

/// A command that ends in "# fails" must exit with 1. A page's commands share one folder.
void expect_to_work(const std::string& line, const Scratch& folder) {
  const bool runs_here =
      line.starts_with("gradrig ") || line.starts_with("build/bin/gradrig ") ||
      (line.starts_with("mpirun ") && fs::exists(installation_root() / "lib/gradrig/mpi.so"));
  if (line.starts_with("scripts/")) {
    EXPECT_TRUE(fs::exists(kRoot / line.substr(0, line.find(' ')))) << line;
  } else if (runs_here) {
    const std::string script = fmt::format(
        "cd '{0}'; mkdir -p build; ln -sfn '{1}' build/bin; PATH='{1}':$PATH; export "
        "OMPI_ALLOW_RUN_AS_ROOT=1 "
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1; exec >log 2>&1; {2}",
        folder.path(), (installation_root() / "bin").string(), line);
    const int status = std::system(script.c_str());  // NOLINT(concurrency-mt-unsafe): one thread
    EXPECT_EQ(WEXITSTATUS(status), line.ends_with("# fails") ? 1 : 0)
        << line << "\n"
        << contents_of(folder.path("log"));
  }
}

using Manual = testing::TestWithParam<std::string>;

TEST_P(Manual, ItsCommandsWork) {
  const Scratch folder;
  for (const std::string& example : blocks_of(GetParam(), "csv")) {
    folder.write(example.starts_with("name") ? "layout.csv" : "trace.csv", example);
  }
  for (const std::string& block : blocks_of(GetParam(), "sh")) {
    for (const std::string_view line : split(block, '\n')) {
      expect_to_work(std::string(line), folder);
    }
  }
}

TEST_P(Manual, ItsLinksLeadSomewhere) {
  const std::string text = contents_of(kRoot / GetParam());
  const std::regex link(R"(\]\(([^)#:]+)(#[^)]*)?\))");
  for (std::sregex_iterator match(text.begin(), text.end(), link); match != std::sregex_iterator();
       ++match) {
    EXPECT_TRUE(fs::exists((kRoot / GetParam()).parent_path() / match->str(1))) << match->str(1);
  }
}

INSTANTIATE_TEST_SUITE_P(Docs, Manual, testing::ValuesIn(manual_pages()), [](const auto& test) {
  return std::regex_replace(fs::path(test.param).stem().string(), std::regex("-"), "_");
});

TEST(Readme, ShowsAFailureAsItIsPrinted) {
  EXPECT_THAT(gradrig("check --hook bug-rebuild-scrambles-residual --only conservation").out,
              HasSubstr(blocks_of("README.md", "text").at(0)));
}

TEST(Help, IsAlsoACommand) { EXPECT_THAT(gradrig("help").out, HasSubstr("gradrig check --help")); }

TEST(Help, EachCommandHasAnExampleThatParses) {
  for (const std::string command : {"diff", "check", "replay", "run", "train", "repro", "list"}) {
    const std::string help = gradrig(command + " --help").out;
    const std::size_t start = help.find("Example:\n  gradrig " + command);
    ASSERT_NE(start, std::string::npos) << command;
    const std::string example(trim(help.substr(help.find(command, start))));
    EXPECT_THAT(gradrig(example + " --json --no-such-flag").err,
                HasSubstr("does not take '--no-such-flag'"));
  }
}

}  // namespace
}  // namespace gradrig::test
