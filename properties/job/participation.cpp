#include <fmt/format.h>

#include <Eigen/Dense>
#include <algorithm>
#include <map>

#include "properties/job/step_check.hpp"

namespace gradrig::job {
namespace {

constexpr std::int64_t kMostElements = 4096;
constexpr std::int64_t kElementsForEachRank = 16;
constexpr int kFewestStepsAbsent = 3;

/// Each rank's least-squares weight in a result, and how far the fit's remainder could move it.
struct Weights {
  Eigen::VectorXd fitted;
  Eigen::VectorXd errors;
};

std::optional<Weights> weights_in(const WatchedStep& step, const ParameterMeans& parameter) {
  const Slot& slot = *parameter.slot;
  const auto ranks = std::ssize(step.ranks);
  const std::int64_t stride = divide_up(slot.size, kMostElements);
  const auto sample = [&](const std::vector<double>& values) -> Eigen::VectorXd {
    return Eigen::Map<const Eigen::VectorXd, 0, Eigen::InnerStride<>>(
        values.data(), slot.size / stride, Eigen::InnerStride<>(stride));
  };
  Eigen::MatrixXd gradients(slot.size / stride, ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    const Tensor& input = step.ranks[rank].buckets[parameter.bucket->index].input;
    gradients.col(rank) = sample(input.slice(slot.offset, slot.size).values());
  }
  const Eigen::MatrixXd gram = gradients.transpose() * gradients;
  const Eigen::LLT<Eigen::MatrixXd> solver(gram);
  if (solver.info() != Eigen::Success) {
    return std::nullopt;  // Some ranks have the same gradients, or none.
  }
  const Eigen::VectorXd result = sample(parameter.result);
  const Eigen::VectorXd fitted = solver.solve(gradients.transpose() * result);
  const double rest =
      (result - (gradients * fitted)).norm() + (parameter.rounding.relative * result.norm());
  const Eigen::MatrixXd inverse = solver.solve(Eigen::MatrixXd::Identity(ranks, ranks));
  return Weights{fitted, 3 * rest * inverse.diagonal().cwiseSqrt()};
}

/// Only a nearly exact result shows each rank's weight. A rank that reappears later was only not
/// selected.
class ParticipationCheck final : public StepCheck {
 public:
  void add(const StepMeans& means) override {
    const WatchedStep& step = means.step;
    if (!means.is_plain() || step.ranks.size() == 1) {
      return;
    }
    const ParameterMeans& largest = *std::ranges::max_element(
        means.parameters, {}, [](const ParameterMeans& each) { return each.slot->size; });
    const std::optional<Weights> weights =
        largest.slot->size < kElementsForEachRank * std::ssize(step.ranks)
            ? std::nullopt
            : weights_in(step, largest);
    if (!weights) {
      return;
    }
    const double half = weights->fitted.mean() / 2;
    for (int place = 0; place < std::ssize(step.ranks); ++place) {
      const int rank = step.ranks[place].rank;
      if (std::abs(weights->fitted[place]) + weights->errors[place] < half) {
        ++absences_.try_emplace(rank, Absence{step.number(), largest.slot->name})
              .first->second.steps;
      } else if (weights->fitted[place] > weights->errors[place] && absences_.contains(rank)) {
        absences_[rank].has_ended = true;
      }
    }
    steps_ += weights->errors.maxCoeff() < half ? 1 : 0;
  }

  [[nodiscard]] PropertyResult conclude() const override {
    PropertyResult result{"participation", steps_};
    const auto has_ended = [](const auto& entry) { return entry.second.has_ended; };
    if (std::ranges::any_of(absences_, has_ended)) {
      result.remark = "the ranks take turns";
      return result;
    }
    for (const auto& [rank, absence] : absences_) {
      if (absence.steps >= kFewestStepsAbsent) {
        result.problems.resize(1, {.property = "participation",
                                   .code = "rank-ignored",
                                   .message = "a rank's gradient does not reach the result",
                                   .step = absence.since,
                                   .parameter = absence.parameter});
        result.problems.front().ranks.push_back(rank);
      }
    }
    return result;
  }

 private:
  struct Absence {
    int since = 0;
    std::string parameter;
    int steps = 0;
    bool has_ended = false;
  };

  std::map<int, Absence> absences_;
  std::int64_t steps_ = 0;
};

}  // namespace

std::unique_ptr<StepCheck> watch_participation() { return std::make_unique<ParticipationCheck>(); }

}  // namespace gradrig::job
