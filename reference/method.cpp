#include "reference/method.hpp"

#include <gradrig/eigen.hpp>
#include <gradrig/violation.hpp>

#include "reference/contracts/pipeline_contract.hpp"
#include "reference/formulas/pipeline.hpp"
#include "sim/base/text.hpp"

namespace gradrig::reference {
namespace {

using CodecLaw = decltype(CodecLaws::values);

/// Checks each round trip against the law. Only for `formula`, which decodes each message at once.
class Lawful final : public Codec {
 public:
  Lawful(const CodecSpec& spec, const Options& options, std::unique_ptr<Codec> codec, CodecLaw law)
      : spec_(spec), options_(options), codec_(std::move(codec)), law_(law) {}

  void measure(const Chunk& chunk, const Tensor& values) override {
    codec_->measure(chunk, values);
  }

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    values_ = floats_of(values).cast<double>();
    codec_->encode(chunk, values, message);
  }

  void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum) override {
    codec_->decode(chunk, message, sign, sum);
    const Format format = spec_.format(options_, chunk);
    const std::int64_t length = format.measured ? chunk.size : format.block;
    const std::int64_t end = values_.allFinite() ? chunk.size : 0;
    for (std::int64_t i = 0; i < end;) {
      const Eigen::ArrayXd block = values_.segment(i, std::min(length, chunk.size - i));
      for (const auto& [value, bound] : law_(options_, chunk, block)) {
        if (const float found = floats_of(sum)[i];
            found != static_cast<float>(value) && !(std::abs(found - value) <= bound)) {
          throw Violation({"codec", "a value does not come back as the codec's definition says"},
                          {.element = chunk.first + i}, Miss{value, found, bound});
        }
        ++i;
      }
    }
  }

 private:
  const CodecSpec& spec_;
  const Options& options_;
  std::unique_ptr<Codec> codec_;
  CodecLaw law_;
  Eigen::ArrayXd values_;
};

}  // namespace

const std::vector<Method>& methods() {
  static const std::vector<Method> registered = [] {
    std::vector<Method> all;
    register_all(all);
    return all;
  }();
  return registered;
}

const Method& method_named(std::string_view name) {
  const auto found = std::ranges::find(methods(), name, [](const Method& method) {
    return std::string_view(method.compressor.name);
  });
  if (found == methods().end()) {
    throw InputError("unknown method " + quote(name));
  }
  return *found;
}

Method codec_method(CodecSpec design, const CodecFactory& codec, const CodecLaws& laws) {
  const auto spec = std::make_shared<const CodecSpec>(std::move(design));
  const CodecFactory lawful = [spec, codec, law = laws.values](const HookSetup& setup) {
    return std::make_unique<Lawful>(*spec, setup.options, codec(setup), law);
  };
  Compressor compressor = compressor_of(*spec);
  compressor.contract = with_pipeline_formula(compressor.contract, *spec,
                                              laws.values != nullptr ? lawful : codec, laws);
  const auto hook = [spec, codec](const Backend& backend) {
    if (!backend.on_gpu) {
      return backend.compose(*spec, codec);
    }
    const auto found = backend.codecs.find(spec->name);
    return found == backend.codecs.end() ? HookFactory() : backend.compose(*spec, found->second);
  };
  return {std::move(compressor), hook, spec, codec};
}

Method reference_method(Compressor compressor, const HookFactory& hook) {
  return {std::move(compressor),
          [hook](const Backend& backend) { return backend.on_gpu ? HookFactory() : hook; }};
}

}  // namespace gradrig::reference
