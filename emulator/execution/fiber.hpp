#pragma once

#include <boost/context/detail/fcontext.hpp>
#include <cstddef>

namespace gradrig::emulator {

/// A stack on which a GPU thread can wait. It may be destroyed while suspended, without unwinding,
/// which Boost's own fiber class does not allow.
class Fiber {
 public:
  static constexpr std::size_t kStackBytes = std::size_t{256} << 10U;

  /// `body` must never return.
  Fiber(void (*body)(Fiber& self), bool has_guard_page);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  /// Runs the fiber until it yields.
  void resume();
  void yield();
  /// Discards the fiber's progress. Its body starts again when it is next resumed.
  void restart();

  [[nodiscard]] std::byte* stack() const { return stack_; }

 private:
  static void enter(boost::context::detail::transfer_t from);

  void (*body_)(Fiber&);
  std::byte* stack_;  ///< Its lowest address.
  /// Where to continue: the fiber while it is suspended, and its resumer while it runs.
  boost::context::detail::fcontext_t other_side_;

  // The sanitizers must be told of every change of stack.
  [[maybe_unused]] const void* resumer_stack_ = nullptr;
  [[maybe_unused]] std::size_t resumer_stack_size_ = 0;
  [[maybe_unused]] void* thread_sanitizer_fiber_ = nullptr;
  [[maybe_unused]] void* thread_sanitizer_resumer_ = nullptr;
};

}  // namespace gradrig::emulator
