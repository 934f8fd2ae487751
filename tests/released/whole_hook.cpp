// A plugin with a hook of its own, one whose contract it does not keep, and a codec that overruns.
#include <cstdlib>
#include <gradrig/hook.hpp>
#include <gradrig/plugin.hpp>

namespace {

using gradrig::Bucket;
using gradrig::Group;

class Total final : public gradrig::Hook {
 public:
  explicit Total(bool divides) : divides_(divides) {}

  gradrig::Task reduce(Bucket& bucket, Group& group) override {
    std::vector<double> values = bucket.buffer.values();
    for (double& value : values) {
      value /= divides_ ? group.size() : 1;
    }
    bucket.buffer.write(0, values);
    co_await group.all_reduce(bucket.buffer);
  }

 private:
  bool divides_;
};

class Overruns final : public gradrig::Codec {
 public:
  explicit Overruns(const gradrig::HookSetup& setup)
      : in_encode_(setup.options.flag("in_encode")) {}

  void encode(const gradrig::Piece& /*piece*/, const gradrig::Tensor& /*values*/,
              const gradrig::Tensor& message) override {
    static_cast<char*>(message.data())[in_encode_ ? 1 : 0] = 0;
  }
  void decode(const gradrig::Piece& piece, const gradrig::Tensor& /*message*/, float /*sign*/,
              const gradrig::Tensor& sum) override {
    static_cast<float*>(sum.data())[piece.size] += 0.0F;
  }

 private:
  bool in_encode_;
};

}  // namespace

GRADRIG_PLUGIN(plugin) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment
  const char* sample = std::getenv("SAMPLE");
  plugin.designs.push_back(
      {"overruns",
       "",
       {{"in_encode", gradrig::Option::Flag{}, "true", "", {sample == nullptr ? "true" : sample}}},
       [](const auto& /*options*/, const auto& /*piece*/) { return gradrig::Format{.bytes = 1}; }});
  plugin.codecs["overruns"] = gradrig::make_codec<Overruns>;
  for (const bool divides : {true, false}) {
    const std::string name = divides ? "mean" : "sum";
    plugin.compressors.push_back({name, "", {}, gradrig::allreduce_promise});
    plugin.hooks[name] = [=](const gradrig::HookSetup& /*setup*/) {
      return std::make_unique<Total>(divides);
    };
  }
}
