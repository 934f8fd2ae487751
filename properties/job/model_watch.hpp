#pragma once

#include "properties/job/step_check.hpp"
#include "sim/collectives/cost.hpp"

namespace gradrig::job {

/// A value for each step. Once the curve is long, each point averages more and more steps.
class Curve {
 public:
  /// A value that is not finite is left out.
  void add(int step, double value);
  /// Each point is the first step that it covers, and the mean value.
  [[nodiscard]] std::vector<std::pair<double, double>> points() const;

 private:
  struct Bin {
    int step;
    double sum;
    int count;
  };

  std::vector<Bin> bins_;
  int width_ = 1;
};

struct ModelResult {
  std::string name;
  std::vector<std::string> hook{};
  int ranks = 0;
  int steps = 0;
  Curve loss{};         ///< Averaged over the ranks.
  Curve error{};        ///< ‖result − mean‖ / ‖mean‖, over the model.
  Exchange exchange{};  ///< The latest.
  std::vector<PropertyResult> properties{};
};

/// Checks one model of a job against the properties, a step at a time.
class ModelWatch {
 public:
  ModelWatch();

  void add(const WatchedStep& step);
  [[nodiscard]] ModelResult conclude() const;

 private:
  void note_exchange(const WatchedStep& step);

  std::vector<std::unique_ptr<StepCheck>> checks_;
  ModelResult result_;
  std::vector<int> latest_steps_;
  int latest_exchange_ = -1;
};

}  // namespace gradrig::job
