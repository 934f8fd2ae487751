#pragma once

#include <memory>
#include <vector>

#include "compressors/codecs/exchanges.hpp"
#include "sim/subject/backend.hpp"

namespace gradrig {

/// The hook of a design, on any back end. It adds the memory, agrees on which units to skip,
/// exchanges the messages, and updates the memory.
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

}  // namespace gradrig
