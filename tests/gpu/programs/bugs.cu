// A comment "KIND: CASE" marks each line that the case's finding must name.

#include <c10/cuda/CUDAStream.h>
#include <cooperative_groups.h>
#include <nccl.h>

#include <cub/cub.cuh>
#include <thread>

#include "peers.cuh"

__device__ int table[4];
__device__ const int kLevels[] = {1, 2};

struct Packet {
  float scale;
  char codes[4];
};

struct Arguments {
  int count;
  int* values;
};

__global__ void fill(int* values, int value) { values[threadIdx.x] = value; }
__global__ void copy(int* to, const int* from) { to[threadIdx.x] = from[threadIdx.x]; }
__global__ void child() {}  // unsupported: nested

void races_in_a_block(Cases& cases) {
  cases["lanes"] = [] {
    int* out = zeros(32);
    each_thread<<<1, 32>>>(KERNEL {
      __shared__ volatile int s[32];
      s[t] = t;  // race: lanes
      __shfl_sync(~0U, t, 0);
      out[t] = s[t ^ 1];  // race: lanes
    });
  };
  cases["half-synced"] = [] {
    int* out = zeros(32);
    each_thread<<<1, 32>>>(KERNEL {
      out[t] = t;  // race: half-synced
      __syncwarp(t < 16 ? 0xFFFFU : 0xFFFF0000U);
      REQUIRE(out[t ^ 16] >= 0);  // race: half-synced
    });
  };
  cases["second-reader"] = [] {
    int* out = zeros(1);
    each_thread<<<1, 2>>>(KERNEL {
      const int seen = __shfl_sync(3, *out, 0);  // race: second-reader
      if (t == 1) {
        *out = seen + 1;  // race: second-reader
      }
    });
  };
  cases["volatile-loop"] = [] {
    int* out = zeros(256);
    each_thread<<<1, 64>>>(KERNEL {
      __shared__ volatile int scale;
      for (int row = 0; row < 2; ++row) {
        if (t == 0) {
          scale = row;  // race: volatile-loop
        }
        __syncthreads();
        for (int i = t; i < 256; i += blockDim.x) {
          out[i] += scale;  // race: volatile-loop
        }
      }
    });
  };
  cases["nibbles"] = [] {
    auto* out = zeros<unsigned char>(32);
    each_thread<<<1, 64>>>(KERNEL { out[t / 2] |= 1 << (t % 2 * 4); });  // race: nibbles
  };
  cases["cub-storage"] = [] {
    int* out = zeros(1);
    each_thread<<<1, 64>>>(KERNEL {
      __shared__ cub::BlockReduce<int, 64>::TempStorage storage;
      const int first = cub::BlockReduce<int, 64>(storage).Sum(t);  // race: cub-storage
      const int second = cub::BlockReduce<int, 64>(storage).Sum(t + 1);
      if (t == 0) {
        *out = first + second;
      }
    });
  };
}

void races_between_blocks(Cases& cases) {
  cases["values"] = [] {
    int* out = zeros(1);
    each_thread<<<2, 1>>>(KERNEL { *out = b + 1; });  // race: values
  };
  cases["same-value"] = [] {
    int* out = zeros(1);
    each_thread<<<2, 1>>>(KERNEL { *out = 1; });  // same-value-writes: same-value
  };
  cases["late-reset"] = [] {
    int* sum = zeros(1);
    each_thread<<<3, 32>>>(KERNEL {
      if (t + b == 0) {
        *sum = 0;  // race: late-reset
      }
      __syncthreads();
      atomicAdd(sum, 1);  // race: late-reset
    });
  };
  static const auto reset_by = [](int block) {
    int* count = zeros(1);
    each_thread<<<2, 1>>>(KERNEL {
      atomicAdd(count, 1);  // race: reset-0 reset-1
      if (b == block) {
        *count = 0;  // race: reset-0 reset-1
      }
    });
  };
  cases["reset-0"] = [] { reset_by(0); };
  cases["reset-1"] = [] { reset_by(1); };
  cases["read-after-swap"] = [] {
    int* data = zeros(3);
    each_thread<<<2, 1>>>(KERNEL {
      atomicCAS(data, *data, b + 1);
      data[1 + b] = *data;  // race: read-after-swap
    });
  };
  cases["frexp"] = [] {
    int* exponent = zeros(1);
    each_thread<<<2, 1>>>(KERNEL { frexpf(4 * b + 1, exponent); });  // race: frexp
  };
  cases["block-scope"] = [] {
    int* sum = zeros(1);
    each_thread<<<2, 1>>>(KERNEL { atomicAdd_block(sum, 1); });  // race: block-scope
  };
  cases["narrow-fence"] = [] {
    int* data = zeros(3);
    each_thread<<<2, 1>>>(KERNEL {
      if (b == 0) {
        data[0] = 1;  // race: narrow-fence
        __threadfence_block();
        atomicExch(data + 1, 1);
      } else {
        while (atomicAdd(data + 1, 0) == 0) {
        }
        data[2] = data[0];  // race: narrow-fence
      }
    });
  };
  // Only one order of the two blocks shows it, and it is another for each of these cases.
  static const auto after_unlocking = [](int writer) {
    int* data = zeros(3);
    each_thread<<<2, 1>>>(KERNEL {
      while (atomicCAS(data, 0, 1) != 0) {
      }
      __threadfence();
      data[2] += data[1];
      __threadfence();
      atomicExch(data, 0);
      if (b == writer) {
        data[1] = 1;  // race: unlocked-0 unlocked-1
      }
    });
  };
  cases["unlocked-0"] = [] { after_unlocking(0); };
  cases["unlocked-1"] = [] { after_unlocking(1); };
}

