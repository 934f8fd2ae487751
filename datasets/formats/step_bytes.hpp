#pragma once

#include <gradrig/step.hpp>
#include <string>

namespace gradrig {

/// A serialised value for another process of the same build. It is not a file format.
struct Packed {
  std::string bytes{};
  std::vector<Tensor> tensors{};  ///< Large tensors, kept apart to avoid copying them.
};

/// Packs everything that a Run returns for a step.
Packed pack(const Step& step);
Step unpack_step(const Packed& packed);

/// For a trace, packs only which gradients exist, since each step carries their values.
Packed pack(const Scenario& scenario);
Scenario unpack_scenario(const Packed& packed);

}  // namespace gradrig
