#include "datasets/recording.hpp"

#include <fmt/format.h>

#include <limits>

#include "sim/base/text.hpp"

namespace gradrig {

void require_within_limits(std::int64_t iteration, std::int64_t rank, std::size_t parameters) {
  if (rank >= kMaxRanks) {
    throw InputError(
        fmt::format("rank {} is past the limit of {} ranks", rank, with_commas(kMaxRanks)));
  }
  if (iteration >= kMaxIterations) {
    throw InputError(fmt::format("iteration {} is past the limit of {}", iteration,
                                 with_commas(kMaxIterations)));
  }
  if (parameters > kMaxParameters) {
    throw InputError(
        fmt::format("the file is past the limit of {} parameters", with_commas(kMaxParameters)));
  }
}

void RecordingBuilder::declare(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (ids_.contains(name)) {
      throw InputError(fmt::format("the list of parameters has {} twice", quote(name)));
    }
    id_of(name);
  }
  declared_ = true;
}

int RecordingBuilder::id_of(const std::string& name) {
  const auto [entry, is_new] = ids_.try_emplace(name, ids_.size());
  if (is_new && declared_) {
    throw InputError(fmt::format("{} is not in the list of parameters", quote(name)));
  }
  parameters_.resize(ids_.size());
  return entry->second;
}

void RecordingBuilder::add(std::int64_t iteration, std::int64_t rank, const Parameter& parameter,
                           Tensor gradient) {
  const int id = id_of(parameter.name);
  require_within_limits(iteration, rank, ids_.size());
  std::optional<Parameter>& known = parameters_[id];
  if (known && *known != parameter) {
    const GradientKey other = std::ranges::find(trace_, id, [](const auto& entry) {
                                return entry.first.parameter;
                              })->first;
    throw InputError(
        fmt::format("{} is {} {} here, but {} {} elsewhere, as in iteration {} on rank {}",
                    quote(parameter.name), shape_text(parameter.shape), name_of(parameter.dtype),
                    shape_text(known->shape), name_of(known->dtype), other.iteration, other.rank));
  }
  known = parameter;
  const GradientKey key{static_cast<int>(iteration), static_cast<int>(rank), id};
  if (!trace_.emplace(key, std::move(gradient)).second) {
    throw InputError(fmt::format("rank {} has two gradients for {} in iteration {}", rank,
                                 quote(parameter.name), iteration));
  }
}

Recording RecordingBuilder::finish(const std::optional<std::vector<std::string>>& ready_order) {
  if (trace_.empty()) {
    throw InputError("the trace holds no gradients");
  }
  std::vector<Parameter> parameters(parameters_.size());
  for (const auto& [name, id] : ids_) {
    const std::optional<Parameter>& parameter = parameters_[id];
    if (!parameter) {
      throw InputError(
          fmt::format("{} never has a gradient, so its shape is unknown; record zeros "
                      "for it once, or take it off the list of parameters",
                      quote(name)));
    }
    parameters[id] = *parameter;
  }
  Scenario scenario{Model::sequential(std::move(parameters))};
  if (ready_order) {
    declared_ = true;
    scenario.model.ready_order.clear();
    for (const std::string& name : *ready_order) {
      scenario.model.ready_order.push_back(id_of(name));
    }
  }
  validate(scenario.model);

  scenario.iterations = trace_.rbegin()->first.iteration + 1;
  scenario.ranks = 1;
  for (const auto& [key, gradient] : trace_) {
    scenario.ranks = std::max(scenario.ranks, key.rank + 1);
  }
  for (int iteration = 0; iteration < scenario.iterations; ++iteration) {
    for (int rank = 0; rank < scenario.ranks; ++rank) {
      if (trace_.lower_bound({iteration, rank, 0}) ==
          trace_.lower_bound({iteration, rank + 1, 0})) {
        throw InputError(
            fmt::format("rank {} has no gradients in iteration {}; both count from 0, "
                        "and every rank is needed in every iteration",
                        rank, iteration));
      }
    }
  }
  scenario.trace = std::make_shared<const Trace>(std::move(trace_));
  return {std::move(scenario), {}};
}

}  // namespace gradrig
