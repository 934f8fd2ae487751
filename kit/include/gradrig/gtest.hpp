// The property suite as GoogleTest cases. Link the test to NAME::suite, which gradrig_add_plugin
// makes, and write
//
//     GRADRIG_SUITE(MyCodec, "my-codec:option=1");
//
// Each case runs `gradrig check` for one property on one back end. Further arguments are its flags.
#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <string>
#include <utility>
#include <vector>

namespace gradrig::detail {

inline constexpr std::array kSuiteProperties{
    "conservation", "dtype",       "agreement", "exactness", "collectives", "schedule",
    "determinism",  "finite",      "overflow",  "delivery",  "resume",      "shapes",
    "traffic",      "contraction", "unbiased",  "backend"};

class SuiteCase : public testing::Test {
 public:
  explicit SuiteCase(std::vector<std::string> words) : words_(std::move(words)) {}

  void TestBody() override {
    std::FILE* program = popen((command() + "2>&1").c_str(), "r");
    ASSERT_NE(program, nullptr) << "cannot run " << command();
    std::string output;
    for (int letter = std::fgetc(program); letter != EOF; letter = std::fgetc(program)) {
      output += static_cast<char>(letter);
    }
    const int ending = pclose(program);
    const int status = WIFEXITED(ending) ? WEXITSTATUS(ending) : -1;
    if (status == 3 || (status == 0 && output.find("\npass: ") == std::string::npos)) {
      GTEST_SKIP() << output;  // No GPU, or nothing promised.
    }
    EXPECT_EQ(status, 0) << command() << "\n" << output;
  }

 private:
  [[nodiscard]] std::string command() const {
    std::string text;
    for (const std::string& word : words_) {
      text += '\'';
      for (const char letter : word) {
        text += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
      }
      text += "' ";
    }
    return text;
  }

  std::vector<std::string> words_;
};

inline bool add_suite(const char* name, const char* file, int line,
                      const std::vector<std::string>& backends,
                      const std::vector<std::string>& command) {
  for (const std::string& backend : backends) {
    for (const char* property : kSuiteProperties) {
      std::vector<std::string> words = command;
      words.insert(words.end(), {"--backend", backend, "--only", property});
      std::string test = property + ("_on_" + backend);
      std::ranges::replace(test, '-', '_');
      testing::RegisterTest(name, test.c_str(), nullptr, nullptr, file, line,
                            [words] { return new SuiteCase(words); });
    }
  }
  return true;
}

}  // namespace gradrig::detail

#define GRADRIG_SUITE(name, ...)                                       \
  static const bool gradrig_suite_##name = gradrig::detail::add_suite( \
      #name, __FILE__, __LINE__, {GRADRIG_BACKENDS},                   \
      {GRADRIG_PROGRAM, "check", "--plugin", GRADRIG_PLUGIN_FILE, "--hook", __VA_ARGS__})
