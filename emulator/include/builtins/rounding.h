// Conversions as a GPU makes them: in a named direction, and to an integer with saturation.
#pragma once

#include <emulator_api.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace gradrig::builtins {

/// Named after CUDA's suffixes: to nearest even, towards zero, up and down.
enum class Rounding : std::uint8_t { rn, rz, ru, rd };

/// A floating-point format of at most 32 bits, laid out as in IEEE 754.
struct Format {
  std::uint8_t exponent_bits;
  std::uint8_t fraction_bits;
  /// Without infinities, only the code of all ones is NaN.
  bool has_infinity = true;
};

inline constexpr Format kFloat32{8, 23};

/// Every NaN gets the same bits. With `saturates`, an overflow gives the largest finite value.
GRADRIG_EMULATOR_API __attribute__((const)) std::uint32_t encode(double value, Format format,
                                                                 Rounding rounding,
                                                                 bool saturates = false);
GRADRIG_EMULATOR_API __attribute__((const)) float decode(std::uint32_t bits, Format format);

enum class Arithmetic : std::uint8_t { fma, divide, sqrt };

/// `a * b + c`, `a / b` or the root of `a`, rounded once.
GRADRIG_EMULATOR_API float compute(Arithmetic what, Rounding rounding, float a, float b, float c);
GRADRIG_EMULATOR_API double compute(Arithmetic what, Rounding rounding, double a, double b,
                                    double c);

template <typename Real>
Real rounded(Real value, Rounding rounding) {
  switch (rounding) {
    case Rounding::rn:
      return std::nearbyint(value);
    case Rounding::rz:
      return std::trunc(value);
    case Rounding::ru:
      return std::ceil(value);
    default:
      return std::floor(value);
  }
}

template <typename Integer, typename Real>
Integer to_integer(Real value, Rounding rounding) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value)) {
    return sizeof(Integer) == 8 || sizeof(Real) == 8 ? Integer{1} << ((8 * sizeof(Integer)) - 1)
                                                     : 0;
  }
  value = rounded(value, rounding);
  if (value >= static_cast<Real>(Limits::max())) {
    return Limits::max();
  }
  return value <= static_cast<Real>(Limits::min()) ? Limits::min() : static_cast<Integer>(value);
}

// The C library's versions do not saturate.
inline long saturating_lrint(double value) { return to_integer<long>(value, Rounding::rn); }
inline long saturating_lround(double value) { return saturating_lrint(std::round(value)); }

/// Rounds to odd, so that rounding again to a narrower format equals a single rounding.
template <typename Number>
double to_double(Number value) {
  if constexpr (std::is_integral_v<Number> && sizeof(Number) == 8) {
    if (value / (Number{1} << 53) != 0 && (value & 0x7FF) != 0) {
      value = (value & ~Number{0x7FF}) | 0x800;
    }
  }
  return static_cast<double>(value);
}

}  // namespace gradrig::builtins

#define GRADRIG_EACH_ROUNDING(MACRO, ...) \
  MACRO(rn, __VA_ARGS__) MACRO(rz, __VA_ARGS__) MACRO(ru, __VA_ARGS__) MACRO(rd, __VA_ARGS__)

#define GRADRIG_TO_INTEGER(rounding, name, From, Wide, To)                                   \
  inline To name##_##rounding(From value) {                                                  \
    return builtins::to_integer<To>(static_cast<Wide>(value), builtins::Rounding::rounding); \
  }
