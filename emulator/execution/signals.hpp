// Signals catch what instrumentation cannot: accesses by uninstrumented code, and endless loops.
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

 private:
  /// PyTorch's device and Python handle SIGSEGV too, so there the handler is installed per kernel.
  bool borrows_handler_;
};

}  // namespace gradrig::emulator
