#include "emulator/detector/shadow.hpp"

#include <gtest/gtest.h>

#include <random>

namespace gradrig::emulator {
namespace {

std::vector<Tick> writes_in(Shadow& shadow, std::size_t bytes) {
  std::vector<Tick> ticks;
  shadow.for_each_cell(0, bytes, [&](std::span<Access> cell, std::size_t begin, std::size_t end) {
    EXPECT_EQ(begin, ticks.size());
    ticks.resize(end, cell[0].tick());
  });
  return ticks;
}

TEST(Shadow, RemembersEachByteAcrossPagesAndSplits) {
  constexpr std::size_t kBytes = 100'003;
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp): a test must repeat
  Shadow shadow(kBytes, false);
  std::vector<Tick> expected(kBytes);
  for (Tick tick = 2; tick < 200; ++tick) {
    const std::size_t step = std::size_t{1} << (random() % 15);
    const std::size_t offset = random() % kBytes / step * step;
    const std::size_t bytes = std::min(kBytes - offset, step * (1 + (random() % 4)));
    const Access write(tick, 0, 0, Kind::write);
    if (tick % 2 == 0) {
      shadow.overwrite(offset, bytes, write);
    } else {
      shadow.for_each_cell(offset, bytes,
                           [&](std::span<Access> cell, auto...) { cell[0] = write; });
    }
    std::fill_n(&expected[offset], bytes, tick);
    ASSERT_EQ(writes_in(shadow, kBytes), expected) << tick;
  }
  shadow.assume_written();
  EXPECT_EQ(writes_in(shadow, kBytes), std::vector<Tick>(kBytes, 1));
}

TEST(Shadow, SplitsOnlyThePageOfANarrowAccess) {
  Shadow shadow(1 << 20, false);
  shadow.for_each_cell(0, 1 << 20, [](auto...) {});
  shadow.for_each_cell(4, 4, [](auto...) {});
  EXPECT_EQ(shadow.existing_cells(8, 8).accesses.size(), 6);
  EXPECT_TRUE(shadow.existing_cells(1 << 19, 16).accesses.empty());
  // One that reaches into the next page is left to for_each_cell.
  EXPECT_TRUE(shadow.existing_cells((1 << 14) - 4, 8).accesses.empty());
}

}  // namespace
}  // namespace gradrig::emulator
