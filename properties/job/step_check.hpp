// The properties of `check`, for steps that can only be watched. None keeps more than sums.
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
  std::string excuse{};  ///< Why it is only a warning, if it is.
  std::optional<int> step{};
  std::string parameter{};
  std::string model{};

  /// "step 3, 'head.weight' of DDP(Model), ranks 0, 1"
  [[nodiscard]] std::string place() const;
};

struct PropertyResult {
  std::string name;
  std::int64_t steps = 0;  ///< Those in which it was judged.
  std::vector<Problem> problems{};
  std::string remark{};
  bool is_in_doubt = false;  ///< The remark then says why.
};

class StepCheck {
 public:
  virtual ~StepCheck() = default;

  virtual void add(const StepMeans& means) = 0;
  /// At the job's end. Later steps may excuse what an earlier one seemed to show.
  [[nodiscard]] virtual PropertyResult conclude() const = 0;
};

std::unique_ptr<StepCheck> watch_agreement();
std::unique_ptr<StepCheck> watch_conservation();
std::unique_ptr<StepCheck> watch_direction();
std::unique_ptr<StepCheck> watch_gain();
std::unique_ptr<StepCheck> watch_overflow();
std::unique_ptr<StepCheck> watch_participation();

}  // namespace gradrig::job