void races_between_streams(Cases& cases) {
  cases["early-event"] = [] {
    int* data = zeros(2);
    cudaStream_t first = side_stream();
    cudaStream_t second = side_stream();
    cudaEvent_t event = nullptr;
    cudaEventCreate(&event);
    cudaEventRecord(event, first);
    fill<<<1, 1, 0, first>>>(data, 1);  // race: early-event
    cudaStreamWaitEvent(second, event);
    copy<<<1, 1, 0, second>>>(data + 1, data);  // race: early-event
  };
  cases["memset"] = [] {
    int* data = zeros(2);
    cudaMemsetAsync(data, 1, 4);                       // race: memset
    copy<<<1, 1, 0, side_stream()>>>(data + 1, data);  // race: memset
  };
  cases["malloc-async"] = [] {
    int* data = nullptr;
    cudaMallocAsync(&data, 4, side_stream());  // race: malloc-async
    fill<<<1, 1>>>(data, 1);                   // race: malloc-async
  };
  cases["host-function"] = [] {
    int* pinned = nullptr;
    cudaMallocHost(&pinned, 4);
    fill<<<1, 1>>>(pinned, 1);  // race: host-function
    cudaLaunchHostFunc(side_stream(), [](void* data) { ++*static_cast<int*>(data); }, pinned);
  };
  cases["managed"] = [] {
    int* data = nullptr;
    cudaMallocManaged(&data, 4);
    fill<<<1, 1>>>(data, 1);   // race: managed
    std::printf("%d", *data);  // race: managed
  };
  cases["pinned"] = [] {
    int* staging = nullptr;
    cudaMallocHost(&staging, 4);
    *staging = 1;
    cudaMemcpyAsync(unwritten(1), staging, 4, cudaMemcpyHostToDevice);  // race: pinned
    *staging = 2;                                                       // race: pinned
  };
  cases["download"] = [] {
    static int result = 0;
    cudaMemcpyAsync(&result, zeros(1), 4, cudaMemcpyDeviceToHost);  // race: download
    std::printf("%d", result);                                      // race: download
  };
}

void unwritten_memory(Cases& cases) {
  cases["sum"] = [] {
    int* sum = unwritten(1);
    each_thread<<<1, 1>>>(KERNEL { atomicAdd(sum, 1); });  // unwritten: sum
  };
  cases["copied"] = [] {
    int* from = unwritten(2);
    int* to = zeros(2);
    cudaMemset(from, 0, 4);
    cudaMemcpy(to, from, 8, cudaMemcpyDeviceToDevice);
    each_thread<<<1, 1>>>(KERNEL { to[0] = to[1]; });  // unwritten: copied
  };
  cases["other-blocks-shared"] = [] {
    int* out = zeros(4);
    each_thread<<<4, 1, 4>>>(KERNEL {
      extern __shared__ int s[];
      if (b != 2) {
        s[0] = 1;
      }
      out[b] = s[t];  // unwritten: other-blocks-shared
    });
  };
  cases["half-a-word"] = [] {
    int* data = unwritten(2);
    cudaMemset(data, 0, 2);
    each_thread<<<1, 1>>>(KERNEL { data[1] = data[0]; });  // partly-unwritten: half-a-word
  };
}

