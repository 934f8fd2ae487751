// An all-reduce in peer memory, as inference engines and quantised collectives have.
#pragma once

#include "cases.cuh"

constexpr int kGpus = 4;

struct Peers {
  int* data[kGpus];
  unsigned* flags[kGpus];  ///< Two rounds for each rank.
};

__device__ inline void meet_peers(const Peers& peers, int rank, int round, unsigned step) {
  __syncthreads();
  if (threadIdx.x < kGpus) {
    volatile unsigned* theirs = peers.flags[threadIdx.x] + (round * kGpus) + rank;
    volatile unsigned* own = peers.flags[rank] + (round * kGpus) + threadIdx.x;
    *theirs = step;
    while (*own < step) {
    }
  }
  __syncthreads();
}

inline Peers connected_gpus() {
  Peers peers{};
  for (int rank = 0; rank < kGpus; ++rank) {
    cudaSetDevice(rank);
    for (int peer = 0; peer < kGpus; ++peer) {
      peer == rank ? void() : void(cudaDeviceEnablePeerAccess(peer, 0));
    }
    peers.data[rank] = zeros(64);
    peers.flags[rank] = zeros<unsigned>(2 * kGpus);
  }
  return peers;
}

/// Calls `launch(rank)` with each GPU current in turn.
template <typename Launch>
void on_each_gpu(Launch launch) {
  for (int rank = kGpus - 1; rank >= 0; --rank) {
    cudaSetDevice(rank);
    launch(rank);
  }
}
