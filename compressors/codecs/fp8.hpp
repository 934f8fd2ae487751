#pragma once

namespace gradrig {

struct Fp8Format {
  int fraction_bits;
  int least_exponent;  ///< The smallest exponent of a normal number.
  float largest;

  bool operator==(const Fp8Format&) const = default;
  /// The relative error of rounding to a normal number.
  [[nodiscard]] constexpr double roundoff() const { return 0.5 / (1 << fraction_bits); }
  /// The absolute error of rounding to a subnormal number.
  [[nodiscard]] constexpr double underflow() const { return roundoff() / (1 << -least_exponent); }
};

inline constexpr Fp8Format kE4m3{3, -6, 448};
inline constexpr Fp8Format kE5m2{2, -14, 57'344};

}  // namespace gradrig
