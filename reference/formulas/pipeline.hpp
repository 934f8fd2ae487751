#pragma once

#include "reference/formulas/codecs.hpp"

namespace gradrig::reference {

/// Adds to the contract of a built-in codec its step, written a second time: for all ranks at once,
/// with no collective. `spec` must outlive the result.
Contract with_pipeline_formula(Contract contract, const CodecSpec& spec, const CodecFactory& codec,
                               const CodecLaws& laws);

}  // namespace gradrig::reference
