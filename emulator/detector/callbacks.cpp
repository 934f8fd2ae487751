// The callbacks of the compiler's instrumentation, as renamed by builtins/instrumented.h.
#include <cstdarg>

#include "emulator/detector/accesses.hpp"
#include "emulator/detector/bounds.hpp"
#include "emulator/detector/findings.hpp"
#include "emulator/detector/quick_path.hpp"
#include "emulator/execution/block.hpp"
#include "emulator/execution/casts.hpp"
#include "emulator/execution/flags.hpp"
#include "emulator/host_flags.hpp"
#include "emulator/machine.hpp"
#include "emulator/memory.hpp"

namespace gradrig::emulator {
namespace {

// The fields of UBSan's data that the emulator uses.
struct SourceLocation {
  const char* file;
  std::uint32_t line;
  std::uint32_t column;
};

struct TypeDescriptor {
  std::uint16_t kind;
  std::uint16_t info;
  char name;  ///< The first character of the quoted name.

  [[nodiscard]] bool is_integer() const { return kind == 0; }
  [[nodiscard]] bool is_signed() const { return info % 2 == 1; }
  [[nodiscard]] int bits() const { return is_integer() ? 1 << (info / 2) : info; }
};

struct TypeCheck {
  SourceLocation location;
  const TypeDescriptor* type;
  unsigned char log_alignment;  ///< Only for a type mismatch.
};

struct TwoTypes {
  SourceLocation location;
  const TypeDescriptor* first;
  const TypeDescriptor* second;
};

void report_overflow(const TypeCheck* check, const void* pc) {
  if (running.thread != nullptr && is_first("overflow", pc)) {
    report({"overflow",
            fmt::format("signed overflow of {}", &check->type->name),
            {place_now("computed", pc)},
            "an index needs a wider type, and a hash an unsigned one"});
  }
}

void on_range(const void* pc, const void* address, std::size_t bytes, Kind kind) {
  if (bytes > 0) {
    on_access(pc, address, bytes, kind);
  }
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses, readability-non-const-parameter, *-exception-escape)
#define GRADRIG_CALLBACK extern "C" GRADRIG_EMULATOR_API
#define GRADRIG_PC __builtin_return_address(0)

GRADRIG_CALLBACK void gradrig_init() {}
GRADRIG_CALLBACK void gradrig_func_entry(void*) {}
GRADRIG_CALLBACK void gradrig_func_exit() {}
GRADRIG_CALLBACK void gradrig_vptr_update(void**, void*) {}
GRADRIG_CALLBACK void gradrig_vptr_read(void**) {}

#define GRADRIG_ACCESS(name, kind, bytes)                                               \
  GRADRIG_CALLBACK __attribute__((flatten)) void gradrig_##name##bytes(void* address) { \
    on_plain_access<Kind::kind, bytes>(GRADRIG_PC, address);                            \
  }
#define GRADRIG_VOLATILE(kind, bytes)                          \
  GRADRIG_CALLBACK void gradrig_##kind##bytes(void* address) { \
    on_volatile(GRADRIG_PC, address, bytes, Kind::kind);       \
  }
#define GRADRIG_ACCESSES(bytes)                 \
  GRADRIG_ACCESS(read, read, bytes)             \
  GRADRIG_ACCESS(write, write, bytes)           \
  GRADRIG_ACCESS(unaligned_read, read, bytes)   \
  GRADRIG_ACCESS(unaligned_write, write, bytes) \
  GRADRIG_VOLATILE(volatile_read, bytes)        \
  GRADRIG_VOLATILE(volatile_write, bytes)
GRADRIG_ACCESSES(1)
GRADRIG_ACCESSES(2)
GRADRIG_ACCESSES(4)
GRADRIG_ACCESSES(8)
GRADRIG_ACCESSES(16)

GRADRIG_CALLBACK void gradrig_read_range(void* address, std::size_t bytes) {
  // Most ranges are single words that may be unaligned.
  bytes == 4 ? on_plain_access<Kind::read, 4>(GRADRIG_PC, address)
             : on_range(GRADRIG_PC, address, bytes, Kind::read);
}
GRADRIG_CALLBACK void gradrig_write_range(void* address, std::size_t bytes) {
  on_range(GRADRIG_PC, address, bytes, Kind::write);
}

GRADRIG_CALLBACK void* gradrig_memmove(void* to, const void* from, std::size_t bytes) noexcept {
  on_range(GRADRIG_PC, from, bytes, Kind::read);
  on_range(GRADRIG_PC, to, bytes, Kind::write);
  return std::memmove(to, from, bytes);
}

GRADRIG_CALLBACK void* gradrig_memset(void* to, int value, std::size_t bytes) noexcept {
  on_range(GRADRIG_PC, to, bytes, Kind::write);
  return std::memset(to, value, bytes);
}

// The host's own atomics, as in a shared_ptr.
GRADRIG_CALLBACK void gradrig_atomic_thread_fence(int) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
GRADRIG_CALLBACK void gradrig_atomic_signal_fence(int) {}
#define GRADRIG_UPDATE(bits, name, builtin)                                                       \
  GRADRIG_CALLBACK std::uint##bits##_t gradrig_atomic##bits##_##name(std::uint##bits##_t* at,     \
                                                                     std::uint##bits##_t value) { \
    return __atomic_##builtin(at, value, __ATOMIC_SEQ_CST);                                       \
  }
