// c10::complex converts to and from Thrust's, and calls its functions.
#pragma once

#include <complex>

// NOLINTBEGIN(readability-identifier-naming, google-explicit-constructor, misc-unused-using-decls)
namespace thrust {

template <typename T>
struct complex : std::complex<T> {
  using std::complex<T>::complex;
  constexpr complex(const std::complex<T>& other) : std::complex<T>(other) {}
};

using std::abs, std::arg, std::polar, std::exp, std::log, std::log10, std::pow, std::sqrt;
using std::sin, std::cos, std::tan, std::asin, std::acos, std::atan;
using std::sinh, std::cosh, std::tanh, std::asinh, std::acosh, std::atanh;

}  // namespace thrust
// NOLINTEND(readability-identifier-naming, google-explicit-constructor, misc-unused-using-decls)
