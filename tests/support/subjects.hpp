#pragma once

#include <gmock/gmock.h>

#include "sim/scenario/event_type.hpp"
#include "sim/subject/hook_subject.hpp"
#include "sim/subject/simulation.hpp"

namespace gradrig::test {

using testing::ElementsAre;
using testing::HasSubstr;

/// The message of the exception that `action` throws, which must be an `Error`.
template <typename Error, typename Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

inline Tensor tensor_of(const std::vector<double>& values, DType dtype = DType::float32) {
  return Tensor::of(dtype, values);
}

/// Two matrices and a vector on two ranks: one bucket, which the rebuild reverses.
Scenario small_scenario(DType dtype = DType::float32);

/// Runs to the end, or to a fault.
std::vector<Step> steps_of(const Scenario& scenario, const Subject& subject);

/// Rank 0's result for one parameter.
Tensor result_of(const Step& step, std::string_view parameter);

/// A hook's whole body. It must not capture by value what it uses after a `co_await`.
using Body = std::function<Task(Bucket&, Group&, const HookSetup&)>;

HookFactory hook_of(const Body& body);

/// A compressor named "test" with the given body, on the host or else on the devices of `host`.
class TestSubject {
 public:
  explicit TestSubject(const Body& body, Contract contract = guarantee_nothing,
                       const Backend* host = nullptr);

  [[nodiscard]] HookSubject subject(const std::string& transport = "",
                                    Communicator* peers = nullptr) const {
    return {backend_, HookSpec("test", compressors_), {transport, peers}};
  }

 private:
  static Guarantees guarantee_nothing(const BucketInfo& info) { return {.wire = info.dtype}; }

  std::vector<Compressor> compressors_;
  Backend backend_;
};

}  // namespace gradrig::test
