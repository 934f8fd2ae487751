#pragma once

#include <emulator_api.h>

#include <type_traits>

// CUDA's types are global, since programs declare them and give them operators there.

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
#define GRADRIG_VECTORS(name, T)                                                \
  struct name##1 { T x; };                                                      \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                            \
  struct name##3 { T x, y, z; };                                                \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  constexpr name##1 make_##name##1(T x) { return {x}; }                         \
  constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }                 \
  constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }         \
  constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

GRADRIG_VECTORS(char, signed char)
GRADRIG_VECTORS(uchar, unsigned char)
GRADRIG_VECTORS(short, short)
GRADRIG_VECTORS(ushort, unsigned short)
GRADRIG_VECTORS(int, int)
GRADRIG_VECTORS(uint, unsigned)
GRADRIG_VECTORS(long, long)
GRADRIG_VECTORS(ulong, unsigned long)
GRADRIG_VECTORS(longlong, long long)
GRADRIG_VECTORS(ulonglong, unsigned long long)
GRADRIG_VECTORS(float, float)
GRADRIG_VECTORS(double, double)
#undef GRADRIG_VECTORS
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

// NOLINTBEGIN(google-explicit-constructor): as in CUDA
struct dim3 {
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 other) : dim3(other.x, other.y, other.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
  unsigned x, y, z;
};
// NOLINTEND(google-explicit-constructor)

// Loads and stores with a hint for the caches.
#define GRADRIG_LOAD(name) \
  template <typename T>    \
  T name(const T* from) {  \
    return *from;          \
  }
#define GRADRIG_STORE(name)                         \
  template <typename T>                             \
  void name(T* to, std::type_identity_t<T> value) { \
    *to = value;                                    \
  }

GRADRIG_LOAD(__ldg)
GRADRIG_LOAD(__ldca)
GRADRIG_LOAD(__ldcg)
GRADRIG_LOAD(__ldcs)
GRADRIG_LOAD(__ldlu)
GRADRIG_LOAD(__ldcv)
GRADRIG_STORE(__stwb)
GRADRIG_STORE(__stcg)
GRADRIG_STORE(__stcs)
GRADRIG_STORE(__stwt)
#undef GRADRIG_LOAD
#undef GRADRIG_STORE
