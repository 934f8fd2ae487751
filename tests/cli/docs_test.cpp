#include <regex>

#include "sim/base/text.hpp"
#include "tests/support/files.hpp"
#include "tests/support/program.hpp"
#include "tests/support/subjects.hpp"

// The manual's links, and --help. tests/python/test_docs.py runs the manual's code.

namespace gradrig::test {
namespace {

namespace fs = std::filesystem;

const fs::path kRoot = GRADRIG_SOURCE_DIR;

std::vector<std::string> manual_pages() {
  std::vector<std::string> all{"README.md", "CONTRIBUTING.md"};
  for (const auto& entry : fs::recursive_directory_iterator(kRoot / "docs")) {
    if (entry.path().extension() == ".md") {
      all.push_back(fs::relative(entry, kRoot));
    }
  }
  std::ranges::sort(all);
  return all;
}

using Manual = testing::TestWithParam<std::string>;

/// A heading's anchor, as GitHub makes it.
std::string anchor_of(const std::string& heading) {
  const std::string words = std::regex_replace(lowercase(heading), std::regex("[^a-z0-9_ -]"), "");
  return std::regex_replace(words, std::regex(" "), "-");
}

bool has_anchor(const fs::path& page, const std::string& anchor) {
  const std::string text = contents_of(page);
  return std::ranges::any_of(split(text, '\n'), [&](std::string_view line) {
    return line.starts_with('#') &&
           anchor_of(std::string(line.substr(line.find(' ') + 1))) == anchor;
  });
}

TEST_P(Manual, ItsLinksLeadSomewhere) {
  const std::string text = contents_of(kRoot / GetParam());
  const std::regex link(R"(\]\(([^)#:]*)#?([^):]*)\))");
  for (std::sregex_iterator match(text.begin(), text.end(), link); match != std::sregex_iterator();
       ++match) {
    const fs::path page = kRoot / GetParam();
    const fs::path target = match->length(1) == 0 ? page : page.parent_path() / match->str(1);
    EXPECT_TRUE(fs::exists(target) && (match->length(2) == 0 || has_anchor(target, match->str(2))))
        << match->str();
  }
}

INSTANTIATE_TEST_SUITE_P(Docs, Manual, testing::ValuesIn(manual_pages()), [](const auto& test) {
  return std::regex_replace(fs::path(test.param).stem().string(), std::regex("-"), "_");
});

TEST(Help, IsAlsoACommand) { EXPECT_THAT(gradrig("help").out, HasSubstr("gradrig check --help")); }

TEST(Help, EachCommandHasAnExampleThatParses) {
  for (const std::string command :
       {"diff", "check", "replay", "confirm", "run", "train", "repro", "list"}) {
    const std::string help = gradrig(command + " --help").out;
    const std::size_t start = help.find("Examples:\n  gradrig " + command);
    ASSERT_NE(start, std::string::npos) << command;
    const std::string examples(trim(help.substr(help.find('\n', start) + 1)));
    for (const std::string_view example : split(examples, '\n')) {
      const std::string words(example.substr(example.find(command)));
      EXPECT_THAT(gradrig(words + " --json --no-such-flag").err,
                  HasSubstr("does not take '--no-such-flag'"));
    }
  }
}

}  // namespace
}  // namespace gradrig::test
