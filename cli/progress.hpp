#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <thread>

namespace gradrig::cli {

/// A bar on stderr, if that is a terminal and the work lasts long enough to want one. It is drawn
/// from its own thread, so its clock runs on during a long step, and is erased when it ends.
class ProgressBar {
 public:
  ProgressBar(std::string unit, std::int64_t total);

  void advance() { ++done_; }

 private:
  void draw_until(const std::stop_token& stop) const;

  std::string unit_;
  std::int64_t total_;
  std::atomic<std::int64_t> done_ = 0;
  std::jthread painter_;
};

}  // namespace gradrig::cli
