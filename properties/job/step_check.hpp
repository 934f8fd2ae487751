// The properties of `check`, for steps that gradrig can only observe. They keep only running sums.
#pragma once

#include <memory>

#include "properties/job/watched_step.hpp"

namespace gradrig::job {

/// One entry of a job's report.
struct Problem {
  std::string property;
  std::string code;
  std::string message;
  std::vector<std::string> lines{};
  std::vector<int> ranks{};
  std::string excuse{};  ///< If set, the problem is only a warning, and this says why.
  std::optional<int> step{};
  std::string parameter{};
  std::string model{};

  /// "step 3, 'head.weight' of DDP(Model), ranks 0, 1"
  [[nodiscard]] std::string place() const;
};

struct PropertyResult {
  std::string name;
  std::int64_t steps = 0;  ///< The steps in which the property was judged.
  std::vector<Problem> problems{};
  std::string remark{};
  bool is_in_doubt = false;  ///< If set, `remark` says why.
};

class StepCheck {
 public:
  virtual ~StepCheck() = default;

  virtual void add(const StepMeans& means) = 0;
  /// Called when the job ends, since later steps may explain what an earlier one seemed to show.
  [[nodiscard]] virtual PropertyResult conclude() const = 0;
};

std::unique_ptr<StepCheck> watch_agreement();
std::unique_ptr<StepCheck> watch_conservation();
std::unique_ptr<StepCheck> watch_direction();
std::unique_ptr<StepCheck> watch_gain();
std::unique_ptr<StepCheck> watch_overflow();
std::unique_ptr<StepCheck> watch_participation();

}  // namespace gradrig::job