void bad_addresses(Cases& cases) {
  static const auto read_at = [](long index) {
    auto* data = zeros<char>(5);
    each_thread<<<1, 1>>>(KERNEL { data[0] = data[index]; });  // out-of-bounds: before after far
  };
  cases["before"] = [] { read_at(-1); };
  cases["after"] = [] { read_at(5); };
  cases["far"] = [] { read_at(1L << 50); };
  cases["memcpy"] = [] {
    auto* data = zeros<char>(40);
    each_thread<<<1, 1>>>(KERNEL { memcpy(data + 20, data, 21 + t); });  // out-of-bounds: memcpy
  };
  cases["shared-pointer"] = [] {
    each_thread<<<1, 33>>>(KERNEL {
      __shared__ int first[32], second[32];
      (b == 0 ? &first[0] : &second[0])[t] = t;  // out-of-bounds: shared-pointer
    });
  };
  cases["dynamic-shared"] = [] {
    each_thread<<<1, 32, 32>>>(KERNEL {
      extern __shared__ float s[];
      s[t] = 1;  // out-of-bounds: dynamic-shared
    });
  };
  cases["variable"] = [] {
    each_thread<<<1, 5>>>(KERNEL { *(table + t) = t; });  // out-of-bounds: variable
  };
  cases["constant"] = [] {
    int* out = zeros(3);
    each_thread<<<1, 3>>>(KERNEL { out[t] = *(kLevels + t); });  // out-of-bounds: constant
  };
  cases["last-member"] = [] {
    auto* packets = zeros<Packet>(2);
    each_thread<<<1, 5>>>(KERNEL { packets->codes[t] = 1; });  // out-of-bounds: last-member
  };
  cases["by-library"] = [] {
    auto* text = zeros<char>(2);
    each_thread<<<1, 1>>>(KERNEL { sprintf(text, "%d", 100 + t); });  // out-of-bounds: by-library
  };
  cases["local-array"] = [] {
    int* out = zeros(5);
    each_thread<<<1, 5>>>(KERNEL {
      int own[4] = {t, b, t, b};
      out[t] = own[t];  // out-of-bounds: local-array
    });
  };
  cases["vector"] = [] {
    auto* data = reinterpret_cast<float4*>(zeros<float>(12) + 2);
    each_thread<<<1, 1>>>(KERNEL { data[1] = data[0]; });  // misaligned: vector
  };
  cases["atomic"] = [] {
    auto* data = reinterpret_cast<int*>(zeros<char>(8) + 2);
    each_thread<<<1, 1>>>(KERNEL { atomicAdd(data, 1); });  // misaligned: atomic
  };
  static const auto write_to = [](Arguments arguments) {
    each_thread<<<1, 1>>>(KERNEL { *arguments.values = 1; });  // host-pointer: heap static
  };
  cases["heap"] = [] { write_to({1, new int}); };
  cases["static"] = [] {
    static int value = 0;
    write_to({1, &value});
  };
  cases["host-reads"] = [] { std::printf("%d", *zeros(1)); };  // device-pointer: host-reads
  cases["freed"] = [] {
    int* data = zeros(1);
    cudaFree(data);
    each_thread<<<1, 1>>>(KERNEL { *data = 1; });  // use-after-free: freed
  };
  cases["second-gpu"] = [] {
    int* data = zeros(1);
    cudaSetDevice(1);
    each_thread<<<1, 1>>>(KERNEL { *data = 1; });  // other-device: second-gpu
  };
  cases["index"] = [] {
    int* data = zeros(1);
    each_thread<<<3, 1>>>(KERNEL { atomicAdd(data, b * (1 << 30)); });  // overflow: index
  };
  cases["division"] = [] {
    int* data = zeros(1);
    each_thread<<<1, 1>>>(KERNEL { *data = 7 / *data; });  // overflow: division
  };
}

void stuck_threads(Cases& cases) {
  cases["spin"] = [] {
    int* flag = zeros(1);
    each_thread<<<2, 2>>>(KERNEL {
      while (atomicAdd(flag, 0) == 0) {  // deadlock: spin
      }
    });
  };
  cases["plain-spin"] = [] {
    int* flag = zeros(1);
    // clang-format off
    each_thread<<<1, 1>>>(KERNEL { while (*flag == 0) {} });  // hang: plain-spin
    // clang-format on
  };
  cases["vote"] = [] {
    each_thread<<<1, 32>>>(KERNEL {
      if (t < 16) {
        __ballot_sync(~0U, 1);  // deadlock: vote
      }
      __syncthreads();
    });
  };
  cases["barriers"] = [] {
    each_thread<<<1, 64>>>(KERNEL {
      if (t < 32) {
        __syncthreads();  // divergent-barrier: barriers
      }
      __syncthreads();  // divergent-barrier: barriers
    });
  };
  cases["mask"] = [] { each_thread<<<1, 2>>>(KERNEL { __syncwarp(1); }); };  // wrong-mask: mask
  cases["other-kernel"] = [] {
    volatile int* flag = zeros(1);
    // clang-format off
    each_thread<<<1, 1>>>(KERNEL { while (*flag == 0) {} });  // deadlock: other-kernel
    // clang-format on
    each_thread<<<1, 1>>>(KERNEL { *flag = 1; });
  };
}

