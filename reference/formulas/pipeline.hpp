#pragma once

#include "reference/formulas/codecs.hpp"

namespace gradrig::reference {

/// Adds an independent formula for the step to a built-in codec's contract. It computes all ranks
/// at once, with no collective. `spec` must outlive the result.
Contract with_pipeline_formula(Contract contract, const CodecSpec& spec, const CodecFactory& codec,
                               const CodecLaws& laws);

}  // namespace gradrig::reference
