#include <builtins/rounding.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cfenv>

namespace gradrig::builtins {
namespace {

int bias_of(Format format) { return (1 << (format.exponent_bits - 1)) - 1; }

/// The code of all ones without the sign, which is a NaN in every format.
std::uint32_t nan_of(Format format) {
  return (1U << (format.exponent_bits + format.fraction_bits)) - 1;
}

/// The first code that is not finite.
std::uint32_t end_of(Format format) {
  return format.has_infinity ? nan_of(format) >> format.fraction_bits << format.fraction_bits
                             : nan_of(format);
}

double power_of_two(int exponent) {
  return std::bit_cast<double>(std::uint64_t(exponent + 1023) << 52U);
}

template <typename Real>
Real compute_as(Arithmetic what, Rounding rounding, Real a, Real b, Real c) {
  constexpr std::array kModes{FE_TONEAREST, FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD};
  // Volatile, so that the compiler leaves the arithmetic between the two changes of mode.
  const volatile Real first = a;
  std::fesetround(kModes[static_cast<int>(rounding)]);
  volatile Real result = 0;
  if (what == Arithmetic::fma) {
    result = std::fma(first, b, c);
  } else {
    result = what == Arithmetic::divide ? first / b : std::sqrt(first);
  }
  std::fesetround(FE_TONEAREST);
  return result;
}

}  // namespace

float compute(Arithmetic what, Rounding rounding, float a, float b, float c) {
  return compute_as(what, rounding, a, b, c);
}

double compute(Arithmetic what, Rounding rounding, double a, double b, double c) {
  return compute_as(what, rounding, a, b, c);
}

std::uint32_t encode(double value, Format format, Rounding rounding, bool saturates) {
  if (std::isnan(value)) {
    return nan_of(format);
  }
  const int bias = bias_of(format);
  const int own_exponent =
      static_cast<int>((std::bit_cast<std::uint64_t>(value) >> 52U) & 0x7FFU) - 1023;
  const int exponent = std::clamp(own_exponent, 1 - bias, bias + 2);
  // In units of the last place, the codes continue evenly from one exponent to the next.
  const double units =
      std::abs(rounded(value * power_of_two(format.fraction_bits - exponent), rounding));
  const double code = units + ((exponent + bias - 1) * power_of_two(format.fraction_bits));

  const bool negative = std::signbit(value);
  const bool inwards =
      rounding == Rounding::rz || rounding == (negative ? Rounding::ru : Rounding::rd);
  const std::uint32_t most =
      end_of(format) - (saturates || (inwards && !std::isinf(value)) ? 1 : 0);
  return (negative ? nan_of(format) + 1 : 0) |
         static_cast<std::uint32_t>(std::min<double>(code, most));
}

float decode(std::uint32_t bits, Format format) {
  const std::uint32_t code = bits & nan_of(format);
  const float sign = code == bits ? 1 : -1;
  if (code >= end_of(format)) {
    return format.has_infinity && code == end_of(format) ? sign * HUGE_VALF
                                                         : std::bit_cast<float>(nan_of(kFloat32));
  }
  const std::uint32_t exponent = std::max(code >> format.fraction_bits, 1U);
  const std::uint32_t units = code - ((exponent - 1) << format.fraction_bits);
  return sign * static_cast<float>(units * power_of_two(static_cast<int>(exponent) -
                                                        bias_of(format) - format.fraction_bits));
}

}  // namespace gradrig::builtins
