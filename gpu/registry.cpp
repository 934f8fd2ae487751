#include "gpu/registry.hpp"

#include "compressors/codecs/pipeline.hpp"
#include "gpu/allreduce.hpp"
#include "gpu/bugs/missing_wait.hpp"
#include "gpu/codecs/device_arithmetic.hpp"
#include "gpu/method.hpp"
#include "gpu/powersgd/powersgd.hpp"
#include "gpu/runtime/cluster.hpp"

namespace gradrig::gpu {

Backend make_backend(std::string name, void (*before_run)(std::uint64_t, Communicator*),
                     const std::function<CodecFactory(const CodecFactory&)>& wrap_codec) {
  Backend backend{
      .name = std::move(name),
      .hooks =
          {
              {"allreduce", factory<AllReduce>()},
              {"fp16", behind_cast(cast, DType::float16, factory<AllReduce>())},
              {"bf16", behind_cast(cast, DType::bfloat16, factory<AllReduce>())},
              {"powersgd", factory<PowerSgd>(Grouping::per_parameter)},
              {"batched-powersgd", factory<PowerSgd>(Grouping::whole_bucket)},
              {"bug-gpu-missing-stream-wait", factory<MissingStreamWait>()},
          },
      .cast = cast,
      .connect =
          [before_run](const ClusterRequest& request) {
            if (before_run != nullptr) {
              before_run(request.seed, request.peers);
            }
            return connect(request);
          },
      .compose =
          [wrap_codec](const CodecSpec& spec, const CodecFactory& codec) {
            return compose<DeviceArithmetic>(spec, wrap_codec(codec));
          },
      .on_gpu = true,
  };
  std::vector<DeviceMethod> methods;
  register_all(methods);
  for (const auto& [method, codec] : methods) {
    backend.codecs[method] = codec;
  }
  return backend;
}

}  // namespace gradrig::gpu
