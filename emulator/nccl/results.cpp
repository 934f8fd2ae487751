// What each of NCCL's calls reads, computes and writes.
#include <algorithm>
#include <cmath>

#include "emulator/detector/accesses.hpp"
#include "emulator/nccl/request.hpp"

namespace gradrig::emulator {
namespace {

template <typename Visit>
void with_type(ncclDataType_t type, const Visit& visit) {
  using Types =
      std::tuple<std::int8_t, std::uint8_t, std::int32_t, std::uint32_t, std::int64_t,
                 std::uint64_t, __half, float, double, __nv_bfloat16, __nv_fp8_e4m3, __nv_fp8_e5m2>;
  require(type >= 0 && type < ncclNumTypes, "NCCL has no type {}", static_cast<int>(type));
  int index = 0;
  std::apply([&](auto... each) { ((index++ == type ? visit(each) : void()), ...); }, Types());
}

template <typename T>
std::span<T> elements_of(Bytes& bytes) {
  return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
}

/// Integers wrap, and floats are rounded after every operation.
template <typename T>
T combine(ncclRedOp_t op, T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (op == ncclMax || op == ncclMin) {
      return op == ncclMax ? std::max(a, b) : std::min(a, b);
    }
    return static_cast<T>(op == ncclProd ? 1ULL * a * b : 0ULL + a + b);
  } else {
    const auto x = static_cast<double>(a);
    const auto y = static_cast<double>(b);
    if (op == ncclMax || op == ncclMin) {
      return T(op == ncclMax ? std::fmax(x, y) : std::fmin(x, y));
    }
    return T(op == ncclProd ? x * y : x + y);
  }
}

/// A mean of floats is a sum of inputs times 1/n, which is itself rounded to their type.
template <typename T>
void scale_input(const Request& request, std::span<T> values) {
  T factor = T(1.0 / request.comm.world->size);
  if (request.factor) {
    const void* on_device = request.factor->on_device;
    use_range(on_device, on_device == nullptr ? 0 : sizeof(T), Kind::read);
    std::memcpy(static_cast<void*>(&factor),
                on_device == nullptr ? request.factor->value.data() : on_device, sizeof(T));
  } else if (request.op != ncclAvg || std::is_integral_v<T>) {
    return;
  }
  for (T& value : values) {
    value = combine(ncclProd, value, factor);
  }
}

/// Reduces the inputs in rank order.
Bytes reduced(const Request& first, std::span<const Bytes> inputs) {
  Bytes totals = inputs.front();
  with_type(first.type, [&]<typename T>(T) {
    const std::span<T> all = elements_of<T>(totals);
    for (const Bytes& input : inputs.subspan(1)) {
      std::transform(all.begin(), all.end(), reinterpret_cast<const T*>(input.data()), all.begin(),
                     [&](T a, T b) { return combine(first.op, a, b); });
    }
    if constexpr (std::is_integral_v<T>) {
      for (T& total : first.op == ncclAvg ? all : std::span<T>()) {
        total = static_cast<T>(total / static_cast<int>(inputs.size()));
      }
    }
  });
  return totals;
}

}  // namespace

std::size_t width_of(ncclDataType_t type) {
  std::size_t width = 0;
  with_type(type, [&](auto element) { width = sizeof(element); });
  return width;
}

std::size_t Request::from_bytes() const {
  using enum NcclKind;
  const bool is_silent =
      kind == receive || ((kind == broadcast || kind == scatter) && comm.rank != peer);
  const bool is_for_each = kind == reduce_scatter || kind == all_to_all || kind == scatter;
  return is_silent ? 0 : bytes() * (is_for_each ? comm.world->size : 1);
}

std::size_t Request::to_bytes() const {
  using enum NcclKind;
  const bool gets_none = kind == send || ((kind == reduce || kind == gather) && comm.rank != peer);
  const bool is_from_each = kind == all_gather || kind == all_to_all || kind == gather;
  return gets_none ? 0 : bytes() * (is_from_each ? comm.world->size : 1);
}

Bytes Request::input() const {
  use_range(from, from_bytes(), Kind::read);
  const auto* first = static_cast<const std::byte*>(from);
  Bytes values(first, first + from_bytes());
  with_type(type, [&]<typename T>(T) { scale_input(*this, elements_of<T>(values)); });
  return values;
}

void deliver(std::span<const Request> requests, std::span<const Bytes> inputs) {
  using enum NcclKind;
  const Request& first = requests.front();
  const NcclKind kind = first.kind;
  Bytes totals;
  if (kind <= reduce_scatter) {
    totals = reduced(first, inputs);
    inputs = {&totals, 1};
  } else if (kind == broadcast || kind == scatter || first.is_transfer()) {
    inputs = inputs.subspan(first.is_transfer() ? 0 : first.peer, 1);
  }
  const std::size_t bytes = first.bytes();
  const bool takes_own_part = kind == reduce_scatter || kind == all_to_all || kind == scatter;
  for (const Request& request : requests) {
    use_range(request.to, request.to_bytes(), Kind::write);
    auto* next = static_cast<std::byte*>(request.to);
    for (const Bytes& input : request.to_bytes() > 0 ? inputs : std::span<const Bytes>()) {
      next = std::copy_n(&input[takes_own_part ? request.comm.rank * bytes : 0], bytes, next);
    }
  }
  conceal();
}

}  // namespace gradrig::emulator
