#include <cstdint>
#include <cstdlib>

#include "tests/fuzz/targets.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer fixes this name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment
  static const char* const target = std::getenv("GRADRIG_FUZZ_TARGET");
  gradrig::test::feed(target == nullptr ? "layout" : target,
                      {reinterpret_cast<const char*>(data), size});
  return 0;
}
