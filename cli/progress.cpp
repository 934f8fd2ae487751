#include "cli/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>

#include "sim/base/text.hpp"

namespace gradrig::cli {

ProgressBar::ProgressBar(std::string unit, std::int64_t total)
    : unit_(std::move(unit)), total_(total) {
  if (isatty(STDERR_FILENO) != 0) {
    painter_ = std::jthread([this](const std::stop_token& stop) { draw_until(stop); });
  }
}

void ProgressBar::draw_until(const std::stop_token& stop) const {
  constexpr std::int64_t kCells = 30;
  const auto start = std::chrono::steady_clock::now();
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleeper;
  while (!sleeper.wait_for(lock, stop, std::chrono::milliseconds(300),
                           [&] { return stop.stop_requested(); })) {
    const std::int64_t done = done_;
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    // With wrapping off, a narrow terminal truncates the line, so it can still be erased.
    const std::string line =
        fmt::format("\r\033[K\033[?7l[{:<{}}] {} of {}, {:.0f} s\033[?7h",
                    std::string(done * kCells / total_, '#'), kCells, with_commas(done),
                    counted(total_, unit_), elapsed.count());
    std::fputs(line.c_str(), stderr);
  }
  std::fputs("\r\033[K", stderr);
}

}  // namespace gradrig::cli
