#pragma once

#include <array>
#include <cstdint>

// Runs of elements that move in 16-byte loads and stores, where their address allows it.

namespace gradrig::gpu {

template <typename T>
inline constexpr int kPacketSize = 16 / sizeof(T);

template <typename T, int Size = kPacketSize<T>>
struct alignas(16) Packet {
  std::array<T, Size> at;

  /// Past `count`, it holds zeros.
  __device__ static Packet load(const T* from, std::int64_t count) {
    if (is_whole(from, count)) {
      return *reinterpret_cast<const Packet*>(from);
    }
    Packet packet{};
    for (int i = 0; i < Size; ++i) {
      if (i < count) {
        packet.at[i] = from[i];
      }
    }
    return packet;
  }

  __device__ void store(T* to, std::int64_t count) const {
    if (is_whole(to, count)) {
      *reinterpret_cast<Packet*>(to) = *this;
      return;
    }
    for (int i = 0; i < Size; ++i) {
      if (i < count) {
        to[i] = at[i];
      }
    }
  }

  __device__ static bool is_whole(const T* address, std::int64_t count) {
    return count >= Size && reinterpret_cast<std::uintptr_t>(address) % 16 == 0;
  }
};

}  // namespace gradrig::gpu
