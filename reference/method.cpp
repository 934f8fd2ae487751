#include "reference/method.hpp"

#include "reference/contracts/pipeline_contract.hpp"
#include "reference/formulas/pipeline.hpp"

namespace gradrig::reference {

const std::vector<Method>& methods() {
  static const std::vector<Method> registered = [] {
    std::vector<Method> all;
    register_all(all);
    return all;
  }();
  return registered;
}

Method codec_method(const CodecSpec& spec, const CodecFactory& codec) {
  Compressor compressor = compressor_of(spec);
  compressor.contract = with_pipeline_formula(compressor.contract, spec, codec, true);
  return {std::move(compressor), [&spec, codec](const Backend& backend) {
            if (!backend.on_gpu) {
              return backend.compose(spec, codec);
            }
            const auto found = backend.codecs.find(spec.name);
            return found == backend.codecs.end() ? HookFactory()
                                                 : backend.compose(spec, found->second);
          }};
}

Method reference_method(Compressor compressor, const HookFactory& hook) {
  return {std::move(compressor),
          [hook](const Backend& backend) { return backend.on_gpu ? HookFactory() : hook; }};
}

}  // namespace gradrig::reference
