#include "properties/job/model_watch.hpp"

#include <algorithm>
#include <cmath>

#include "sim/base/vectors.hpp"

namespace gradrig::job {
namespace {

constexpr std::size_t kMostPoints = 1024;

double relative_error(const StepMeans& means) {
  double error = 0;
  double size = 0;
  for (const ParameterMeans& parameter : means.parameters) {
    error = std::hypot(error, distance(parameter.result, parameter.mean));
    size = std::hypot(size, norm(parameter.mean));
  }
  return error / size;
}

}  // namespace

void Curve::add(int step, double value) {
  if (!std::isfinite(value)) {
    return;
  }
  std::vector<Bin> added{{step, value, 1}};
  if (bins_.size() == kMostPoints) {
    width_ *= 2;
    added.insert(added.begin(), bins_.begin(), bins_.end());
    bins_.clear();
  }
  for (const Bin& bin : added) {
    if (bins_.empty() || bins_.back().step / width_ != bin.step / width_) {
      bins_.push_back({bin.step, 0, 0});
    }
    bins_.back().sum += bin.sum;
    bins_.back().count += bin.count;
  }
}

std::vector<std::pair<double, double>> Curve::points() const {
  std::vector<std::pair<double, double>> all;
  all.reserve(bins_.size());
  for (const Bin& bin : bins_) {
    all.emplace_back(bin.step, bin.sum / bin.count);
  }
  return all;
}

ModelWatch::ModelWatch() {
  for (const auto start : {watch_agreement, watch_direction, watch_gain, watch_participation,
                           watch_conservation, watch_overflow}) {
    checks_.push_back(start());
  }
}

void ModelWatch::add(const WatchedStep& step) {
  if (step.is_only_weights && step.ranks.front().weights.empty()) {
    return;
  }
  result_.name = step.model;
  result_.hook = step.hook;
  result_.ranks = static_cast<int>(step.ranks.size());
  if (step.is_only_weights) {
    checks_.front()->add(StepMeans(step, false));  // Agreement.
    return;
  }
  std::vector<int> steps;
  double loss = 0;
  for (const RankStep& rank : step.ranks) {
    steps.push_back(rank.step);
    loss += rank.loss / static_cast<double>(step.ranks.size());
  }
  const auto is_next = [](int now, int before) { return now == before + 1; };
  const StepMeans means(step, std::ranges::equal(steps, latest_steps_, is_next));
  latest_steps_ = steps;
  for (const std::unique_ptr<StepCheck>& check : checks_) {
    check->add(means);
  }
  ++result_.steps;
  result_.loss.add(step.number(), loss);
  result_.error.add(step.number(), relative_error(means));
  if (!step.calls.empty() && means.results_are_finite) {
    note_exchange(step);
  }
  latest_exchange_ = step.calls.empty() ? latest_exchange_ : step.number();
}

void ModelWatch::note_exchange(const WatchedStep& step) {
  const auto is_shard = [](const RankBucket& bucket) { return bucket.start > 0; };
  result_.exchange = {step.calls, step.layout, std::max(step.number() - latest_exchange_, 1),
                      std::ranges::any_of(step.ranks.back().buckets, is_shard)
                          ? Collective::reduce_scatter
                          : Collective::all_reduce};
}

ModelResult ModelWatch::conclude() const {
  ModelResult result = result_;
  for (const std::unique_ptr<StepCheck>& check : checks_) {
    for (Problem& problem : result.properties.emplace_back(check->conclude()).problems) {
      problem.model = result.name;
      if (problem.code != "weights-differ") {
        problem.lines.insert(problem.lines.end(), result.hook.begin(), result.hook.end());
      }
    }
  }
  // If something failed, the warnings most likely have the same cause.
  const auto is_warning = [](const Problem& problem) { return !problem.excuse.empty(); };
  const auto fails = [&](const PropertyResult& each) {
    return !std::ranges::all_of(each.problems, is_warning);
  };
  if (std::ranges::any_of(result.properties, fails)) {
    for (PropertyResult& property : result.properties) {
      std::erase_if(property.problems, is_warning);
    }
  }
  return result;
}

}  // namespace gradrig::job
