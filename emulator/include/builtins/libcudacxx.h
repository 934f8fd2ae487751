// libcu++: its atomics and operators. The rest of `cuda::std` is the host's own library.
#pragma once

#include <cuda_runtime.h>

#include <array>
#include <atomic>
#include <functional>
#include <limits>
#include <tuple>

// NOLINTBEGIN(readability-identifier-naming, performance-enum-size, google-explicit-constructor,
// google-build-using-namespace): as in libcu++
namespace cuda {

namespace std {
using namespace ::std;
}

template <typename = void>
struct maximum {
  auto operator()(const auto& a, const auto& b) const { return a < b ? b : a; }
};
template <typename = void>
struct minimum {
  auto operator()(const auto& a, const auto& b) const { return b < a ? b : a; }
};

constexpr auto ceil_div(auto a, auto b) { return (a + b - 1) / b; }

using ::std::memory_order;
using ::std::memory_order_acq_rel;
using ::std::memory_order_acquire;
using ::std::memory_order_relaxed;
using ::std::memory_order_release;
using ::std::memory_order_seq_cst;

enum thread_scope { thread_scope_system, thread_scope_device, thread_scope_block };

}  // namespace cuda

namespace gradrig::builtins {

constexpr Scope scope_of(cuda::thread_scope scope) {
  return static_cast<Scope>(cuda::thread_scope_block - scope);
}

/// The operations of an atomic whose value `Place::get()` finds.
template <typename T, cuda::thread_scope Reach, typename Place>
class AtomicOperations {
 public:
  using Order = std::memory_order;

  explicit constexpr AtomicOperations(Place place) : place_(place) {}

  T load(Order /*order*/ = Order::seq_cst) const {
    return from_bits<T>(builtins::load(place_.get(), sizeof(T)));
  }
  operator T() const { return load(); }
  void store(T value, Order order = Order::seq_cst) const { exchange(value, order); }

  T exchange(T value, Order order = Order::seq_cst) const {
    return update<[](T, T b) { return b; }>(value, order, Atomic::exchange);
  }
#define GRADRIG_FETCH(name, expression)                                                    \
  T fetch_##name(T value, Order order = Order::seq_cst) const {                            \
    return update<[](T a, T b) -> T { return expression; }>(value, order, Atomic::update); \
  }
  GRADRIG_FETCH(add, wrapping_sum(a, b))
  GRADRIG_FETCH(sub, wrapping_sum<T>(a, -b))
  GRADRIG_FETCH(and, (a & b))
  GRADRIG_FETCH(or, a | b)
  GRADRIG_FETCH(xor, a ^ b)
  GRADRIG_FETCH(min, b < a ? b : a)
  GRADRIG_FETCH(max, a < b ? b : a)
#undef GRADRIG_FETCH
  T operator++(int) const { return fetch_add(1); }
  T operator++() const { return fetch_add(1) + 1; }
  T operator+=(T value) const { return fetch_add(value) + value; }

  bool compare_exchange_strong(T& expected, T value, Order order = Order::seq_cst,
                               Order /*on_failure*/ = Order::seq_cst) const {
    fence_if(order >= Order::release);
    const std::uint64_t wanted = to_bits(expected);
    const std::uint64_t old = atomic(
        place_.get(), sizeof(T), scope_of(Reach), Atomic::compare_and_swap,
        [](std::uint64_t a, std::uint64_t b, std::uint64_t c) { return a == c ? b : a; },
        to_bits(value), wanted);
    fence_if(order != Order::relaxed && order != Order::release);
    expected = from_bits<T>(old);
    return old == wanted;
  }
  bool compare_exchange_weak(T& expected, T value, auto... orders) const {
    return compare_exchange_strong(expected, value, orders...);
  }

  void wait(T old, Order /*order*/ = Order::seq_cst) const {
    while (load() == old) {
    }
  }
  static void notify_one() {}
  static void notify_all() {}

 private:
  static void fence_if(bool orders) { orders ? fence(scope_of(Reach)) : void(); }

  template <auto Function>
  T update(T value, Order order, Atomic kind) const {
    fence_if(order >= Order::release);
    const auto combine = [](std::uint64_t a, std::uint64_t b, std::uint64_t) {
      return to_bits<T>(Function(from_bits<T>(a), from_bits<T>(b)));
    };
    return from_bits<T>(
        atomic(place_.get(), sizeof(T), scope_of(Reach), kind, combine, to_bits(value), 0));
  }

  Place place_;
};

template <typename T>
struct Referred {
  T* address;
  [[nodiscard]] T* get() const { return address; }
};

template <typename T>
struct Owned {
  mutable T value;
  [[nodiscard]] T* get() const { return &value; }
};

}  // namespace gradrig::builtins

namespace cuda {

template <typename T, thread_scope Reach = thread_scope_system>
struct atomic_ref : gradrig::builtins::AtomicOperations<T, Reach, gradrig::builtins::Referred<T>> {
  explicit atomic_ref(T& value) : atomic_ref::AtomicOperations({&value}) {}
};

template <typename T, thread_scope Reach = thread_scope_system>
struct atomic : gradrig::builtins::AtomicOperations<T, Reach, gradrig::builtins::Owned<T>> {
  constexpr atomic(T value = {}) : atomic::AtomicOperations({value}) {}
};

inline void atomic_thread_fence(memory_order order, thread_scope scope = thread_scope_system) {
  if (order != memory_order_relaxed) {
    gradrig::builtins::fence(gradrig::builtins::scope_of(scope));
  }
}

// These hide the host's, which know nothing of kernels.
namespace std {
template <typename T>
using atomic = cuda::atomic<T>;
template <typename T>
using atomic_ref = cuda::atomic_ref<T>;
}  // namespace std

}  // namespace cuda
// NOLINTEND(readability-identifier-naming, performance-enum-size, google-explicit-constructor,
// google-build-using-namespace)
