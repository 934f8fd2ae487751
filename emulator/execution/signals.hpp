// What the instrumentation cannot show: an access by code without it, and a loop that never ends.
#pragma once

namespace gradrig::emulator {

void install_signal_handlers();

/// While it lives, a kernel in which no thread ends for many seconds is reported, and aborted.
class HangWatch {
 public:
  HangWatch();
  HangWatch(const HangWatch&) = delete;
  HangWatch& operator=(const HangWatch&) = delete;
  ~HangWatch();
};

}  // namespace gradrig::emulator
