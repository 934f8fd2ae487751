// Right programs for several GPUs and host threads, which must give no finding.
#include <cooperative_groups.h>
#include <nccl.h>

#include <cuda/atomic>
#include <thread>

#include "peers.cuh"

// As nccl-tests does, for versions of NCCL that lack it.
extern "C" const char* ncclGetLastError(ncclComm_t comm);

__global__ void store(int* data, int value) { data[threadIdx.x] = value; }

__global__ void all_reduce(Peers peers, int rank, unsigned step, int* sums) {
  __shared__ int own[32];
  own[threadIdx.x] = rank;
  meet_peers(peers, rank, 0, step);
  int sum = own[31 - threadIdx.x] - rank;
  for (const int* data : peers.data) {
    sum += data[threadIdx.x];
  }
  sums[threadIdx.x] = sum;
  meet_peers(peers, rank, 1, step);
}

__global__ void rotate(int* values) {
  const auto grid = cooperative_groups::this_grid();
  for (int turn = 0; turn < 3; ++turn) {
    const int next = values[(grid.thread_rank() + 32) % grid.size()];
    grid.sync();
    values[grid.thread_rank()] = next + 1;
    grid.sync();
  }
}

void flags(Cases& cases) {
  cases["all-reduce"] = [] {
    const Peers peers = connected_gpus();
    for (unsigned step = 1; step <= 3; ++step) {
      on_each_gpu([&](int rank) {
        store<<<1, 32>>>(peers.data[rank], step * rank);
        all_reduce<<<1, 32>>>(peers, rank, step, peers.data[rank] + 32);
      });
    }
    REQUIRE(download(peers.data[0], 64)[63] == 18);
    REQUIRE(cudaDeviceEnablePeerAccess(1, 0) == cudaErrorPeerAccessAlreadyEnabled);
    on_each_gpu([](int) { cudaDeviceReset(); });
  };
  cases["release-and-acquire"] = [] {
    int* data = zeros(4);
    cudaStream_t consumer = side_stream();
    each_thread<<<1, 1, 0, consumer>>>(KERNEL {
      for (int seen = 0; seen == 0;) {
        asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(data) : "memory");
      }
    });
    cudaMemcpyAsync(data + 2, data + 1, 4, cudaMemcpyDeviceToDevice, consumer);
    each_thread<<<1, 1, 0, side_stream()>>>(KERNEL {
      data[1] = 7;
      cuda::atomic_ref<int, cuda::thread_scope_device>(*data).store(1, cuda::memory_order_release);
    });
    cudaStreamSynchronize(consumer);
    REQUIRE(download(data + 2, 1)[0] == 7);
  };
  cases["host-flags"] = [] {
    int* shared = nullptr;
    cudaMallocHost(&shared, 16);
    volatile int* flags = shared + 2;
    flags[0] = flags[1] = 0;
    each_thread<<<1, 1>>>(KERNEL {
      while (flags[0] == 0) {
      }
      shared[1] = shared[0] + 1;
      __threadfence_system();
      flags[1] = 1;
    });
    REQUIRE(cudaStreamQuery(nullptr) == cudaErrorNotReady &&
            cudaStreamQuery(nullptr) != cudaSuccess);
    shared[0] = 4;
    flags[0] = 1;
    while (flags[1] == 0) {
    }
    REQUIRE(shared[1] == 5);
  };
  cases["grid"] = [] {
    int* values = zeros(128);
    void* arguments[] = {&values};
    cudaLaunchCooperativeKernel(reinterpret_cast<const void*>(rotate), 4, 32, arguments);
    REQUIRE(download(values, 128)[5] == 3);
  };
  cases["peer-copy"] = [] {
    cudaSetDevice(1);
    int* far = unwritten(32);
    store<<<1, 32, 0, side_stream()>>>(far, 3);
    cudaSetDevice(0);
    int* near = unwritten(32);
    cudaMemcpyPeer(near, 0, far, 1, 128);
    REQUIRE(download(near, 32)[31] == 3);
  };
}

/// Each rank's input is its number plus 1, 2, 3 and so on.
void run_rank(ncclUniqueId id, int rank) {
  cudaSetDevice(rank);
  ncclComm_t all = nullptr;
  ncclComm_t pair = nullptr;
  ncclCommInitRank(&all, kGpus, id, rank);
  int* in = unwritten(kGpus);
  int* out = zeros(kGpus);
  each_thread<<<1, kGpus>>>(KERNEL { in[t] = rank + t + 1; });
  const auto gives = [&](ncclResult_t result, int place, int value) {
    return result == ncclSuccess && download(out, kGpus)[place] == value;
  };
  REQUIRE(gives(ncclAllReduce(in, out, 1, ncclInt, ncclProd, all, nullptr), 0, 24));
  REQUIRE(gives(ncclAllReduce(in, out, 1, ncclInt, ncclAvg, all, nullptr), 0, 2));
  REQUIRE(gives(ncclReduce(in, out, 1, ncclInt, ncclSum, 1, all, nullptr), 0, rank == 1 ? 10 : 2));
  REQUIRE(gives(ncclAlltoAll(in, out, 1, ncclInt, all, nullptr), 3, rank + 4));
  REQUIRE(gives(ncclScatter(in, out, 1, ncclInt, 2, all, nullptr), 0, rank + 3));
  REQUIRE(gives(ncclGather(in, out, 1, ncclInt, 0, all, nullptr), 3, rank + 4));
  ncclRedOp_t weighted{};
  ncclRedOpCreatePreMulSum(&weighted, &rank, ncclInt, ncclScalarHostImmediate, all);
  REQUIRE(gives(ncclAllReduce(in, out, 1, ncclInt, weighted, all, nullptr), 0, 20));
  ncclCommSplit(all, rank % 2, -rank, &pair, nullptr);
  REQUIRE(gives(ncclAllGather(in, out, 1, ncclInt, pair, nullptr), 0, (rank % 2) + 3));
  REQUIRE(ncclGetLastError(all) != nullptr);
  ncclCommDestroy(pair);
  ncclCommDestroy(all);
}

void collectives(Cases& cases) {
  cases["threads"] = [] {
    ncclUniqueId id;
    ncclGetUniqueId(&id);
    std::vector<std::jthread> ranks;
    ranks.reserve(kGpus);
    for (int rank = 0; rank < kGpus; ++rank) {
      ranks.emplace_back(run_rank, id, rank);
    }
  };
  cases["rounded-mean"] = [] {
    ncclComm_t comms[3];
    __nv_bfloat16* values[3];
    ncclCommInitAll(comms, 3, nullptr);
    for (int rank = 0; rank < 3; ++rank) {
      cudaSetDevice(rank);
      auto* own = values[rank] = unwritten<__nv_bfloat16>(1);
      each_thread<<<1, 1>>>(KERNEL { *own = rank == 0 ? 5 : 0; });
    }
    // Stream 0 is that of each communicator's device, and not of the current one.
    ncclGroupStart();
    for (int rank = 0; rank < 3; ++rank) {
      ncclAllReduce(values[rank], values[rank], 1, ncclBfloat16, ncclAvg, comms[rank], nullptr);
    }
    ncclGroupEnd();
    // 5/3 would round to 1.6640625, but 1/3 is rounded up first.
    REQUIRE(float(download(values[2], 1)[0]) == 1.671875F);
    cudaSetDevice(0);
  };
}

int main(int count, char** words) {
  Cases cases;
  flags(cases);
  collectives(cases);
  return run(cases, count, words);
}