#if __CUDA_ARCH__ >= 800
constexpr int kThreads = 32;
#else
constexpr int kThreads = 64;
#endif
constexpr int kLaunched = kThreads;

void undefined_values(Cases& cases) {
  static const auto fold = [](auto combine) {
    auto* out = zeros<float>(3);
    each_thread<<<3, 20>>>(KERNEL {
      const float next = __shfl_down_sync(~0U, 1.0F * t, 1);  // undefined-value: largest least
      if (t == 19) {
        out[b] = combine(next);  // undefined-value: largest least
      }
    });
  };
  cases["largest"] = [] { fold([](float next) { return fmaxf(next, 5); }); };
  cases["least"] = [] { fold([](float next) { return fminf(next, -5); }); };
  cases["reduced"] = [] {
    int* out = zeros(64);
    each_thread<<<1, 64>>>(KERNEL {
      __shfl_down_sync(0xFFFFU << (t & 16), t, 1);
      const int sum = cub::BlockReduce<int, 64>().Sum(t);  // undefined-value: reduced
      out[t] = sum > 0 ? 1 : 0;                            // undefined-value: reduced
    });
  };
  cases["shift"] = [] {
    int* out = zeros(1);
    each_thread<<<1, 1>>>(KERNEL { *out = 1U << (32 + t); });  // shift: shift
  };
  cases["guarded"] = [] {
    int* out = zeros(1);
    each_thread<<<1, 2>>>(KERNEL {
#if __CUDA_ARCH__ >= 700
      *out = t + 1;  // race: guarded
#endif
    });
  };
  cases["host-constant"] = [] {
    each_thread<<<1, kLaunched>>>(KERNEL {
      __shared__ int s[kThreads];
      s[t] = t;  // out-of-bounds: host-constant
    });
  };
  cases["rewritten"] = [] {
    int* data = zeros(65);
    each_thread<<<2, 32>>>(KERNEL {
      const int seen = data[1 + t + (32 * b)] = *data;  // same-value-writes: rewritten
      if (t + b == 0) {
        *static_cast<volatile int*>(data) = seen;  // same-value-writes: rewritten
      }
    });
  };
}

void races_between_gpus(Cases& cases) {
  cases["last-barrier"] = [] {
    const Peers peers = connected_gpus();
    for (unsigned step = 1; step <= 2; ++step) {
      on_each_gpu([&](int rank) {
        each_thread<<<1, 32>>>(KERNEL { peers.data[rank][t] = step; });  // race: last-barrier
        each_thread<<<1, 32>>>(KERNEL {
          meet_peers(peers, rank, 0, step);
          peers.data[rank][32 + t] = peers.data[rank ^ 1][t];  // race: last-barrier
        });
      });
    }
  };
  cases["device-fence"] = [] {
    const Peers peers = connected_gpus();
    on_each_gpu([&](int rank) {
      each_thread<<<1, 32>>>(KERNEL {
        peers.data[rank][t] = 1;  // race: device-fence
        __threadfence();
        meet_peers(peers, rank, 0, 1);
        peers.data[rank][32 + t] = peers.data[rank ^ 1][t];  // race: device-fence
      });
    });
  };
  cases["later-flag"] = [] {
    int* data = zeros(3);
    volatile int* flag = data + 2;
    each_thread<<<1, 1, 0, side_stream()>>>(KERNEL {
      for (int step = 1; step <= 3; ++step) {
        data[0] = step;  // race: later-flag
        __threadfence();
        *flag = step;
      }
    });
    each_thread<<<1, 1, 0, side_stream()>>>(KERNEL {
      while (*flag < 1) {
      }
      data[1] = data[0];  // race: later-flag
    });
  };
  cases["current-stream"] = [] {
    int* data = zeros(2);
    fill<<<1, 1, 0, c10::cuda::getCurrentCUDAStream()>>>(data, 1);  // race: current-stream
    copy<<<1, 1>>>(data + 1, data);                                 // race: current-stream
  };
  cases["query"] = [] {
    int* pinned = nullptr;
    cudaMallocHost(&pinned, 4);
    fill<<<1, 1>>>(pinned, 1);  // race: query
    cudaStreamQuery(nullptr);
    std::printf("%d", *pinned);  // race: query
  };
}

