// A program runs the case that its argument names, or all of them.
#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#define REQUIRE(holds) \
  ((holds) ? void() : (std::printf("line %d: %s\n", __LINE__, #holds), std::exit(3)))

using Cases = std::map<std::string, void (*)()>;

inline int run(const Cases& cases, int count, char** words) {
  for (const auto& [name, body] : cases) {
    if (count < 2 || name == words[1]) {
      body();
      REQUIRE(cudaDeviceSynchronize() == cudaSuccess);
    }
  }
  return 0;
}

template <typename T = int>
T* unwritten(int count) {
  T* values = nullptr;
  cudaMalloc(&values, count * sizeof(T));
  return values;
}

template <typename T = int>
T* zeros(int count) {
  T* values = unwritten<T>(count);
  cudaMemset(values, 0, count * sizeof(T));
  cudaDeviceSynchronize();
  return values;
}

template <typename T>
std::vector<T> download(const T* values, int count) {
  std::vector<T> copy(count);
  cudaMemcpy(copy.data(), values, count * sizeof(T), cudaMemcpyDeviceToHost);
  return copy;
}

inline cudaStream_t side_stream() {
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return stream;
}

template <typename Body>
__global__ void each_thread(Body body) {
  body(static_cast<int>(threadIdx.x), static_cast<int>(blockIdx.x));
}

/// A kernel's body, in which `t` is the thread and `b` the block.
#define KERNEL [=] __device__([[maybe_unused]] int t, [[maybe_unused]] int b)
