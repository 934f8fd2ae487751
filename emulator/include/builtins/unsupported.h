#pragma once

#include <builtins/vectors.h>

#include <cstddef>
#include <cstdint>

namespace gradrig::builtins {

/// Reports an unsupported feature with the caller's line, and ends the kernel or the program.
[[noreturn]] GRADRIG_EMULATOR_API void unsupported(const char* what);

}  // namespace gradrig::builtins

/// A function that takes any arguments, and is reported when the program reaches it.
#define GRADRIG_UNSUPPORTED(Result, name)                             \
  template <typename..., typename... Arguments>                       \
  __attribute__((always_inline)) inline Result name(Arguments&&...) { \
    ::gradrig::builtins::unsupported(#name);                          \
  }