#define GRADRIG_SWAP(bits, name)                                                           \
  GRADRIG_CALLBACK int gradrig_atomic##bits##_##name(                                      \
      std::uint##bits##_t* at, std::uint##bits##_t* expected, std::uint##bits##_t value) { \
    note_swap_on_host(at, sizeof(value));                                                  \
    return __atomic_compare_exchange_n(at, expected, value, false, __ATOMIC_SEQ_CST,       \
                                       __ATOMIC_SEQ_CST)                                   \
               ? 1                                                                         \
               : 0;                                                                        \
  }
#define GRADRIG_ATOMICS(bits)                                                                 \
  GRADRIG_CALLBACK std::uint##bits##_t gradrig_atomic##bits##_load(std::uint##bits##_t* at) { \
    observe_host_functions();                                                                 \
    return __atomic_load_n(at, __ATOMIC_SEQ_CST);                                             \
  }                                                                                           \
  GRADRIG_UPDATE(bits, store, exchange_n)                                                     \
  GRADRIG_UPDATE(bits, exchange, exchange_n)                                                  \
  GRADRIG_UPDATE(bits, fetch_add, fetch_add)                                                  \
  GRADRIG_UPDATE(bits, fetch_sub, fetch_sub)                                                  \
  GRADRIG_UPDATE(bits, fetch_and, fetch_and)                                                  \
  GRADRIG_UPDATE(bits, fetch_or, fetch_or)                                                    \
  GRADRIG_UPDATE(bits, fetch_xor, fetch_xor)                                                  \
  GRADRIG_SWAP(bits, compare_exchange_strong)                                                 \
  GRADRIG_SWAP(bits, compare_exchange_weak)
GRADRIG_ATOMICS(8)
GRADRIG_ATOMICS(16)
GRADRIG_ATOMICS(32)
GRADRIG_ATOMICS(64)

GRADRIG_CALLBACK void gradrig_type_mismatch_v1(const TypeCheck* check, const void* address) {
  // Local variables live in registers on a GPU.
  if (running.thread != nullptr && region_near(address) != nullptr &&
      is_first("misaligned", GRADRIG_PC)) {
    report(misaligned(GRADRIG_PC, address, std::size_t{1} << check->log_alignment));
  }
}

GRADRIG_CALLBACK void gradrig_out_of_bounds(const TypeCheck* check, std::intptr_t index) {
  // The array may be local, and an overrun would corrupt the thread's stack.
  if (running.thread != nullptr) {
    report_fatal({"out-of-bounds",
                  fmt::format("a kernel went outside an array of type {}", &check->type->name),
                  {place_now("indexed", GRADRIG_PC)},
                  fmt::format("the index is {}", static_cast<int>(index))});
    abort_kernel();
  }
}

GRADRIG_CALLBACK void gradrig_add_overflow(const TypeCheck* check) {
  report_overflow(check, GRADRIG_PC);
}
GRADRIG_CALLBACK void gradrig_sub_overflow(const TypeCheck* check) {
  report_overflow(check, GRADRIG_PC);
}
GRADRIG_CALLBACK void gradrig_mul_overflow(const TypeCheck* check) {
  report_overflow(check, GRADRIG_PC);
}
GRADRIG_CALLBACK void gradrig_negate_overflow(const TypeCheck* check) {
  report_overflow(check, GRADRIG_PC);
}

GRADRIG_CALLBACK void gradrig_shift_out_of_bounds(const TwoTypes* types, std::uintptr_t /*value*/,
                                                  std::uintptr_t count) {
  if (running.thread != nullptr && is_first("shift", GRADRIG_PC)) {
    report({"shift",
            fmt::format("a value of {} bits is shifted by {}", types->first->bits(),
                        static_cast<int>(count)),
            {place_now("computed", GRADRIG_PC)},
            "the result is undefined, and x86 and GPUs give different ones"});
  }
}

GRADRIG_CALLBACK void gradrig_float_cast_overflow(const TwoTypes* types, std::uintptr_t value) {
  const TypeDescriptor& to = *types->second;
  if (running.thread == nullptr || !to.is_integer() || to.bits() > 64) {
    return;
  }
  if (types->first->bits() == 32) {
    saturate_next_cast(builtins::from_bits<float>(value), to.bits(), to.is_signed());
  } else if (types->first->bits() == 64) {
    saturate_next_cast(builtins::from_bits<double>(value), to.bits(), to.is_signed());
  }
}

GRADRIG_CALLBACK void gradrig_assert_fail(const char* condition, const char* file, unsigned line,
                                          const char* function) {
  if (running.thread == nullptr) {
    fmt::print(stderr, "{}:{}: {}: Assertion `{}' failed.\n", file, line, function, condition);
    std::abort();
  }
  report_fatal({"trap",
                fmt::format("a kernel's assertion fails: {}", condition),
                {place_now("asserted", GRADRIG_PC)}});
  abort_kernel();
}

GRADRIG_CALLBACK void gradrig_divrem_overflow() {
  if (running.thread != nullptr) {
    running.is_trial_void = true;  // A GPU continues with some value, which it may never store.
    report_fatal({"overflow",
                  "an integer division by zero, or of the least value by -1",
                  {place_now("computed", GRADRIG_PC)}});
    abort_kernel();
  }
}
// NOLINTEND(bugprone-macro-parentheses, readability-non-const-parameter, *-exception-escape)

}  // namespace gradrig::emulator

namespace gradrig::builtins {

void unsupported(const char* what) { emulator::end_unsupported(what, GRADRIG_PC); }

bool runs_kernel() { return emulator::running.thread != nullptr; }

void note_progress() { ++emulator::running.finished_threads; }

int print(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int count = emulator::running.is_trial ? 0 : std::vprintf(format, arguments);
  va_end(arguments);
  return count;
}

}  // namespace gradrig::builtins
