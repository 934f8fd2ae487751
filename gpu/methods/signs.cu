#include "compressors/codecs/shared_options.hpp"
#include "gpu/codecs/moments.hpp"
#include "gpu/codecs/workspace_codec.cuh"
#include "gpu/method.hpp"

namespace gradrig::gpu {
namespace {

/// What a message holds before its signs.
enum class Scales : std::uint8_t { none, mean_magnitude, class_means };

__global__ void put_scales_kernel(std::int64_t groups, Scales kind, std::uint8_t* message,
                                  const Moments* moments) {
  const std::int64_t group = element_index();
  if (group >= groups) {
    return;
  }
  const Moments& own = moments[group];
  const auto mean = [](double sum, std::int64_t count) {
    return count == 0 ? 0.0F : static_cast<float>(sum / static_cast<double>(count));
  };
  if (kind == Scales::mean_magnitude) {
    put_scalar(message, 0, mean(own.other_sum - own.negative_sum, own.count));
  } else {
    put_scalar(message, 2 * group, mean(own.negative_sum, own.negatives));
    put_scalar(message, (2 * group) + 1, mean(own.other_sum, own.count - own.negatives));
  }
}

__global__ void put_signs_kernel(std::int64_t /*threads*/, std::uint8_t* signs, const float* values,
                                 std::int64_t size) {
  put_own_codes(signs, 1, size, [&](std::int64_t i) { return values[i] < 0; });
}

__global__ void add_signs_kernel(std::int64_t size, Scales kind, std::int64_t groups, float* sum,
                                 const std::uint8_t* message, const std::uint8_t* signs,
                                 float sign) {
  const std::int64_t i = element_index();
  if (i >= size) {
    return;
  }
  const bool negative = code_at(signs, i, 1) == 1;
  if (kind == Scales::class_means) {
    sum[i] += sign * scalar_at(message, (2 * (i % groups)) + (negative ? 0 : 1));
  } else {
    sum[i] += (negative ? -sign : sign) * (kind == Scales::none ? 1 : scalar_at(message, 0));
  }
}

template <Scales Kind>
class Signs final : public WorkspaceCodec {
 public:
  using WorkspaceCodec::WorkspaceCodec;

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    if (Kind != Scales::none) {
      const Groups columns = Groups::columns(chunk.size, groups(chunk));
      run(put_scales_kernel, columns.count, Kind, bytes_of(message),
          moments_of(context(), values, columns));
    }
    run(put_signs_kernel, divide_up(chunk.size, kCodesPerThread), signs(chunk, message),
        floats_of(values), chunk.size);
  }

  void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum) override {
    run(add_signs_kernel, chunk.size, Kind, groups(chunk), floats_of(sum), bytes_of(message),
        signs(chunk, message), sign);
  }

 private:
  [[nodiscard]] std::int64_t groups(const Chunk& chunk) const {
    return Kind == Scales::class_means ? onebit_groups(options(), chunk) : 1;
  }
  static std::uint8_t* signs(const Chunk& chunk, const Tensor& message) {
    return bytes_of(message) + message.size() - packed_bytes(0, chunk.size, 1);
  }
};

}  // namespace
}  // namespace gradrig::gpu

namespace gradrig {

void register_signs(std::vector<DeviceMethod>& all) {
  all.push_back({"signsgd", make_codec<gpu::Signs<gpu::Scales::none>>});
  all.push_back({"signum", make_codec<gpu::Signs<gpu::Scales::none>>});
  all.push_back({"ef-signsgd", make_codec<gpu::Signs<gpu::Scales::mean_magnitude>>});
  all.push_back({"onebit", make_codec<gpu::Signs<gpu::Scales::class_means>>});
}

}  // namespace gradrig
