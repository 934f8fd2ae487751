#pragma once

#include <gradrig/wire.hpp>

#include "reference/registry.hpp"
#include "tests/support/subjects.hpp"

namespace gradrig::test {

using Values = std::vector<double>;
/// For each iteration, each rank's gradient.
using History = std::vector<std::vector<Values>>;

/// One parameter, named x, with these gradients.
inline Scenario given(const History& history, const Shape& shape = {}) {
  Trace trace;
  for (int iteration = 0; iteration < std::ssize(history); ++iteration) {
    for (int rank = 0; rank < std::ssize(history[iteration]); ++rank) {
      trace[{iteration, rank, 0}] = tensor_of(history[iteration][rank]);
    }
  }
  return {
      .model = Model::sequential({{"x", shape.empty() ? Shape{std::ssize(history[0][0])} : shape}}),
      .ranks = static_cast<int>(history[0].size()),
      .iterations = static_cast<int>(history.size()),
      .trace = std::make_shared<const Trace>(trace)};
}

/// Each of its tests runs on the reference, and on the CUDA code in the emulator.
class OnEachBackend : public testing::TestWithParam<bool> {
 protected:
  static HookSubject subject(const std::string& hook) {
    return {GetParam() ? reference::gpu_backend("cuda-emulated") : reference::backend(),
            HookSpec(hook, reference::compressors())};
  }
  static std::vector<Step> steps(const std::string& hook, const Scenario& scenario) {
    return steps_of(scenario, subject(hook));
  }
  /// The result of one step on these ranks.
  static Values reduced(const std::string& hook, const std::vector<Values>& ranks,
                        const Shape& shape = {}) {
    return result_of(steps(hook, given({ranks}, shape))[0], "x").values();
  }
  static std::vector<int> message(const std::string& hook, const Values& x,
                                  const std::string& suffix = "") {
    const Tensor bytes =
        steps(hook, given({{x}}))[0].ranks[0].buckets[0].evidence.at("message/x" + suffix);
    return {bytes_of(bytes), bytes_of(bytes) + bytes.size()};
  }
};

inline std::string backend_name(const testing::TestParamInfo<bool>& test) {
  return test.param ? "emulated" : "reference";
}

inline Values state_of(const Step& step, int rank, const std::string& name) {
  return step.ranks[rank].state.tensors.at(name).values();
}

inline auto near(const Values& expected, double bound = 1e-6) {
  return testing::Pointwise(testing::DoubleNear(bound), expected);
}

}  // namespace gradrig::test
