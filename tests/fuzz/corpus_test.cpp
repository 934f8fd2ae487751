#include <gtest/gtest.h>

#include "tests/fuzz/targets.hpp"
#include "tests/support/files.hpp"

namespace gradrig::test {
namespace {

// The corpus holds the fuzzer's seeds, and each input that once broke a parser.
TEST(Corpus, BreaksNoParser) {
  int files = 0;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(GRADRIG_SOURCE_DIR "/tests/fuzz/corpus")) {
    if (entry.is_regular_file()) {
      ++files;
      EXPECT_NO_THROW(feed(entry.path().parent_path().filename().string(), contents_of(entry)))
          << entry;
    }
  }
  EXPECT_GE(files, 6);
}

}  // namespace
}  // namespace gradrig::test
