// What emulator/compiler/ turns inline PTX into.
#pragma once

#include <builtins/threads.h>

namespace gradrig::builtins {

/// Interprets the text, in which `%0` is the first of the registers.
GRADRIG_EMULATOR_API void run_ptx(const char* text, std::uint64_t* registers, int count);
/// The 32 bits by which PTX knows an address in shared memory.
GRADRIG_EMULATOR_API std::size_t shared_address(const volatile void* pointer);

template <typename T>
struct PtxOutput {
  T& variable;
  std::uint64_t bits;
  void take(std::uint64_t result) const { variable = from_bits<std::remove_cv_t<T>>(result); }
};

struct PtxInput {
  std::uint64_t bits;
  static void take(std::uint64_t /*result*/) {}
};

template <typename T>
PtxOutput<T> ptx_output(T& variable) {
  return {variable, 0};
}
template <typename T>
PtxOutput<T> ptx_update(T& variable) {
  return {variable, to_bits<std::remove_cv_t<T>>(variable)};
}
template <typename T>
PtxInput ptx_input(T value) {
  if constexpr (std::is_integral_v<T>) {
    return {static_cast<std::uint64_t>(value)};
  } else {
    return {to_bits(value)};
  }
}

template <typename... Operands>
void ptx(const char* text, const Operands&... operands) {
  // NOLINTNEXTLINE(*-avoid-c-arrays): the indices of std::array would be checked in every thread
  std::uint64_t registers[] = {operands.bits..., 0};
  run_ptx(text, registers, sizeof...(operands));
  [[maybe_unused]] const std::uint64_t* next = registers;
  (operands.take(*next++), ...);
}

}  // namespace gradrig::builtins

namespace gradrig::emulator {

inline std::size_t __cvta_generic_to_shared(const volatile void* pointer) {
  return builtins::shared_address(pointer);
}
inline std::size_t __cvta_generic_to_global(const volatile void* pointer) {
  return reinterpret_cast<std::size_t>(pointer);
}

}  // namespace gradrig::emulator
