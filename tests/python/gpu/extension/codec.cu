// An 8-bit codec. A comment "KIND: NAME" marks the line that the finding of that fault must name.
#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/extension.h>

namespace {

constexpr int kThreads = 32;

template <typename T>
__global__ void round_trip(const T* in, T* out, const float* scale, std::int64_t count) {
  const std::int64_t i = (blockIdx.x * kThreads) + threadIdx.x;
#if __CUDA_ARCH__ >= 700
  if (i < count) {
    const float value = in[i];        // out-of-bounds: overrun
    const float step = *scale / 127;  // unwritten: empty
    out[i] = step == 0 ? value : rintf(value / step) * step;
  }
#endif
}

__global__ void note_last(float* last) { *last = threadIdx.x; }  // race: racing

__global__ void draw(at::PhiloxCudaState state, std::int64_t* offset) {
  *offset = std::get<1>(at::cuda::philox::unpack(state));
}

torch::Tensor quantised(const torch::Tensor& values, const std::string& fault) {
  TORCH_CHECK(values.is_cuda() && values.is_contiguous());
  const c10::cuda::CUDAGuard guard(values.device());
  const torch::Tensor largest = values.abs().max().to(torch::kFloat32);
  const torch::Tensor scale = fault == "empty" ? torch::empty_like(largest) : largest;
  const std::int64_t count = values.numel() + (fault == "overrun" ? 1 : 0);
  const torch::Tensor out = torch::empty(count, values.options());
  cudaStream_t stream = fault == "stream" ? nullptr : at::cuda::getCurrentCUDAStream().stream();
  if (fault == "racing") {
    note_last<<<1, 2, 0, stream>>>(torch::empty_like(scale).data_ptr<float>());
  } else if (fault == "host") {
    std::printf("%g", *scale.data_ptr<float>());  // device-pointer: host
  } else if (fault == "graph") {
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);  // unsupported: graph
  }
  const int blocks = static_cast<int>((count + kThreads - 1) / kThreads);
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, values.scalar_type(), "codec", [&] {
    round_trip<<<blocks, kThreads, 0, stream>>>(
        values.data_ptr<scalar_t>(), out.data_ptr<scalar_t>(), scale.data_ptr<float>(), count);
  });
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return out.narrow(0, 0, values.numel());
}

/// Copies through memory and a stream of its own, and tells the generator's offset.
std::int64_t relay(const torch::Tensor& from, const torch::Tensor& to, bool waits) {
  cudaStream_t own = nullptr;
  cudaEvent_t ready = nullptr;
  std::int64_t* room = nullptr;
  cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking);
  cudaEventCreate(&ready);
  cudaMalloc(&room, sizeof(*room));
  cudaEventRecord(ready, at::cuda::getCurrentCUDAStream());
  if (waits) {
    cudaStreamWaitEvent(own, ready);
  }
  cudaMemcpyAsync(to.data_ptr(), from.data_ptr(), from.nbytes(), cudaMemcpyDeviceToDevice, own);
  auto* generator = at::get_generator_or_default<at::CUDAGeneratorImpl>(
      std::nullopt, at::cuda::detail::getDefaultCUDAGenerator());
  draw<<<1, 1, 0, own>>>(generator->philox_cuda_state(8), room);
  std::int64_t offset = -1;
  cudaMemcpyAsync(&offset, room, sizeof(offset), cudaMemcpyDeviceToHost, own);
  cudaFree(room);
  return offset;
}

}  // namespace

TORCH_LIBRARY(gradrig_codec, library) { library.def("quantised(Tensor x, str fault) -> Tensor"); }
TORCH_LIBRARY_IMPL(gradrig_codec, CUDA, library) { library.impl("quantised", quantised); }

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  module.def("quantised", quantised);
  module.def("relay", relay);
}
