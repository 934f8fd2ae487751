// What the command line cannot time apart. figures.py reads the results.

#include <benchmark/benchmark.h>

#include <gradrig/eigen.hpp>
#include <gradrig/wire.hpp>

#include "reference/method.hpp"
#include "sim/scenario/gradients.hpp"
#include "sim/subject/host_cluster.hpp"

namespace gradrig {
namespace {

Tensor normal_values(std::int64_t size) {
  Tensor values = Tensor::uninitialized(DType::float32, size);
  fill_gradient({.model = Model::sequential({{"values", {size}}})}, {}, values);
  return values;
}

/// Choosing the values and packing them with their indices, which is what torch.topk does.
void top_percent(benchmark::State& timer) {
  const Tensor values = normal_values((25 << 20) / 4);
  const Tensor message = Tensor::uninitialized(DType::uint8, values.size() / 100 * kListEntryBytes);
  const auto cluster = connect_host({});
  State state(cluster->enter(0));
  const Options options;
  const auto codec =
      reference::method_named("topk").codec({options, DdpVersion::v2, cluster->enter(0), state});
  while (timer.KeepRunning()) {
    codec->encode({.size = values.size()}, values, message);
  }
}

/// The floor under PowerSGD: each rank reads and writes ResNet-50's gradients and residuals once.
void one_pass(benchmark::State& timer) {
  const Tensor gradients = normal_values(25'557'032);
  const Tensor residuals = normal_values(gradients.size());
  auto* gradient = floats_of(gradients).data();
  auto* residual = floats_of(residuals).data();
  const std::int64_t size = gradients.size();
  while (timer.KeepRunning()) {
    for (std::int64_t i = 0; i < size; ++i) {
      gradient[i] = residual[i] = (gradient[i] + residual[i]) / 2;
    }
    benchmark::ClobberMemory();
  }
}

BENCHMARK(top_percent);
BENCHMARK(one_pass)->Threads(2);

}  // namespace
}  // namespace gradrig
