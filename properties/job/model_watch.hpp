#pragma once

#include "properties/job/step_check.hpp"
#include "sim/collectives/cost.hpp"

namespace gradrig::job {

/// A value by step. Once it is long, each point is the mean of ever more steps.
class Curve {
 public:
  /// A value that is not finite is left out.
  void add(int step, double value);
  /// Each is the first of its steps, and their mean.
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
  Curve loss{};         ///< In the mean over the ranks.
  Curve error{};        ///< ‖result − mean‖ / ‖mean‖, over the model.
  Exchange exchange{};  ///< The latest.
  std::vector<PropertyResult> properties{};
};

/// Holds one model of a job to the properties, a step at a time.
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
