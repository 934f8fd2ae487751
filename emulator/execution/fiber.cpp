#include "emulator/execution/fiber.hpp"

#include <sys/mman.h>

#include <new>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define WITH_ASAN(statement) statement
#else
#define WITH_ASAN(statement)
#endif

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define WITH_TSAN(statement) statement
#else
#define WITH_TSAN(statement)
#endif

namespace gradrig::emulator {
namespace {

using boost::context::detail::jump_fcontext;

std::byte* new_stack(bool has_guard_page) {
  void* stack = mmap(nullptr, Fiber::kStackBytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) {
    throw std::bad_alloc();
  }
  if (has_guard_page) {
    mprotect(stack, 1, PROT_NONE);
  }
  return static_cast<std::byte*>(stack);
}

}  // namespace

Fiber::Fiber(void (*body)(Fiber&), bool has_guard_page)
    : body_(body),
      stack_(new_stack(has_guard_page)),
      other_side_(boost::context::detail::make_fcontext(stack_ + kStackBytes, kStackBytes, enter)) {
  WITH_TSAN(thread_sanitizer_fiber_ = __tsan_create_fiber(0));
}

Fiber::~Fiber() {
  WITH_TSAN(__tsan_destroy_fiber(thread_sanitizer_fiber_));
  WITH_ASAN(__asan_unpoison_memory_region(stack_, kStackBytes));
  munmap(stack_, kStackBytes);
}

void Fiber::restart() {
  WITH_TSAN(__tsan_destroy_fiber(thread_sanitizer_fiber_));
  WITH_TSAN(thread_sanitizer_fiber_ = __tsan_create_fiber(0));
  WITH_ASAN(__asan_unpoison_memory_region(stack_, kStackBytes));
  other_side_ = boost::context::detail::make_fcontext(stack_ + kStackBytes, kStackBytes, enter);
}

void Fiber::enter(boost::context::detail::transfer_t from) {
  Fiber& self = *static_cast<Fiber*>(from.data);
  WITH_ASAN(
      __sanitizer_finish_switch_fiber(nullptr, &self.resumer_stack_, &self.resumer_stack_size_));
  self.other_side_ = from.fctx;
  self.body_(self);
}

void Fiber::resume() {
  WITH_ASAN(void* saved = nullptr);
  WITH_ASAN(__sanitizer_start_switch_fiber(&saved, stack_, kStackBytes));
  WITH_TSAN(thread_sanitizer_resumer_ = __tsan_get_current_fiber());
  WITH_TSAN(__tsan_switch_to_fiber(thread_sanitizer_fiber_, 0));
  other_side_ = jump_fcontext(other_side_, this).fctx;
  WITH_ASAN(__sanitizer_finish_switch_fiber(saved, nullptr, nullptr));
}

void Fiber::yield() {
  WITH_ASAN(void* saved = nullptr);
  WITH_ASAN(__sanitizer_start_switch_fiber(&saved, resumer_stack_, resumer_stack_size_));
  WITH_TSAN(__tsan_switch_to_fiber(thread_sanitizer_resumer_, 0));
  other_side_ = jump_fcontext(other_side_, this).fctx;
  WITH_ASAN(__sanitizer_finish_switch_fiber(saved, &resumer_stack_, &resumer_stack_size_));
}

}  // namespace gradrig::emulator
