#include <gradrig/gtest.hpp>

TEST(Dgc, HasNoBug) {
  EXPECT_TRUE(gradrig::passed(gradrig::check({.hook = "dgc"}, {.cases = 200})));
}
