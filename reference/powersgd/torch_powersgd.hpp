#pragma once

#include <gradrig/contract.hpp>

#include "compressors/powersgd/plan.hpp"

namespace gradrig::reference {

/// PyTorch's `powerSGD_hook`, faults included. Above all, its state is keyed by bucket index,
/// which a rebuild gives a new meaning. It follows the simulated DDP's version.
class TorchPowerSgd final : public Hook {
 public:
  explicit TorchPowerSgd(const HookSetup& setup);

  Task reduce(Bucket& bucket, Group& group) override;

 private:
  Task compress(Bucket& bucket, Group& group);
  void add_residual(const Bucket& bucket);
  std::pair<Tensor, Tensor> factors(const Plan& plan, Bucket& bucket);
  void orthonormalize(const Tensor& factor, std::int64_t columns) const;
  void count_iteration(const Bucket& bucket);

  PowerSgdOptions options_;
  DdpVersion version_;
  State& state_;
  TorchSeeds seeds_;
};

/// What PyTorch's documentation guarantees, which is more than its hook delivers.
Guarantees torch_powersgd_guarantees(const BucketInfo& info);

}  // namespace gradrig::reference
