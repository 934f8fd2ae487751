#pragma once

#include <Eigen/Core>
#include <gradrig/codec.hpp>

#include "sim/subject/backend.hpp"

namespace gradrig {

/// A compressor or an optimiser that is one file in methods/, and perhaps one in gpu/methods/.
/// Each file registers its own, and needs no line anywhere else.
struct Method {
  Compressor compressor;
  /// Its hook on a back end. Empty if it has none there.
  std::function<HookFactory(const Backend&)> hook;
};

void register_all(std::vector<Method>& all);

namespace reference {

const std::vector<Method>& methods();

/// What a value must come back as.
struct Expected {
  double value;
  double bound = 0;
};

/// A codec's definition, written a second time, for a block of finite values.
using CodecLaw = std::vector<Expected> (*)(const Options&, const Chunk&,
                                           const Eigen::ArrayXd& block);

/// The spec must be static. The GPU's codec is the one of the same name. The law's blocks are the
/// format's, or whole chunks if the scale is measured.
Method codec_method(const CodecSpec& spec, const CodecFactory& codec, CodecLaw law);

/// For a hook that has no GPU code.
Method reference_method(Compressor compressor, const HookFactory& hook);

}  // namespace reference
}  // namespace gradrig
