#include "properties/traits/measures.hpp"

#include <algorithm>
#include <cmath>

#include "sim/base/vectors.hpp"
#include "sim/collectives/calls.hpp"
#include "sim/step/summary.hpp"

namespace gradrig {
namespace {

/// Rank 0's result, or all shards end to end.
std::vector<double> whole_result(const ParameterStep& parameter) {
  std::vector<double> whole;
  for (std::size_t rank = 0;
       rank < (parameter.sharded ? parameter.results.size() : 1) && rank < parameter.results.size();
       ++rank) {
    std::ranges::copy(parameter.results[rank].values(), std::back_inserter(whole));
  }
  whole.resize(parameter.size());
  return whole;
}

}  // namespace

std::optional<double> cosine_of(const std::vector<double>& a, const std::vector<double>& b) {
  const double norms = norm(a) * norm(b);
  return norms > 0 && std::isfinite(norms) ? std::optional(dot(a, b) / norms) : std::nullopt;
}

std::vector<double> mean_gradient(const ParameterStep& parameter) {
  std::vector<double> mean(parameter.size());
  for (const Tensor& gradient : parameter.gradients) {
    add_share(mean, gradient.values(), static_cast<double>(parameter.gradients.size()));
  }
  return mean;
}

std::vector<double> error_in(const ParameterStep& parameter) {
  std::vector<double> error = whole_result(parameter);
  add_share(error, mean_gradient(parameter), -1);
  return error;
}

StepMeasures measure_step(const Step& step) {
  StepMeasures measures;
  std::vector<double> means;
  std::vector<double> results;
  double dense = 0;
  for (const ParameterStep& parameter :
       step.fault ? std::span<const ParameterStep>() : step.parameters) {
    std::ranges::copy(mean_gradient(parameter), std::back_inserter(means));
    std::ranges::copy(whole_result(parameter), std::back_inserter(results));
    dense += static_cast<double>(parameter.bytes());
  }
  const auto ranks = static_cast<int>(step.ranks.size());
  const double of_all_reduce = 2 * dense * (ranks - 1) / ranks;
  for (const Call& call : step.collectives) {
    measures.bytes += call.control ? 0 : static_cast<double>(payload_bytes(call)) / dense;
    measures.wire += call.control || ranks == 1 ? 0 : bytes_sent(call, ranks) / of_all_reduce;
    measures.collectives += call.sent_by_others ? 0 : 1;
    // An uneven all-to-all may well have nothing to send.
    const bool has_count =
        !call.description.starts_with("barrier") && !call.description.starts_with("all-to-all");
    measures.empty_collectives += call.count == 0 && has_count ? 1 : 0;
  }
  measures.error = distance(results, means) / norm(means);
  measures.cosine = cosine_of(results, means).value_or(0);
  measures.gain = dot(results, means) / dot(means, means);
  measures.compressed = compresses(step);
  return measures;
}

}  // namespace gradrig
