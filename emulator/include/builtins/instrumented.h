// The compiler includes this before an instrumented file's first line.
#pragma once

#include <emulator_api.h>

#define GRADRIG_INSTRUMENTED

// The sanitizers' calls get other names, so that a real sanitizer can watch the same process.
asm(R"(
.irp name, init, func_entry, func_exit, vptr_update, vptr_read, read_range, write_range, atomic_thread_fence, atomic_signal_fence
.set __tsan_\name, gradrig_\name
.endr
.irp name, read, write, unaligned_read, unaligned_write, volatile_read, volatile_write
.irp bytes, 1, 2, 4, 8, 16
.set __tsan_\name\bytes, gradrig_\name\bytes
.endr
.endr
.irp bits, 8, 16, 32, 64
.irp name, load, store, exchange, fetch_add, fetch_sub, fetch_and, fetch_or, fetch_xor, compare_exchange_strong, compare_exchange_weak
.set __tsan_atomic\bits\()_\name, gradrig_atomic\bits\()_\name
.endr
.endr
.irp name, type_mismatch_v1, out_of_bounds, add_overflow, sub_overflow, mul_overflow, negate_overflow, divrem_overflow, shift_out_of_bounds, float_cast_overflow
.set __ubsan_handle_\name, gradrig_\name
.endr
)");

#if defined(__x86_64__) && !defined(__clang__)
// A cast of a float to an integer saturates on a GPU. See emulator/execution/casts.cpp.
asm(R"(
.irp name, cvttss2si, cvttsd2si, vcvttss2si, vcvttsd2si
.irp size, l, q
.macro \name\size operands:vararg
\name \operands
gradrig_saturate_last \operands
.endm
.endr
.endr
.macro gradrig_saturate_last first, rest:vararg
.ifb \rest
lea -136(%rsp), %rsp
movq $0, (%rsp)
mov \first, (%rsp)
call *gradrig_saturate@GOTPCREL(%rip)
mov (%rsp), \first
lea 136(%rsp), %rsp
.else
gradrig_saturate_last \rest
.endif
.endm
)");
#endif

#define __assert_fail gradrig_assert_fail

// The compiler does not instrument these, unless it has turned one into a single load and store.
extern "C" {
GRADRIG_EMULATOR_API void* gradrig_memmove(void* to, const void* from,
                                           __SIZE_TYPE__ bytes) noexcept;
GRADRIG_EMULATOR_API void* gradrig_memset(void* to, int value, __SIZE_TYPE__ bytes) noexcept;

#define GRADRIG_REPLACEMENT extern inline __attribute__((always_inline, gnu_inline))
GRADRIG_REPLACEMENT void* memcpy(void* to, const void* from, __SIZE_TYPE__ bytes) noexcept {
  return __builtin_constant_p(bytes) && bytes <= 8 && (bytes & (bytes - 1)) == 0
             ? __builtin_memcpy(to, from, bytes)
             : gradrig_memmove(to, from, bytes);
}
GRADRIG_REPLACEMENT void* memmove(void* to, const void* from, __SIZE_TYPE__ bytes) noexcept {
  return gradrig_memmove(to, from, bytes);
}
GRADRIG_REPLACEMENT void* memset(void* to, int value, __SIZE_TYPE__ bytes) noexcept {
  return gradrig_memset(to, value, bytes);
}

// The C library is not instrumented, so these store their results themselves.
#define GRADRIG_SPLIT(name, Real, Part)                            \
  Real gradrig_real_##name(Real, Part*) noexcept asm(#name);       \
  GRADRIG_REPLACEMENT Real name(Real value, Part* part) noexcept { \
    Part own;                                                      \
    const Real rest = gradrig_real_##name(value, &own);            \
    *part = own;                                                   \
    return rest;                                                   \
  }
#define GRADRIG_SINCOS(suffix, Real)                                                       \
  GRADRIG_REPLACEMENT void sincos##suffix(Real angle, Real* sine, Real* cosine) noexcept { \
    *sine = __builtin_sin##suffix(angle);                                                  \
    *cosine = __builtin_cos##suffix(angle);                                                \
  }
GRADRIG_SPLIT(frexp, double, int)
GRADRIG_SPLIT(frexpf, float, int)
GRADRIG_SPLIT(modf, double, double)
GRADRIG_SPLIT(modff, float, float)
GRADRIG_SINCOS(, double)
GRADRIG_SINCOS(f, float)
#undef GRADRIG_SPLIT
#undef GRADRIG_SINCOS
#undef GRADRIG_REPLACEMENT
}
#define __builtin_frexpf ::frexpf
#define __builtin_modff ::modff
#define __builtin_memcpy ::memcpy
#define __builtin_memmove ::memmove
#define __builtin_memset ::memset

#if defined(GRADRIG_WHOLE_PROGRAM) || defined(GRADRIG_EXTENSION)
#define __CUDACC__ 1
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0
#define __CUDACC_EXTENDED_LAMBDA__ 1
#define __CUDA_ARCH_LIST__ 900

namespace gradrig::builtins {
#ifdef GRADRIG_EXTENSION
GRADRIG_EMULATOR_API bool start_extension();
inline const bool kStarted = start_extension();
#else
GRADRIG_EMULATOR_API bool start_program();
inline const bool kStarted = start_program();
#endif
}  // namespace gradrig::builtins
#endif

#include <cuda_runtime.h>
