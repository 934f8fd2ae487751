// A cast of a float to an integer saturates on a GPU and on Arm, but not on x86.
//
// The compiler's instrumentation reports each cast that is out of range, just before it happens.
// builtins/instrumented.h makes the assembler follow each conversion with a call that can replace
// its result.
#include "emulator/execution/casts.hpp"

#include <builtins/rounding.h>

namespace gradrig::emulator {

#ifdef __x86_64__
struct PendingCast {
  std::uint64_t is_pending;
  std::uint64_t of_x86;  ///< x86's result. It identifies the cast, which the compiler may drop.
  std::uint64_t of_gpu;
};

__attribute__((used)) thread_local constinit PendingCast pending_cast asm("gradrig_pending_cast"){};

// This must preserve all registers and flags. The result lies above the return address.
asm(R"(
.pushsection .text
.globl gradrig_saturate
.type gradrig_saturate, @function
gradrig_saturate:
  push %rcx
  mov gradrig_pending_cast@gottpoff(%rip), %rcx
  mov %fs:(%rcx), %rcx
  jrcxz 2f
  pushfq
  push %rax
  mov gradrig_pending_cast@gottpoff(%rip), %rcx
  movq $0, %fs:(%rcx)
  mov 32(%rsp), %rax
  cmp %fs:8(%rcx), %rax
  jne 1f
  mov %fs:16(%rcx), %rax
  mov %rax, 32(%rsp)
1:
  pop %rax
  popfq
2:
  pop %rcx
  ret
.popsection
)");

namespace {

template <typename Real>
void saturate_cast_of(Real value, int bits, bool is_signed) {
  using builtins::to_integer;
  constexpr auto kToZero = builtins::Rounding::rz;
  constexpr std::uint64_t kTopBit = 1ULL << 63U;
  const bool fits_int = value > -0x1p31 - 1 && value < 0x1p31;
  const bool fits_long = value >= -0x1p63 && value < 0x1p63;
  const std::uint64_t as_int =
      fits_int ? static_cast<std::uint32_t>(static_cast<int>(value)) : 1U << 31U;
  const std::uint64_t as_long = fits_long ? static_cast<std::int64_t>(value) : kTopBit;
  // nvcc saturates a narrower type at 32 bits, and drops the upper ones.
  if (bits <= 32) {
    pending_cast = {
        1, bits == 32 && !is_signed ? as_long : as_int,
        is_signed ? to_integer<int>(value, kToZero) : to_integer<unsigned>(value, kToZero)};
  } else if (is_signed) {
    pending_cast = {1, as_long, static_cast<std::uint64_t>(to_integer<long long>(value, kToZero))};
  } else {
    // For values from 2^63 on, x86 code subtracts 2^63, converts, and flips the top bit.
    pending_cast = {1, as_long,
                    to_integer<std::uint64_t>(value, kToZero) ^ (value >= 0x1p63 ? kTopBit : 0)};
  }
}

}  // namespace

void saturate_next_cast(float value, int bits, bool is_signed) {
  saturate_cast_of(value, bits, is_signed);
}
void saturate_next_cast(double value, int bits, bool is_signed) {
  saturate_cast_of(value, bits, is_signed);
}
#else
void saturate_next_cast(float /*value*/, int /*bits*/, bool /*is_signed*/) {}
void saturate_next_cast(double /*value*/, int /*bits*/, bool /*is_signed*/) {}
#endif

}  // namespace gradrig::emulator
