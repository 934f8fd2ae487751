// Legal ways to order threads, which must give no finding and the right result.
#include "cases.cuh"

__device__ unsigned finished = 0;

/// The last block to finish adds up the others' parts, and leaves the counter as it found it.
__global__ void sum_by_last_block(int* parts, int* total) {
  __shared__ bool is_last;
  parts[(blockIdx.x * blockDim.x) + threadIdx.x] = 1;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) {
    is_last = atomicAdd(&finished, 1) == gridDim.x - 1;
  }
  __syncthreads();
  for (unsigned i = threadIdx.x; is_last && i < gridDim.x * blockDim.x; i += blockDim.x) {
    atomicAdd(total, parts[i]);
  }
  if (is_last && threadIdx.x == 0) {
    finished = 0;
  }
}

__global__ void add(int* value) { ++*value; }

void within_a_block(Cases& cases) {
  cases["early-return"] = [] {
    int* out = zeros(20);
    each_thread<<<1, 20>>>(KERNEL {
      if (t < 12) {
        out[t] = __popc(__ballot_sync(~0U, 1)) + __syncthreads_count(t < 5);
      }
    });
    REQUIRE(download(out, 20)[11] == 17);
  };
  cases["neighbouring-bytes"] = [] {
    auto* out = unwritten<char>(99);
    each_thread<<<3, 33>>>(KERNEL { out[(t * 3) + b] = 1; });
  };
  cases["chained-syncwarp"] = [] {
    int* out = zeros(2);
    each_thread<<<1, 3>>>(KERNEL {
      t == 0 ? void(out[0] = 5) : void();
      t < 2 ? __syncwarp(0b011) : void();
      t > 0 ? __syncwarp(0b110) : void();
      t == 2 ? void(out[1] = out[0]) : void();
    });
    REQUIRE(download(out, 2)[1] == 5);
  };
  cases["active-lanes"] = [] {
    auto* out = zeros<unsigned>(32);
    each_thread<<<1, 32>>>(KERNEL {
      if (t % 2 == 1) {
        out[t] = __activemask();
      }
      __syncwarp();
    });
    REQUIRE(download(out, 32)[1] == 0xAAAAAAAAU);
  };
}

void between_blocks(Cases& cases) {
  cases["last-block"] = [] {
    int* total = zeros(1);
    for (int round = 0; round < 2; ++round) {
      sum_by_last_block<<<50, 64>>>(unwritten(50 * 64), total);
    }
    REQUIRE(download(total, 1)[0] == 6400);
  };
  cases["last-thread"] = [] {
    int* count = zeros(1);
    each_thread<<<3, 40>>>(KERNEL {
      if (atomicAdd(count, 1) == 119) {
        *count = -1;
      }
    });
    REQUIRE(download(count, 1)[0] == -1);
  };
  cases["swap-loop"] = [] {
    int* largest = zeros(1);
    each_thread<<<3, 40>>>(KERNEL {
      for (int old = *largest; old < t * b;) {
        old = atomicCAS(largest, old, t * b);
      }
    });
    REQUIRE(download(largest, 1)[0] == 78);
  };
  cases["read-before-spin"] = [] {
    volatile int* sums = zeros(9);
    each_thread<<<9, 32>>>(KERNEL {
      t == 0 ? void(sums[b] = -1) : void();
      int before = t < b ? sums[t] : 1;
      while (__any_sync(~0U, before <= 0)) {
        before = t < b ? sums[t] : 1;
      }
      t == 0 ? void(sums[b] = b + 1) : void();
    });
  };
  cases["lock"] = [] {
    int* data = zeros(2);
    each_thread<<<4, 40>>>(KERNEL {
      while (atomicCAS(data, 0, 1) != 0) {
      }
      __threadfence();
      const int seen = data[1];
      __nanosleep(1);
      data[1] = seen + 1;
      __threadfence();
      t % 2 == 0 ? void(atomicExch(data, 0)) : void(*static_cast<volatile int*>(data) = 0);
    });
    REQUIRE(download(data, 2)[1] == 160);
  };
  cases["grid-barrier"] = [] {
    int* data = zeros(41);
    each_thread<<<20, 64>>>(KERNEL {
      __shared__ int own;
      if (t == 0) {
        data[b] = own = b;
        __threadfence();
        atomicAdd(data + 40, 1);
        while (*static_cast<volatile int*>(data + 40) < 20) {
        }
      }
      __syncthreads();
      if (t == 63) {
        data[20 + b] = own + data[19 - b];
      }
    });
    REQUIRE(std::ranges::count(download(data + 20, 20), 19) == 20);
  };
  // There are more blocks than can wait at once.
  cases["chained-scan"] = [] {
    volatile int* sums = zeros(3000);
    each_thread<<<3000, 32>>>(KERNEL {
      int before = 0;
      while (t == 0 && b > 0 && (before = sums[b - 1]) == 0) {
      }
      t == 0 ? void(sums[b] = before + 1) : void();
    });
    REQUIRE(download(const_cast<int*>(sums), 3000).back() == 3000);
  };
}

void between_streams(Cases& cases) {
  cases["events"] = [] {
    int* value = zeros(1);
    cudaStream_t streams[] = {side_stream(), side_stream(), side_stream()};
    cudaEvent_t event = nullptr;
    cudaEventCreate(&event);
    add<<<1, 1, 0, streams[0]>>>(value);
    for (int i = 0; i < 2; ++i) {
      cudaEventRecord(event, streams[i]);
      cudaStreamWaitEvent(streams[i + 1], event);
    }
    add<<<1, 1, 0, streams[2]>>>(value);
    cudaStreamSynchronize(streams[2]);
    add<<<1, 1, 0, streams[0]>>>(value);
    cudaStreamDestroy(streams[0]);
    cudaDeviceSynchronize();
    REQUIRE(download(value, 1)[0] == 3);
  };
  cases["default-stream"] = [] {
    int* value = zeros(1);
    cudaStream_t blocking = nullptr;
    cudaStreamCreate(&blocking);
    add<<<1, 1>>>(value);
    add<<<1, 1, 0, blocking>>>(value);
    REQUIRE(download(value, 1)[0] == 2);
  };
  cases["host-memory"] = [] {
    int* managed = nullptr;
    int* pinned = nullptr;
    cudaMallocManaged(&managed, 4);
    cudaMallocHost(&pinned, 4);
    std::sscanf("5", "%d", managed);
    add<<<1, 1>>>(managed);
    cudaMemcpyAsync(pinned, managed, 4, cudaMemcpyDefault);
    cudaStreamSynchronize(cudaStreamDefault);
    REQUIRE(*pinned == 6 && ++*managed == 7);
    cudaFreeHost(pinned);
    cudaFree(managed);
  };
}

int main(int count, char** words) {
  Cases cases;
  within_a_block(cases);
  between_blocks(cases);
  between_streams(cases);
  return run(cases, count, words);
}
