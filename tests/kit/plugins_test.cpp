#include <fmt/format.h>

#include <gradrig/gtest.hpp>

#include "sim/subject/installation.hpp"
#include "tests/support/files.hpp"
#include "tests/support/program.hpp"
#include "tests/support/subjects.hpp"

namespace gradrig::test {
namespace {

GRADRIG_SUITE(WholeHook, "mean", "--cases", "100");

std::string beside_the_modules(const std::string& file) {
  return " --plugin " + (installation_root() / "lib/gradrig" / file).string();
}

TEST(Plugins, TheSuiteHasEveryProperty) {
  const auto listed = gradrig("list --json").json()["properties"];
  const auto in_suite = detail::properties_with(GRADRIG_PROGRAM, GRADRIG_PLUGIN_FILE);
  ASSERT_EQ(listed.size(), in_suite.size());
  for (std::size_t i = 0; i < listed.size(); ++i) {
    EXPECT_EQ(listed[i]["name"], in_suite[i]);
  }
}

TEST(Plugins, AFailureIsReplayedWithItsPlugin) {
  const Outcome outcome =
      gradrig("check --hook sum --cases 20" + beside_the_modules("whole_hook.so"));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, testing::ContainsRegex("gradrig replay .*sum-exactness.* --plugin "));
}

// A sanitizer would catch the signal itself, and cannot start with little memory.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr const char* kFatalSignals = "ASAN_OPTIONS=handle_segv=0 TSAN_OPTIONS=handle_segv=0";
constexpr const char* kLittleMemory = "";
#else
constexpr const char* kFatalSignals = "";
constexpr const char* kLittleMemory = "ulimit -d 500000;";
#endif

TEST(Plugins, ACrashIsAFailureThatShrinksAndReplays) {
  const Scratch scratch;
  const std::string plugin = " --json" + beside_the_modules("whole_hook.so");
  for (const auto& [way, message] : std::map<std::string, std::string>{
           {"segfault", "signal 11"}, {"abort", "signal 6"}, {"exit", "with status 0"}}) {
    const Outcome outcome =
        gradrig(fmt::format("check --only shapes --replay-dir {} --hook dies:by={}{}",
                            scratch.path(), way, plugin),
                kFatalSignals);
    const auto row = outcome.json()["properties"][0];
    EXPECT_EQ(outcome.status, 1);
    EXPECT_EQ(row["failure"]["code"], "shapes/crash");
    EXPECT_THAT(row["failure"]["message"], HasSubstr(message));
    EXPECT_EQ(row["counterexample"]["ranks"], 3);
    EXPECT_EQ(gradrig("replay " + row["replay"].get<std::string>() + plugin, kFatalSignals)
                  .json()["same_failure"],
              true);
  }
}

TEST(Plugins, OneThatNeverReturnsIsAFailure) {
  for (const auto& [way, message] : std::map<std::string, std::string>{
           {"block", "blocks"}, {"loop", "loops"}, {"memory", "ran out of memory"}}) {
    // On a busy machine, filling the memory can take long enough to look like a loop.
    const char* patience = way == "memory" ? " GRADRIG_PATIENCE=10" : " GRADRIG_PATIENCE=0.2";
    const Outcome outcome =
        gradrig("check --ranks 3 --hook dies:by=" + way + beside_the_modules("whole_hook.so"),
                std::string(kLittleMemory) + patience);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.out, testing::AllOf(HasSubstr(message), HasSubstr("gradrig replay")));
  }
}

TEST(Plugins, AnOverrunOrABadDeclarationIsNamed) {
  const std::string plugin = beside_the_modules("whole_hook.so");
  EXPECT_THAT(gradrig("run --json --hook overruns" + plugin).err,
              HasSubstr("it has 1 bytes, and byte 1 was written"));
  EXPECT_THAT(gradrig("run --json --hook overruns:in_encode=false" + plugin).err,
              HasSubstr("decode overran the sum"));
  EXPECT_THAT(gradrig("list" + plugin, "SAMPLE=maybe").err,
              HasSubstr("declares overruns wrongly: option in_encode is 'maybe'"));
}

TEST(Plugins, ThatCannotBeUsedAreRefusedWithTheReason) {
  const std::string whole = beside_the_modules("whole_hook.so");
  const std::map<std::string, std::string> reasons{
      {"list" + beside_the_modules("other_version.so"),
       "built for interface version 99, and this gradrig has version 8"},
      {"list" + beside_the_modules("cuda-emulated.so"), "is no gradrig plugin"},
      {"list --plugin absent.so", "there is no plugin"},
      {"list --plugin out", "cannot be loaded"},
      {"list" + whole + whole, "cannot name a hook 'overruns'"},
      {"diff --hook mean --backend cuda-emulated" + whole, "back end has no mean"}};
  for (const auto& [arguments, reason] : reasons) {
    const Outcome outcome = gradrig(arguments);
    EXPECT_EQ(outcome.status, 2) << arguments;
    EXPECT_THAT(outcome.err, HasSubstr(reason));
  }
}

}  // namespace
}  // namespace gradrig::test
