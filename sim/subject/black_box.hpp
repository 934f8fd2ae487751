// A hook that runs under a DDP of its own, as a PyTorch hook does. Its state is out of sight and it
// has no contract, so its promises come from what the user expects and from what it is seen to do.
#pragma once

#include <functional>
#include <gradrig/group.hpp>
#include <memory>
#include <string>
#include <vector>

#include "sim/collectives/collective.hpp"
#include "sim/scenario/scenario.hpp"
#include "sim/step/bucket_step.hpp"

namespace gradrig {

struct Expectations {
  bool error_feedback = false;
  bool lossless = false;
  bool unbiased = false;
  bool overflow_safe = false;

  /// Throws InputError for an unknown word.
  static Expectations of(const std::vector<std::string>& words);
};

using GradientSource = std::function<void(const GradientKey&, const Tensor& gradient)>;

/// One scenario under the foreign DDP.
class ForeignRun {
 public:
  virtual ~ForeignRun() = default;
  /// Fills in the step's layout, inputs, results and the hook's collectives, or else its fault.
  /// Throws UnsupportedError for what cannot be run.
  virtual void run(Step& step, const GradientSource& gradients, std::uint64_t schedule_seed) = 0;
};

struct Foreign {
  Expectations expected;
  std::function<std::unique_ptr<ForeignRun>(const Scenario&)> start;
  /// Runs that had to be given up on. Each takes seconds, so a search must not repeat them freely.
  int hangs = 0;
  /// Gradients handed over so far, plus one for each rank's step. Time goes by this.
  std::int64_t work = 0;
};

/// Issues a call that keeps its own operands and names its own bucket.
Work issue_foreign(Group& group, const Call& call);

/// All that can be promised without seeing the hook run. It compresses from iteration `warm_up`.
Guarantees foreign_guarantees(const Expectations& expected, const BucketInfo& info, int warm_up);

/// Gives each step of one run its promises.
class ForeignContract {
 public:
  explicit ForeignContract(const Expectations& expected) : expected_(expected) {}
  void complete(Step& step, const Model& model);

 private:
  Expectations expected_;
  bool overflowed_ = false;  ///< A gradient has been inf or NaN.
  bool spoiled_ =
      false;  ///< Gradients that were out of range have given a result that is not finite.
};

}  // namespace gradrig
