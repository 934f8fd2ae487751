#include "training/training.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "sim/base/text.hpp"
#include "training/network.hpp"

namespace gradrig {
namespace {

enum Stream : std::uint8_t { kSplit, kWeights, kEpochs };

void shuffle(std::span<int> rows, const CounterRng& draws) {
  for (std::size_t left = rows.size(); left > 1; --left) {
    std::swap(rows[left - 1], rows[draws.bits(left) % left]);
  }
}

Batch rows_of(const Batch& all, std::span<const int> rows) {
  Batch batch{Weights(rows.size(), all.inputs.cols()), {}};
  for (const int row : rows) {
    batch.inputs.row(std::ssize(batch.labels)) = all.inputs.row(row);
    batch.labels.push_back(all.labels[row]);
  }
  return batch;
}

/// Each feature is centred and scaled by the training rows alone, and only then rounded to float32.
Batch standardised(const Samples& samples, std::span<const int> training_rows) {
  const Eigen::Index rows = std::ssize(samples.labels);
  const Eigen::Map<const Eigen::ArrayXXd> by_feature(samples.values.data(), samples.features, rows);
  Batch all{Weights(rows, samples.features), samples.labels};
  for (Eigen::Index j = 0; j < samples.features; ++j) {
    const Eigen::ArrayXd feature = by_feature.row(j);
    const Eigen::ArrayXd training = feature(training_rows);
    const double mean = training.mean();
    const double deviation = std::sqrt((training - mean).square().mean());
    all.inputs.col(j) = ((feature - mean) / (deviation > 0 ? deviation : 1)).cast<float>();
  }
  return all;
}

/// SGD with momentum, on the results of a hook.
class Sgd {
 public:
  Sgd(Network& network, const TrainingSettings& settings, bool has_contract)
      : network_(network),
        settings_(settings),
        has_contract_(has_contract),
        velocities_(network.parameters) {
    for (Weights& velocity : velocities_) {
      velocity.setZero();
    }
  }

  void apply(const Step& step) {
    const std::vector<BucketRecord>& buckets = step.ranks.front().buckets;
    for (const BucketLayout& bucket : *step.layout) {
      const Guarantees& guarantees = step.guarantees[bucket.index];
      // A black box also promises only a direction, but is seldom a vote.
      const bool is_vote = has_contract_ && guarantees.direction_only;
      const double rate = settings_.learning_rate.value_or(is_vote ? 0.001 : 0.05);
      const double momentum = guarantees.ledger || is_vote ? 0 : settings_.momentum;
      const Tensor results = buckets[bucket.index].result.copy_as(DType::float32);
      for (const Slot& slot : bucket.slots) {
        Weights& velocity = velocities_[slot.id];
        velocity *= static_cast<float>(momentum);
        velocity += Eigen::Map<const Weights>(
            static_cast<const float*>(results.slice(slot.offset, slot.size).data()),
            velocity.rows(), velocity.cols());
        network_.parameters[slot.id] -= static_cast<float>(rate) * velocity;
      }
    }
  }

 private:
  Network& network_;
  const TrainingSettings& settings_;
  bool has_contract_;
  Network::Parameters velocities_;
};

bool has_overflowed(const Step& step) {
  return std::ranges::any_of(step.ranks.front().buckets, [](const BucketRecord& bucket) {
    return std::isinf(bucket.result.peak());
  });
}

/// Applies the mean over `ranks` of the weight changes that an optimiser has recorded.
Network moved(Network network, std::span<const RankRecord> ranks) {
  for (const RankRecord& rank : ranks) {
    for (std::size_t id = 0; id < network.parameters.size(); ++id) {
      Weights& weights = network.parameters[id];
      const Tensor change = rank.buckets[id].weights.value_or(Tensor()).copy_as(DType::float32);
      weights += Eigen::Map<const Weights>(static_cast<const float*>(change.data()), weights.rows(),
                                           weights.cols()) /
                 static_cast<float>(ranks.size());
    }
  }
  return network;
}

}  // namespace

TrainingPlan::TrainingPlan(const Samples& samples, const TrainingSettings& settings, int ranks)
    : settings(settings),
      model(Network::model(samples.features, settings.hidden, std::ssize(samples.classes))),
      held_out(divide_up(std::ssize(samples.labels), 5)),
      steps_per_epoch(
          static_cast<int>((std::ssize(samples.labels) - held_out) / ranks / settings.batch_size)) {
  if (steps_per_epoch == 0) {
    throw InputError(
        fmt::format("a step takes {} on each of {}, and there are only {} to train on; lower "
                    "--batch-size or --ranks",
                    counted(settings.batch_size, "row"), counted(ranks, "rank"),
                    with_commas(std::ssize(samples.labels) - held_out)));
  }
}

Training train(const Samples& samples, const TrainingPlan& plan, const Scenario& scenario,
               const Subject& subject, const TrainingObserver& observer) {
  std::vector<int> order(samples.labels.size());
  std::iota(order.begin(), order.end(), 0);
  shuffle(order, CounterRng(scenario.seed, kSplit));
  const std::span rows = std::span(order).subspan(plan.held_out);
  const Batch all = standardised(samples, rows);
  const Batch held_out = rows_of(all, std::span(order).first(plan.held_out));
  const Batch training_set = rows_of(all, rows);

  const Network initial(plan.model, CounterRng(scenario.seed, kWeights));
  Network network = initial;
  std::vector<Network> replicas;  // Only an optimiser's ranks can have weights of their own.
  Sgd sgd(network, plan.settings, subject.capabilities().has_contract);
  std::vector<Network::Parameters> gradients(scenario.ranks);
  Simulation simulation(scenario, subject, {observer.detail});
  simulation.take_gradients_from([&](const GradientKey& key, const Tensor& gradient) {
    const Eigen::VectorXd values =
        gradients[key.rank][key.parameter].reshaped<Eigen::RowMajor>().cast<double>();
    gradient.write(0, std::span(values.data(), values.size()));
    observer.on_gradient(key, gradient);
  });

  Training training{{}, {simulation.transport()}};
  std::int64_t bytes_sent = 0;
  for (int iteration = 0; !simulation.done(); ++iteration) {
    const int in_epoch = iteration % plan.steps_per_epoch;
    if (in_epoch == 0) {
      shuffle(rows, CounterRng(scenario.seed, kEpochs, iteration));
    }
    for (int rank = 0; rank < scenario.ranks; ++rank) {
      const std::size_t size = plan.settings.batch_size;
      gradients[rank] =
          (replicas.empty() ? network : replicas[rank])
              .gradients(
                  rows_of(all, rows.subspan(((in_epoch * scenario.ranks) + rank) * size, size)));
    }
    const Step step = simulation.step();
    training.run.add(step);
    observer.on_step(step);
    if (step.fault) {
      break;
    }
    // As under a loss scaler, a step that is not finite is skipped.
    training.skipped_steps += has_overflowed(step) ? 1 : 0;
    if (has_weights(step)) {
      network = moved(initial, step.ranks);
      replicas.clear();
      for (const RankRecord& rank : step.ranks) {
        replicas.push_back(moved(initial, {&rank, 1}));
      }
    } else if (!has_overflowed(step)) {
      sgd.apply(step);
    }
    bytes_sent += training.run.iterations.back().bytes_sent;
    if (in_epoch + 1 == plan.steps_per_epoch) {
      const Score score = network.score(held_out);
      training.epochs.push_back(
          {network.score(training_set).loss, score.loss, score.accuracy, bytes_sent});
    }
  }
  return training;
}

}  // namespace gradrig
