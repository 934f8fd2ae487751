#include <fmt/format.h>

#include "properties/compare_steps.hpp"
#include "sim/base/text.hpp"
#include "sim/step/comparison.hpp"

namespace gradrig {
namespace {

/// Throws a Violation unless both sides have the same names.
template <typename T>
void require_same_names(int rank, const ByName<T>& expected, const ByName<T>& actual) {
  for (const auto& [name, value] : expected) {
    if (!actual.contains(name)) {
      throw Violation(
          {"state-missing", fmt::format("the state lacks the reference's {}", quote(name))},
          {rank});
    }
  }
  for (const auto& [name, value] : actual) {
    if (!expected.contains(name)) {
      throw Violation({"state-extra",
                       fmt::format("the state has {}, and the reference's has not", quote(name))},
                      {rank});
    }
  }
}

void require_same_structure(int rank, const Snapshot& expected, const Snapshot& actual) {
  require_same_names(rank, expected.counters, actual.counters);
  require_same_names(rank, expected.tensors, actual.tensors);
  for (const auto& [name, wanted] : expected.counters) {
    if (const std::int64_t found = actual.counters.at(name); found != wanted) {
      throw Violation(
          {"counter-differs", fmt::format("the counter {} is {}, and the reference's is {}",
                                          quote(name), found, wanted)},
          {rank});
    }
  }
  for (const auto& [name, wanted] : expected.tensors) {
    const Tensor& found = actual.tensors.at(name);
    if (found.dtype() != wanted.dtype() || found.size() != wanted.size()) {
      throw Violation(
          {"state-shape-differs",
           fmt::format("the state tensor {} is {} {} values, and the reference's is {} {}",
                       quote(name), found.size(), name_of(found.dtype()), wanted.size(),
                       name_of(wanted.dtype()))},
          {rank});
    }
  }
}

Checker begin_backend(const RunContext& context) {
  const std::shared_ptr<const Subject> other = context.subject.reference();
  if (!other) {
    return {};
  }
  const auto reference = std::make_shared<Simulation>(context.scenario, *other,
                                                      RunOptions{.threads = context.threads});
  return [other, reference](const Transition& checked, Tally& tally) {
    reference->load(checked.saved);
    const Step expected = reference->step(&checked.step);
    compare_steps({checked.saved, expected}, checked, tally);
  };
}

}  // namespace

void compare_steps(const Transition& reference, const Transition& checked, Tally& tally) {
  const std::vector<BucketStep>& expected = reference.buckets;
  const std::vector<BucketStep>& actual = checked.buckets;
  const std::size_t buckets = checked.step.layout->size();
  if (expected.size() != buckets || actual.size() != buckets) {
    // One side or both faulted. Other properties report the cause.
    if (expected.size() != actual.size()) {
      throw Violation({"one-side-failed", "only one of the two sides finished the step"}, {});
    }
    ++tally.inconclusive;
    return;
  }

  const int ranks = actual.front().ranks();
  for (int rank = 0; rank < ranks; ++rank) {
    require_same_structure(rank, expected.front().after(rank), actual.front().after(rank));
  }
  std::set<std::string> judged_state;
  for (std::size_t index = 0; index < buckets; ++index) {
    Comparison comparison{reference.step, checked.step, static_cast<int>(index),
                          checked.before, tally,        judged_state};
    const auto& compare = actual[index].guarantees().compare;
    compare ? compare(comparison) : compare_exactly(comparison);
  }
  for (int rank = 0; rank < ranks; ++rank) {
    for (const auto& [name, wanted] : expected.front().after(rank).tensors) {
      if (!judged_state.contains(name)) {
        require_equal({"state-differs", "this state tensor differs from the reference's"},
                      {rank, name}, wanted, actual.front().after(rank).tensors.at(name));
      }
    }
  }
}

void register_backend(std::vector<Property>& all) {
  all.push_back(
      {.name = "backend",
       .summary = "Started from the GPU code's state, the reference computes the same step",
       .hint = "Check whether a kernel misses the last elements or a stride, and whether work runs "
               "on a stream that nothing waits for.",
       .begin = begin_backend,
       .needs = {.state = true},
       .runs_again = true,
       .canaries = {Canary::zeros, Canary::flipped, Canary::scaled, Canary::last_element},
       .position = 160});
}

}  // namespace gradrig
