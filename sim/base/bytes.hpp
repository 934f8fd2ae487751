#pragma once

#include <gradrig/tensor.hpp>
#include <memory>
#include <span>
#include <type_traits>

namespace gradrig {

/// Plain objects as a host tensor of bytes, which does not own them.
template <typename T>
  requires std::is_trivially_copyable_v<T>
Tensor bytes_at(std::span<T> objects) {
  return {{std::shared_ptr<void>(), reinterpret_cast<std::byte*>(objects.data())},
          DType::uint8,
          static_cast<std::int64_t>(objects.size_bytes()),
          Tensor::Place::host};
}

}  // namespace gradrig
