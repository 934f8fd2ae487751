// PTX's instructions on registers.
#include <cuda_runtime.h>

#include "emulator/ptx/step.hpp"

namespace gradrig::emulator::ptx {
namespace {

using builtins::Arithmetic;
using builtins::Rounding;
__extension__ using Wide = __int128;

builtins::Format format_of(Type type) {
  switch (type.kind) {
    case Type::Kind::bf:
      return {8, 7};
    case Type::Kind::e4m3:
      return {4, 3, false};
    case Type::Kind::e5m2:
      return {5, 2};
    default:
      return type.bits == 16 ? builtins::Format{5, 10} : builtins::kFloat32;
  }
}

Wide number(const Step& step, std::size_t place) {
  const std::uint64_t bits = step.integer(place);
  return step.instruction.types.back().is_signed() ? Wide{static_cast<std::int64_t>(bits)}
                                                   : Wide{bits};
}

Wide clamped(Wide value, Type type) {
  const Wide end = Wide{1} << (type.bits - (type.is_signed() ? 1 : 0));
  return std::clamp(value, type.is_signed() ? -end : 0, end - 1);
}

double finished(const Step& step, double value) {
  if (step.has("sat")) {
    return std::fmin(std::fmax(value, 0), 1);
  }
  return step.has("relu") && value < 0 ? 0 : value;
}

/// Applies `compute(a, b, c)` to each element.
void on_reals(const Step& step, const auto& compute) {
  const Type type = step.type();
  std::uint64_t result = 0;
  for (int shift = 0; shift < type.total_bits(); shift += type.bits) {
    const auto at = [&](std::size_t place) {
      return place < step.count() ? to_real(step.bits(place) >> shift, type) : 0;
    };
    result |= from_real(finished(step, compute(at(1), at(2), at(3))), type) << shift;
  }
  step.give(result);
}

double rounded_once(const Step& step, Arithmetic what, double a, double b, double c) {
  return step.type().bits == 32 ? builtins::compute(what, step.rounding(), static_cast<float>(a),
                                                    static_cast<float>(b), static_cast<float>(c))
                                : builtins::compute(what, step.rounding(), a, b, c);
}

template <int Sign>
void add(const Step& step) {
  if (step.type().is_float()) {
    return on_reals(step, [&](double a, double b, double) {
      return rounded_once(step, Arithmetic::fma, a, 1, Sign * b);
    });
  }
  const Wide sum = number(step, 1) + (Sign * number(step, 2));
  step.give(step.has("sat") ? clamped(sum, step.type()) : sum);
}

/// Multiplies, and adds the fourth operand if there is one.
void multiply(const Step& step) {
  const bool adds = step.count() > 3;
  if (step.type().is_float()) {
    return on_reals(step, [&](double a, double b, double c) {
      return rounded_once(step, Arithmetic::fma, a, b, adds ? c : std::copysign(0.0, a * b));
    });
  }
  const __uint128_t product = static_cast<__uint128_t>(number(step, 1)) * number(step, 2);
  const std::uint64_t result =
      (product >> (step.has("hi") ? step.type().bits : 0)) + (adds ? step.bits(3) : 0);
  step.has("wide") ? step.set(step.operand(0).front(), result) : step.give(result);
}

void divide(const Step& step) {
  if (step.type().is_float()) {
    return on_reals(step, [&](double a, double b, double) {
      return rounded_once(step, Arithmetic::divide, a, b, 0);
    });
  }
  const Wide a = number(step, 1);
  const Wide b = number(step, 2);
  if (b == 0) {
    return step.give(UINT64_MAX);
  }
  step.give(step.instruction.name == "rem" ? a % b : a / b);
}

template <bool Largest>
void extreme(const Step& step) {
  if (step.type().is_float()) {
    return on_reals(step, [&](double a, double b, double) {
      if (step.has("NaN") && std::isunordered(a, b)) {
        return a + b;
      }
      return Largest ? std::fmax(a, b) : std::fmin(a, b);
    });
  }
  step.give((number(step, 1) < number(step, 2)) == Largest ? step.bits(2) : step.bits(1));
}

template <auto Function>
void real_function(const Step& step) {
  on_reals(step, [](double a, double, double) { return Function(a); });
}

template <auto Function>
void any_function(const Step& step) {
  step.type().is_float() ? real_function<Function>(step) : step.give(Function(number(step, 1)));
}

void move(const Step& step) {
  const Operand& to = step.operand(0);
  const Operand& from = step.operand(1);
  const std::size_t bits = step.type().total_bits();
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < from.size(); ++i) {
    value |= low_bits(step.get(from[i]), bits / from.size()) << (i * bits / from.size());
  }
  for (std::size_t i = 0; i < to.size(); ++i) {
    step.set(to[i], low_bits(value >> (i * bits / to.size()), bits / to.size()));
  }
}

std::uint64_t converted(const Step& step, std::uint64_t bits, Type to, Type from) {
  from.is_pair = false;
  const std::uint64_t whole = extended(bits, from);
  if (!from.is_float() && !to.is_float()) {
    const Wide value = from.is_signed() ? Wide{static_cast<std::int64_t>(whole)} : Wide{whole};
    return step.has("sat") ? clamped(value, to) : value;
  }
  double value = from.is_signed() ? builtins::to_double(static_cast<std::int64_t>(whole))
                                  : builtins::to_double(whole);
  value = from.is_float() ? to_real(bits, from) : value;
  if (step.has("rni") || step.has("rzi") || step.has("rmi") || step.has("rpi")) {
    value = builtins::rounded(value, step.rounding());
  }
  if (to.is_float()) {
    return from_real(finished(step, value), to, step.rounding(), step.has("satfinite"));
  }
  if (std::isnan(value)) {
    return to.bits == 64 || from.bits == 64 ? 1ULL << (to.bits - 1) : 0;
  }
  return clamped(static_cast<Wide>(std::clamp(value, -0x1p65, 0x1p65)), to);
}

/// With two sources, the first goes to the upper half.
void convert(const Step& step) {
  if (step.instruction.types.size() < 2) {
    step.refuse();
  }
  const Type to = step.type();
  const Type from = step.instruction.types[1];
  const auto one = [&](std::uint64_t bits) {
    return low_bits(converted(step, bits, to, from), to.bits);
  };
  if (step.has("pack")) {
    const std::uint64_t rest = step.count() > 3 ? step.bits(3) << (2 * to.bits) : 0;
    return step.set(step.operand(0).front(),
                    low_bits(rest | (one(step.bits(1)) << to.bits) | one(step.bits(2)), 32));
  }
  if (!to.is_pair) {
    return step.give(one(step.bits(1)));
  }
  const std::uint64_t upper = from.is_pair ? step.bits(1) >> from.bits : step.bits(1);
  step.give((one(upper) << to.bits) | one(step.bits(from.is_pair ? 1 : 2)));
}

void extract_field(const Step& step) {
  const int width = step.type().bits;
  const int start = static_cast<int>(step.bits(2) & 0xFF);
  const int length = std::min(static_cast<int>(step.bits(3) & 0xFF), width);
  const auto field = static_cast<std::uint64_t>(number(step, 1) >> std::min(start, width));
  step.give(length == 0 ? 0 : extended(field, {step.type().kind, length}));
}

void insert_field(const Step& step) {
  const int start = static_cast<int>(step.bits(3) & 0xFF);
  if (start >= 64) {
    return step.give(step.bits(2));
  }
  const std::uint64_t mask = low_bits(UINT64_MAX, static_cast<int>(step.bits(4) & 0xFF)) << start;
  step.give((step.bits(2) & ~mask) | ((step.bits(1) << start) & mask));
}

void permute(const Step& step) {
  const std::uint64_t bytes = (step.bits(2) << 32U) | low_bits(step.bits(1), 32);
  std::uint64_t result = 0;
  for (unsigned i = 0; i < 4; ++i) {
    const std::uint64_t selector = step.bits(3) >> (4 * i);
    const std::uint64_t byte = low_bits(bytes >> (8 * (selector & 7U)), 8);
    result |= ((selector & 8U) == 0 ? byte : (byte >> 7U) * 0xFF) << (8 * i);
  }
  step.give(result);
}

void look_up_logic(const Step& step) {
  std::uint64_t result = 0;
  for (unsigned row = 0; row < 8; ++row) {
    const auto input = [&](std::size_t place, unsigned bit) {
      return (row & bit) != 0 ? step.bits(place) : ~step.bits(place);
    };
    result |= ((step.bits(4) >> row) & 1U) != 0 ? input(1, 4) & input(2, 2) & input(3, 1) : 0;
  }
  step.give(result);
}

/// Unlike in C++, the count may exceed the type's width.
template <bool Left>
void shift(const Step& step) {
  const std::uint64_t count = std::min<std::uint64_t>(low_bits(step.bits(2), 32), step.type().bits);
  step.give(Left ? static_cast<Wide>(__uint128_t{step.bits(1)} << count)
                 : number(step, 1) >> count);
}

void funnel_shift(const Step& step) {
  const std::uint64_t given = low_bits(step.bits(3), 32);
  const std::uint64_t count = step.has("clamp") ? std::min<std::uint64_t>(given, 32) : given % 32;
  const std::uint64_t both = (step.bits(2) << 32U) | low_bits(step.bits(1), 32);
  step.give(step.has("l") ? (both << count) >> 32U : both >> count);
}

void compare(const Step& step) {
  const Type type = step.type();
  if (type.is_pair || step.count() != 3 || step.instruction.modifiers.empty()) {
    step.refuse();
  }
  const std::partial_ordering order =
      type.is_float() ? to_real(step.bits(1), type) <=> to_real(step.bits(2), type)
                      : number(step, 1) <=> number(step, 2);
  // The tests that hold for each outcome.
  std::string_view holding = " equ neu ltu leu gtu geu nan ";
  if (order == std::partial_ordering::less) {
    holding = " ne lt le lo ls neu ltu leu num ";
  } else if (order == std::partial_ordering::greater) {
    holding = " ne gt ge hi hs neu gtu geu num ";
  } else if (order == std::partial_ordering::equivalent) {
    holding = " eq le ge ls hs equ leu geu num ";
  }
  const bool holds =
      holding.find(" " + step.instruction.modifiers.front() + " ") != std::string_view::npos;
  step.set(step.operand(0).back(), holds ? 0 : 1);
  step.set(step.operand(0).front(), holds ? 1 : 0);
}

void count_bits(const Step& step) {
  const std::uint64_t value = step.integer(1);
  step.give(step.instruction.name == "popc" ? std::popcount(value)
                                            : std::countl_zero(value) - (64 - step.type().bits));
}

}  // namespace