__global__ void __launch_bounds__(32) large(int* out) {
  __shared__ int fixed[10'000];
  *out = fixed[threadIdx.x] = 1;
}

void invalid_calls(Cases& cases) {
  cases["shadow"] = [] { fill<<<1, 1>>>(table, 1); };               // host-pointer: shadow
  cases["shadow-copy"] = [] { cudaMemset(table, 0, 4); };           // invalid-call: shadow-copy
  cases["shadow-read"] = [] { std::printf("%d", table[0]); };       // device-pointer: shadow-read
  cases["all-shared"] = [] { large<<<1, 1, 10'000>>>(zeros(1)); };  // invalid-call: all-shared
  cases["bounds"] = [] { large<<<1, 33>>>(zeros(1)); };             // invalid-call: bounds
  cases["opt-in"] = [] {
    cudaFuncSetAttribute(large, cudaFuncAttributeMaxDynamicSharedMemorySize, 100'000);
    large<<<1, 1, 100'000>>>(zeros(1));
    fill<<<1, 1, 100'000>>>(zeros(1), 1);  // invalid-call: opt-in
  };
  cases["overlap"] = [] {
    int* data = zeros(3);
    cudaMemcpy(data + 1, data, 8, cudaMemcpyDeviceToDevice);  // invalid-call: overlap
  };
  cases["grid"] = [] {
    each_thread<<<2, 1>>>(
        KERNEL { cooperative_groups::this_grid().sync(); });  // invalid-call: grid
  };
  cases["storage"] = [] {
    std::size_t bytes = 1;
    cub::DeviceReduce::Sum(zeros(1), bytes, zeros(1), zeros(1), 1);  // invalid-call: storage
  };
  cases["cub-overrun"] = [] {
    std::size_t bytes = 1024;
    cub::DeviceReduce::Sum(zeros(256), bytes, zeros(1), zeros(1), 2);  // out-of-bounds: cub-overrun
  };
  cases["in-place"] = [] {
    std::size_t bytes = 1024;
    int* keys = zeros(2);
    cub::DeviceRadixSort::SortKeys(zeros(256), bytes, keys, keys, 2);  // invalid-call: in-place
  };
  cases["sends-first"] = [] {
    ncclComm_t comms[2];
    ncclCommInitAll(comms, 2, nullptr);
    const auto send = [&](int rank) {
      cudaSetDevice(rank);
      ncclSend(zeros(1), 1, ncclInt, 1 - rank, comms[rank], nullptr);  // invalid-call: sends-first
    };
    const std::jthread other(send, 1);
    send(0);
  };
  cases["lone-rank"] = [] {
    ncclUniqueId id;
    ncclComm_t comm = nullptr;
    ncclGetUniqueId(&id);
    ncclCommInitRank(&comm, 2, id, 0);  // invalid-call: lone-rank
  };
}

void other_faults(Cases& cases) {
  cases["launch"] = [] { fill<<<1, 2048>>>(zeros(1), 1); };  // invalid-call: launch
  cases["long-copy"] = [] {
    cudaMemcpy(zeros(1), zeros(2), 8, cudaMemcpyDeviceToDevice);  // invalid-call: long-copy
  };
  cases["trap"] = [] { each_thread<<<1, 1>>>(KERNEL { __trap(); }); };          // trap: trap
  cases["assert"] = [] { each_thread<<<1, 2>>>(KERNEL { assert(t == 0); }); };  // trap: assert
  cases["ptx"] = [] {
    each_thread<<<1, 1>>>(KERNEL { asm("cp.async.wait_all;"); });  // unsupported: ptx
  };
  cases["malloc"] = [] {
    each_thread<<<1, 1>>>(KERNEL { free(malloc(4)); });  // unsupported: malloc
  };
  cases["nested"] = [] { each_thread<<<1, 1>>>(KERNEL { child<<<1, 1>>>(); }); };
  cases["graph"] = [] {
    cudaGraph_t graph = nullptr;
    cudaGraphCreate(&graph, 0);  // unsupported: graph
  };
}

int main(int count, char** words) {
  Cases cases;
  for (const auto add : {races_in_a_block, races_between_blocks, races_between_streams,
                         unwritten_memory, bad_addresses, stuck_threads, undefined_values,
                         races_between_gpus, invalid_calls, other_faults}) {
    add(cases);
  }
  return run(cases, count, words);
}
