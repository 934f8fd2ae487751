#include <gradrig/gtest.hpp>

GRADRIG_SUITE(OneInEight, "one-in-eight");
