#pragma once

#include <gradrig/step.hpp>
#include <string>

namespace gradrig {

/// For another process of the same build. It is no format for files.
struct Packed {
  std::string bytes{};
  std::vector<Tensor> tensors{};  ///< The large ones, which are not worth a copy into the bytes.
};

/// All that a Run gives.
Packed pack(const Step& step);
Step unpack_step(const Packed& packed);

/// Of a trace it keeps only which gradients there are, since each step brings its own.
Packed pack(const Scenario& scenario);
Scenario unpack_scenario(const Packed& packed);

}  // namespace gradrig
