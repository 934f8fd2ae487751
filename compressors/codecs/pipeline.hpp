#pragma once

#include <memory>
#include <vector>

#include "compressors/codecs/exchanges.hpp"
#include "compressors/codecs/specs.hpp"
#include "sim/subject/backend.hpp"

namespace gradrig {

/// The hook of a design, on any back end: recall, agree on what to skip, exchange, remember.
class Pipeline final : public Hook {
 public:
  /// `exchange`, if given, replaces the one that the options choose.
  Pipeline(const HookSetup& setup, const CodecSpec& spec, std::unique_ptr<Codec> codec,
           std::unique_ptr<Arithmetic> arithmetic, Exchange exchange = {});
  Task reduce(Bucket& bucket, Group& group) override;

 private:
  Task compress(BucketContext& context);

  HookSetup setup_;
  Composition parts_;
  std::unique_ptr<Codec> codec_;
  std::unique_ptr<Arithmetic> arithmetic_;
  Exchange exchange_;
};

/// `ArithmeticType` is made from a HookSetup. The design must outlive the hooks.
template <typename ArithmeticType>
HookFactory compose(const CodecSpec& spec, const CodecFactory& codec) {
  return [&spec, codec](const HookSetup& setup) {
    return std::make_unique<Pipeline>(setup, spec, codec(setup),
                                      std::make_unique<ArithmeticType>(setup));
  };
}

/// Adds a hook for each codec, which has the name of a built-in design.
inline void compose_all(ByName<HookFactory>& hooks, const decltype(Backend::compose)& make_hook,
                        const std::vector<ByName<CodecFactory>>& families) {
  for (const ByName<CodecFactory>& family : families) {
    for (const auto& [name, codec] : family) {
      hooks[name] = make_hook(spec_named(name), codec);
    }
  }
}

}  // namespace gradrig
