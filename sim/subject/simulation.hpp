#pragma once

#include <gradrig/subject.hpp>

#include "sim/scenario/layouts.hpp"
#include "sim/scenario/scenario.hpp"
#include "sim/subject/black_box.hpp"

namespace gradrig {

/// Throws InputError for an invalid scenario, and UnsupportedError if the subject refuses it.
void require_supported(const Scenario& scenario, const Subject& subject);

/// The states as a hook that follows the loss scale rescales them before `step`.
std::vector<RankState> in_loss_scale_of(const Step& step, const std::vector<RankState>& states);

/// Takes a subject through a scenario. It supplies the gradients, and completes each step with its
/// guarantees and with whichever of parameters and buckets the subject left out.
class Simulation {
 public:
  /// The subject must outlive this. Throws as require_supported() does.
  Simulation(Scenario scenario, const Subject& subject, const RunOptions& options = {});
  Simulation(Scenario scenario, const Subject&& subject, const RunOptions& options = {}) = delete;
  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;

  [[nodiscard]] bool done() const { return failed_ || iteration_ >= scenario_.iterations; }
  [[nodiscard]] int steps() const { return iteration_; }
  [[nodiscard]] bool failed() const { return failed_; }
  [[nodiscard]] std::string transport() const { return run_->transport(); }

  /// `twin` is the same iteration of a run with the same gradients. It saves making them again.
  Step step(const Step* twin = nullptr);

  /// From now on `source` writes the gradients, in place of the scenario.
  void take_gradients_from(GradientSource source) { source_ = std::move(source); }
  /// From now on `change` sees each step before the caller does.
  void observe_through(std::function<void(Step&)> change) { change_ = std::move(change); }
  void load(const std::vector<RankState>& states) { run_->load(states); }

 private:
  Step run_step(const StepInput& input);
  void add_guarantees(Step& step);

  Scenario scenario_;
  const Subject& subject_;
  Detail detail_;
  GradientSource source_;
  std::function<void(Step&)> change_;
  std::unique_ptr<Run> run_;
  std::optional<BlackBoxContract> black_box_;
  std::shared_ptr<const Layout> layout_;
  int iteration_ = 0;
  bool failed_ = false;
};

}  // namespace gradrig
