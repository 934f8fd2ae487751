#pragma once

#include "properties/state/found_state.hpp"

namespace gradrig {

/// A fast proof of conservation for a black box with a plain, visible residual. It reads each step
/// once and copies no tensor, so it suits a whole model. If it does not hold, only the property
/// `conservation` can say whether anything is lost.
class PlainResidual {
 public:
  void add(const Step& step);

  /// Whether, in every step and element, result + new residual = gradient + old residual.
  [[nodiscard]] bool holds() const { return holds_; }

 private:
  /// A parameter's mean residual is `scale` times the sum of these tensors.
  struct Kept {
    std::vector<Tensor> by_rank{};
    double scale = 0;
  };

  [[nodiscard]] static std::vector<Kept> candidates(const Step& step, const ParameterPlace& place);
  [[nodiscard]] static bool balances(const BucketStep& bucket, const Slot& slot, const Kept& before,
                                     const Kept& after, double bound);

  std::map<int, Kept> kept_;
  bool holds_ = true;
};

}  // namespace gradrig
