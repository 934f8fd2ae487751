#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <gradrig/elements.cuh>

// Runs of elements that move in 16-byte loads and stores, where their address allows it.

namespace gradrig::gpu {

template <typename T>
inline constexpr int kPacketSize = 16 / sizeof(T);

template <typename T, int Size = kPacketSize<T>>
struct alignas(16) Packet {
  std::array<T, Size> at;

  /// Elements past `count` are zero.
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
      // nvcc would merge a plain assignment with the loop below, and store one element at a time.
      for (int word = 0; word < static_cast<int>(sizeof(Packet) / sizeof(uint4)); ++word) {
        uint4 bits;
        std::memcpy(&bits, at.data() + (word * kPacketSize<T>), sizeof(uint4));
        __stwb(reinterpret_cast<uint4*>(to) + word, bits);
      }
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
