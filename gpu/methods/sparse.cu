#include <bit>
#include <map>
#include <utility>

#include "compressors/codecs/shared_options.hpp"
#include "gpu/codecs/selection.cuh"
#include "gpu/method.hpp"

namespace gradrig::gpu {
namespace {

/// Without its sign, a float's bits order as its magnitude does.
struct Magnitudes {
  static constexpr int kBits = 32;
  const float* values;
  std::int64_t stride = 1;

  __device__ std::uint64_t operator()(std::int64_t i) const {
    return std::bit_cast<std::uint32_t>(fabsf(values[i * stride]));
  }
};

struct SmallestDraws {
  static constexpr int kBits = 64;
  CounterRng draws;

  __device__ std::uint64_t operator()(std::int64_t i) const { return ~draws.bits(i); }
};

__global__ void put_list_kernel(std::int64_t /*most*/, std::uint8_t* message, bool counted,
                                const Cut* cut, const std::uint32_t* indices, const float* values) {
  const std::int64_t i = element_index();
  if (counted && i == 0) {
    put_scalar(message, 0, cut->selected);
  }
  if (const std::int64_t first = counted ? 1 : 0; i < cut->selected) {
    put_scalar(message, first + i, indices[i]);
    put_scalar(message, first + cut->selected + i, values[indices[i]]);
  }
}

// A list's indices are distinct, so this needs no atomics, and sums keep the order of the ranks.
__global__ void scatter_add_kernel(std::int64_t count, float* sum, const std::uint8_t* list,
                                   float sign) {
  if (const std::int64_t i = element_index(); i < count) {
    sum[scalar_at<std::uint32_t>(list, i)] += sign * scalar_at(list, count + i);
  }
}

/// Counts the magnitudes that reach the cut, and that reach each lowering of it.
__global__ void count_lowerings_kernel(std::int64_t /*threads*/, const float* values,
                                       std::int64_t size, Cut* cut) {
  auto threshold = std::bit_cast<float>(static_cast<std::uint32_t>(cut->key));
  for (int times = 0; times <= kDgcLowerings; ++times, threshold *= kDgcLowering) {
    std::uint32_t reaching = 0;
    for_own_run(size, [&](std::int64_t i) { reaching += fabsf(values[i]) >= threshold ? 1 : 0; });
    if (reaching > 0) {
      atomicAdd(&cut->counts[times], reaching);
    }
  }
}

/// The candidates are the largest values, so only their number has to be chosen.
__global__ void choose_lowering_kernel(Cut* cut, std::int64_t k) {
  int times = 0;
  while (times < kDgcLowerings && 5 * std::int64_t{cut->counts[times]} < 4 * k) {
    ++times;
  }
  *cut = {0, cut->counts[times] < k ? cut->counts[times] : k, 0, {}};
}

__global__ void gather_values_kernel(std::int64_t count, std::uint8_t* message,
                                     const std::uint32_t* indices, const float* values) {
  if (const std::int64_t i = element_index(); i < count) {
    put_scalar(message, i, values[indices[i]]);
  }
}

__global__ void scatter_values_kernel(std::int64_t count, float* sum, const std::uint32_t* indices,
                                      const std::uint8_t* message, float gain) {
  if (const std::int64_t i = element_index(); i < count) {
    sum[indices[i]] += gain * scalar_at(message, i);
  }
}

class ListCodec : public WorkspaceCodec {
 public:
  using WorkspaceCodec::WorkspaceCodec;

  void decode(const Chunk& /*chunk*/, const Tensor& list, float sign, const Tensor& sum) override {
    run(scatter_add_kernel, list.size() / kListEntryBytes, floats_of(sum), bytes_of(list), sign);
  }

 protected:
  void put_list(const Tensor& message, bool counted, const Tensor& values, Cut* cut) const {
    const std::int64_t most = message.size() / kListEntryBytes;
    const std::uint32_t* indices =
        compact(context(), Magnitudes{floats_of(values)}, values.size(), cut, most);
    run(put_list_kernel, most, bytes_of(message), counted, cut, indices, floats_of(values));
  }
};

class TopK final : public ListCodec {
 public:
  using ListCodec::ListCodec;

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    Cut* cut = new_cut(context(), 0, message.size() / kListEntryBytes);
    radix_select(context(), Magnitudes{floats_of(values)}, chunk.size, cut);
    put_list(message, false, values, cut);
  }
};

class Threshold final : public ListCodec {
 public:
  using ListCodec::ListCodec;

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    const auto threshold = static_cast<float>(options().number("threshold"));
    put_list(message, true, values,
             new_cut(context(), std::bit_cast<std::uint32_t>(threshold), chunk.size));
  }
};

class SampledTopK final : public ListCodec {
 public:
  using ListCodec::ListCodec;

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    const DgcSample sample = dgc_sample(options(), chunk);
    Cut* cut = new_cut(context(), 0, sample.rank);
    radix_select(context(), Magnitudes{floats_of(values) + sample.first, sample.stride},
                 sample.size, cut);
    run(count_lowerings_kernel, divide_up(chunk.size, kRun), floats_of(values), chunk.size, cut);
    launch(choose_lowering_kernel, 1, 1, context().stream(), cut, sample.k);
    radix_select(context(), Magnitudes{floats_of(values)}, chunk.size, cut);
    put_list(message, true, values, cut);
  }
};

class RandomK final : public WorkspaceCodec {
 public:
  using WorkspaceCodec::WorkspaceCodec;

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    const std::int64_t k = message.size() / kScalarBytes;
    run(gather_values_kernel, k, bytes_of(message), chosen(chunk, k), floats_of(values));
  }

  void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum) override {
    const std::int64_t k = message.size() / kScalarBytes;
    run(scatter_values_kernel, k, floats_of(sum), chosen(chunk, k), bytes_of(message),
        sign * randomk_gain(options(), chunk, k));
  }

 private:
  /// Caches each unit's indices, since a step decodes it several times. They depend only on draws.
  const std::uint32_t* chosen(const Chunk& chunk, std::int64_t k) {
    auto& [key, indices] = latest_[chunk.unit];
    const std::pair now(chunk.shared.bits(0), chunk.size);
    if (key != now && k > 0) {
      key = now;
      indices = indices.size() == kScalarBytes * k
                    ? indices
                    : context().allocate(DType::uint8, kScalarBytes * k);
      Cut* cut = new_cut(context(), 0, k);
      radix_select(context(), SmallestDraws{chunk.shared}, chunk.size, cut);
      const std::uint32_t* found =
          compact(context(), SmallestDraws{chunk.shared}, chunk.size, cut, k);
      check(cudaMemcpyAsync(indices.data(), found, indices.bytes(), cudaMemcpyDeviceToDevice,
                            context().stream()));
    }
    return static_cast<const std::uint32_t*>(indices.data());
  }

  std::map<int, std::pair<std::pair<std::uint64_t, std::int64_t>, Tensor>> latest_;
};

}  // namespace
}  // namespace gradrig::gpu

namespace gradrig {

void register_sparse(std::vector<DeviceMethod>& all) {
  all.push_back({"topk", make_codec<gpu::TopK>});
  all.push_back({"randomk", make_codec<gpu::RandomK>});
  all.push_back({"threshold", make_codec<gpu::Threshold>});
  all.push_back({"dgc", make_codec<gpu::SampledTopK>});
}

}  // namespace gradrig
