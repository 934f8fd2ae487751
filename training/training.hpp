// Data-parallel training of a small classifier, through the simulator and a hook.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "datasets/formats/samples_csv.hpp"
#include "sim/step/summary.hpp"
#include "sim/subject/simulation.hpp"

namespace gradrig {

struct TrainingSettings {
  int epochs = 30;
  int batch_size = 16;  ///< On each rank.
  int hidden = 128;
  /// By default 0.05, or 0.001 for a hook that gives only signs.
  std::optional<double> learning_rate{};
  /// Ignored if the hook's result has its own momentum, or is only signs.
  double momentum = 0.9;
};

/// The model, the split and the steps that the settings give. One sample in five is held out.
struct TrainingPlan {
  /// Throws InputError if the samples are too few for one step.
  TrainingPlan(const Samples& samples, const TrainingSettings& settings, int ranks);

  TrainingSettings settings;
  Model model;
  std::int64_t held_out;
  int steps_per_epoch;
};

struct Epoch {
  double loss;  ///< On all the training samples, at the epoch's end.
  double held_out_loss;
  double accuracy;          ///< On the held-out samples.
  std::int64_t bytes_sent;  ///< By one rank, so far.
};

struct Training {
  std::vector<Epoch> epochs;
  RunSummary run;
  int skipped_steps = 0;  ///< The steps whose result was not finite.
};

struct TrainingObserver {
  std::function<void(const GradientKey&, const Tensor&)> on_gradient =
      [](const GradientKey& /*key*/, const Tensor& /*gradient*/) {};
  std::function<void(const Step&)> on_step = [](const Step& /*step*/) {};
  Detail detail = Detail::first_rank_results;
};

/// The scenario has the plan's model, and gives the ranks, the steps, DDP's settings and the seed.
/// Under a hook, all ranks share one set of weights, which takes rank 0's results. An optimiser is
/// scored by the mean of its ranks' weights. A fault ends the training.
Training train(const Samples& samples, const TrainingPlan& plan, const Scenario& scenario,
               const Subject& subject, const TrainingObserver& observer = {});

}  // namespace gradrig
