#pragma once

#include <memory>

namespace gradrig::emulator {

/// Whether this process is a user's CUDA program, and not gradrig.
bool is_whole_program();

/// This host thread's own T. A whole program never destroys it, since its static objects may free
/// device memory, and its last kernels run at exit.
template <typename T>
T& per_thread() {
  thread_local constinit T* object = nullptr;
  if (object == nullptr && is_whole_program()) {
    object = new T;
  } else if (object == nullptr) {
    thread_local const auto owner = std::make_unique<T>();
    object = owner.get();
  }
  return *object;
}

}  // namespace gradrig::emulator
