#pragma once

#include "reference/formulas/codecs.hpp"
#include "sim/subject/backend.hpp"

namespace gradrig {

/// A compressor or an optimiser that is one file in methods/, and perhaps one in gpu/methods/.
/// Each file registers its own, and needs no line anywhere else.
struct Method {
  Compressor compressor;
  /// Its hook on a back end. Empty if it has none there.
  std::function<HookFactory(const Backend&)> hook;
  /// For a codec: its design, and the reference's code.
  std::shared_ptr<const CodecSpec> spec{};
  CodecFactory codec{};
};

void register_all(std::vector<Method>& all);

namespace reference {

const std::vector<Method>& methods();

/// Throws InputError for an unknown name.
const Method& method_named(std::string_view name);

/// The GPU back ends use their codec of the same name.
Method codec_method(CodecSpec design, const CodecFactory& codec, const CodecLaws& laws);

/// For a hook that has no GPU code.
Method reference_method(Compressor compressor, const HookFactory& hook);

}  // namespace reference
}  // namespace gradrig
