#include "reference/registry.hpp"

#include <mutex>

#include "compressors/codecs/pipeline.hpp"
#include "reference/allreduce.hpp"
#include "reference/codecs/host_arithmetic.hpp"
#include "reference/contracts/pipeline_contract.hpp"
#include "reference/contracts/powersgd_contract.hpp"
#include "reference/formulas/powersgd.hpp"
#include "reference/method.hpp"
#include "reference/powersgd/powersgd.hpp"
#include "reference/powersgd/torch_powersgd.hpp"
#include "sim/subject/hook_spec.hpp"
#include "sim/subject/host_cluster.hpp"
#include "sim/subject/installation.hpp"

namespace gradrig::reference {
namespace {

Contract allreduce_in(DType dtype) {
  return [dtype](const BucketInfo& info) {
    return guarantees_behind_cast(allreduce_guarantees, info, dtype);
  };
}

std::vector<Compressor> with_methods(std::vector<Compressor> all) {
  for (const Method& method : methods()) {
    all.push_back(method.compressor);
  }
  return all;
}

Backend with_methods(Backend backend) {
  for (const Method& method : methods()) {
    if (HookFactory hook = method.hook(backend)) {
      backend.hooks[method.compressor.name] = std::move(hook);
    }
  }
  return backend;
}

}  // namespace

const std::vector<Compressor>& compressors() {
  static const std::vector<Compressor> all = with_methods({
      {"allreduce", "The plain mean", {}, allreduce_guarantees},
      {"fp16", "The mean, in float16", {}, allreduce_in(DType::float16)},
      {"bf16", "The mean, in bfloat16", {}, allreduce_in(DType::bfloat16)},
      {"powersgd", "Low-rank factors of each matrix, with state that follows the parameter",
       powersgd_options(),
       with_powersgd_formula(powersgd_contract(Grouping::per_parameter), false)},
      {"batched-powersgd", "Low-rank factors of the whole bucket, padded to a square",
       powersgd_options(), with_powersgd_formula(powersgd_contract(Grouping::whole_bucket), true)},
      {"torch-powersgd", "PyTorch's powerSGD_hook, faults included", torch_powersgd_options(),
       torch_powersgd_guarantees},
  });
  return all;
}

const Backend& backend() {
  static const Backend reference = with_methods({
      .name = "reference",
      .hooks =
          {
              {"allreduce", factory<AllReduce>()},
              {"fp16", behind_cast(cast, DType::float16, factory<AllReduce>())},
              {"bf16", behind_cast(cast, DType::bfloat16, factory<AllReduce>())},
              {"powersgd", factory<PowerSgd>(Grouping::per_parameter)},
              {"batched-powersgd", factory<PowerSgd>(Grouping::whole_bucket)},
              {"torch-powersgd", factory<TorchPowerSgd>()},
          },
      .cast = cast,
      .connect = connect_host,
      .compose = compose<HostArithmetic>,
  });
  return reference;
}

const Backend& gpu_backend(const std::string& name) {
  static std::mutex mutex;
  static ByName<Backend> loaded;
  const std::scoped_lock lock(mutex);
  const auto found = loaded.find(name);
  return found != loaded.end()
             ? found->second
             : loaded.emplace(name, with_methods(load_backend(name))).first->second;
}

}  // namespace gradrig::reference