double to_real(std::uint64_t bits, Type type) {
  return type.bits == 64 ? std::bit_cast<double>(bits)
                         : builtins::decode(low_bits(bits, type.bits), format_of(type));
}

std::uint64_t from_real(double value, Type type, Rounding rounding, bool saturates) {
  return type.bits == 64 ? std::bit_cast<std::uint64_t>(value)
                         : builtins::encode(value, format_of(type), rounding, saturates);
}

Meanings arithmetic_meanings() {
  constexpr std::string_view kOfSums = " rn rz rm rp sat ";
  constexpr std::string_view kOfProducts = " rn rz rm rp sat relu lo hi wide ";
  return {{"mov", {move}},
          {"cvt", {convert, " rn rz rm rp rni rzi rmi rpi sat satfinite relu pack "}},
          {"add", {add<1>, kOfSums}},
          {"sub", {add<-1>, kOfSums}},
          {"mul", {multiply, kOfProducts}},
          {"mad", {multiply, kOfProducts}},
          {"fma", {multiply, kOfProducts}},
          {"div", {divide, kOfSums}},
          {"rem", {divide}},
          {"min", {extreme<false>, " NaN "}},
          {"max", {extreme<true>, " NaN "}},
          {"neg", {any_function<[](auto a) { return -a; }>}},
          {"abs", {any_function<[](auto a) { return (a <= 0 ? 0 - a : a); }>}},
          {"rcp", {real_function<[](double a) { return 1 / a; }>, " rn "}},
          {"sqrt", {real_function<[](double a) { return std::sqrt(a); }>, " rn "}},
          {"rsqrt", {real_function<[](double a) { return 1 / std::sqrt(a); }>}},
          {"ex2", {real_function<[](double a) { return std::exp2(a); }>}},
          {"lg2", {real_function<[](double a) { return std::log2(a); }>}},
          {"tanh", {real_function<[](double a) { return std::tanh(a); }>}},
          {"and", {[](const Step& step) { step.give(step.bits(1) & step.bits(2)); }}},
          {"or", {[](const Step& step) { step.give(step.bits(1) | step.bits(2)); }}},
          {"xor", {[](const Step& step) { step.give(step.bits(1) ^ step.bits(2)); }}},
          {"not", {[](const Step& step) { step.give(~step.bits(1)); }}},
          {"selp", {[](const Step& step) { step.give(step.bits(step.bits(3) != 0 ? 1 : 2)); }}},
          {"brev", {[](const Step& step) {
             step.give(__brevll(step.bits(1)) >> (64 - step.type().bits));
           }}},
          {"popc", {count_bits}},
          {"clz", {count_bits}},
          {"shl", {shift<true>}},
          {"shr", {shift<false>}},
          {"shf", {funnel_shift, " l r wrap clamp "}},
          {"bfe", {extract_field}},
          {"bfi", {insert_field}},
          {"prmt", {permute}},
          {"lop3", {look_up_logic}},
          {"setp", {compare, " eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan "}}};
}

}  // namespace gradrig::emulator::ptx
