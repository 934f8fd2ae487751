// gradrig in GoogleTest. With gradrig::check linked, one line asserts on a search:
//
//     EXPECT_TRUE(gradrig::passed(gradrig::check({.hook = "dgc"})));
//
// With NAME::suite linked, which gradrig_add_plugin makes, one line gives a plugin a test for each
// property on each back end. Further arguments are flags of `gradrig check`.
//
//     GRADRIG_SUITE(MyCodec, "my-codec:option=1");
#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstdio>
#include <gradrig/check.hpp>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace gradrig {

/// True only for the verdict `pass`. Otherwise the test's failure shows the report.
inline testing::AssertionResult passed(const Report& report) {
  return testing::AssertionResult(report.verdict == Verdict::pass) << "\n" << report.text;
}

namespace detail {

/// The exit status, and the command with its output.
inline std::pair<int, std::string> run_command(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) {
    text += '\'';
    for (const char letter : word) {
      text += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
    }
    text += "' ";
  }
  std::FILE* program = popen((text + "2>&1").c_str(), "r");
  if (program == nullptr) {
    return {-1, "cannot run " + text};
  }
  text += '\n';
  for (int letter = std::fgetc(program); letter != EOF; letter = std::fgetc(program)) {
    text += static_cast<char>(letter);
  }
  const int ending = pclose(program);
  return {WIFEXITED(ending) ? WEXITSTATUS(ending) : -1, text};
}

/// The names of gradrig's and the plugin's properties. If listing the plugin fails, one test
/// remains, to report why.
inline std::vector<std::string> properties_with(const std::string& program,
                                                const std::string& plugin) {
  const std::string listing = run_command({program, "list", "--plugin", plugin}).second;
  std::istringstream lines(listing.substr(listing.find("\nProperties\n") + 1));
  std::vector<std::string> names;
  std::string line;
  std::getline(lines, line);
  while (std::getline(lines, line) && line.starts_with("  ")) {
    if (line[2] != ' ') {
      names.push_back(line.substr(2, line.find(' ', 2) - 2));
    }
  }
  return names.empty() ? std::vector<std::string>{"shapes"} : names;
}

class SuiteCase : public testing::Test {
 public:
  SuiteCase(std::vector<std::string> words, bool needs_gpu)
      : words_(std::move(words)), needs_gpu_(needs_gpu) {}

  void TestBody() override {
    const auto [status, output] = run_command(words_);
    const bool passes = output.find("\npass: ") != std::string::npos;
    const bool applies = output.find("\nnot-applicable: ") == std::string::npos;
    if ((status == 3 && needs_gpu_) || !applies || (status == 0 && !passes)) {
      GTEST_SKIP() << output;  // No GPU, nothing is guaranteed, or --strict=false was given.
    }
    EXPECT_EQ(status, 0) << output;
  }

 private:
  std::vector<std::string> words_;
  bool needs_gpu_;
};

inline bool add_suite(const char* name, const char* file, int line,
                      const std::vector<std::string>& backends, const std::string& program,
                      const std::string& plugin, const std::vector<std::string>& hook_and_flags) {
  for (const std::string& property : properties_with(program, plugin)) {
    for (const std::string& backend : backends) {
      std::vector<std::string> words{program, "check",  "--plugin", plugin,  "--backend",
                                     backend, "--only", property,   "--hook"};
      words.insert(words.end(), hook_and_flags.begin(), hook_and_flags.end());
      std::string test = std::string(property).append("_on_").append(backend);
      std::ranges::replace(test, '-', '_');
      testing::RegisterTest(name, test.c_str(), nullptr, nullptr, file, line,
                            [words, backend] { return new SuiteCase(words, backend == "cuda"); });
    }
  }
  return true;
}

}  // namespace detail
}  // namespace gradrig

#define GRADRIG_SUITE(name, ...)                                                                 \
  static const bool gradrig_suite_##name =                                                       \
      gradrig::detail::add_suite(#name, __FILE__, __LINE__, {GRADRIG_BACKENDS}, GRADRIG_PROGRAM, \
                                 GRADRIG_PLUGIN_FILE, {__VA_ARGS__})
