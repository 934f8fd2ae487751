#include <emulator_api.h>

#include <gradrig/codec.hpp>

#include "emulator/controls.hpp"
#include "gpu/registry.hpp"

namespace gradrig::gpu {
namespace {

/// Confines kernels to the codec's slices, since an overrun would otherwise hit a neighbour unseen.
class ConfinedCodec final : public Codec {
 public:
  explicit ConfinedCodec(std::unique_ptr<Codec> inner) : inner_(std::move(inner)) {}

  void measure(const Chunk& chunk, const Tensor& values) override {
    const Confinement confined({chunk.own_scale, chunk.scale, values});
    inner_->measure(chunk, values);
  }

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    const Confinement confined({chunk.own_scale, chunk.scale, values, message});
    inner_->encode(chunk, values, message);
  }

  void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum) override {
    const Confinement confined({chunk.own_scale, chunk.scale, message, sum});
    inner_->decode(chunk, message, sign, sum);
  }

 private:
  struct Confinement {
    Confinement(std::initializer_list<Tensor> tensors) {
      std::vector<Slice> slices;
      for (const Tensor& tensor : tensors) {
        slices.emplace_back(static_cast<const std::byte*>(tensor.data()), tensor.bytes());
      }
      confine_kernels(std::move(slices));
    }
    Confinement(const Confinement&) = delete;
    Confinement& operator=(const Confinement&) = delete;
    ~Confinement() { confine_kernels({}); }
  };

  std::unique_ptr<Codec> inner_;
};

CodecFactory confined(const CodecFactory& codec) {
  return [codec](const HookSetup& setup) { return std::make_unique<ConfinedCodec>(codec(setup)); };
}

std::vector<Fault> findings_as_faults() {
  std::vector<Fault> faults;
  for (const KernelFinding& finding : take_findings()) {
    const std::vector<std::string> lines = finding.details();
    faults.push_back({.message = finding.title(),
                      .source_lines = lines,
                      .excuse = finding.is_warning ? lines.front() : "",
                      .code = finding.kind});
  }
  if (!detects_races()) {
    faults.push_back({.message = "races and reads of unwritten memory were not looked for",
                      .excuse = "--no-race-detection was given"});
  } else if (has_skipped_repeats()) {
    faults.push_back({.message = "races and reads of unwritten memory were looked for only in the "
                                 "first launch of each kernel and shape",
                      .excuse = "the model is large, and check looks in every launch"});
  }
  return faults;
}

}  // namespace
}  // namespace gradrig::gpu

extern "C" __attribute__((visibility("default"))) const gradrig::Backend* gradrig_backend() {
  static const gradrig::Backend backend = [] {
    gradrig::Backend made =
        gradrig::gpu::make_backend("cuda-emulated", begin_run, gradrig::gpu::confined);
    made.connect = [connect = made.connect](const gradrig::ClusterRequest& request) {
      detect_races(request.race_detection != gradrig::RaceDetection::none);
      std::unique_ptr<gradrig::Cluster> cluster = connect(request);
      if (request.race_detection == gradrig::RaceDetection::first_launches) {
        record_only_first_launches();
      }
      return cluster;
    };
    made.take_findings = gradrig::gpu::findings_as_faults;
    return made;
  }();
  return &backend;
}
