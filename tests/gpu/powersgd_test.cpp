#include <fmt/format.h>

#include "gpu/registry.hpp"
#include "properties/diff.hpp"
#include "properties/examine.hpp"
#include "reference/method.hpp"
#include "reference/registry.hpp"
#include "tests/gpu/emulated.hpp"

// What PowerSGD would cost on hardware, by the emulator's counts.

namespace gradrig::test {
namespace {

/// `copies` of two matrices and a vector, in one bucket.
Scenario repeated_layers(int copies) {
  std::vector<Parameter> parameters;
  for (int i = 0; i < copies; ++i) {
    for (const Shape& shape : {Shape{12, 16}, Shape{9, 21}, Shape{12}}) {
      parameters.push_back({fmt::format("p{}", parameters.size()), shape});
    }
  }
  return {.model = Model::sequential(parameters), .iterations = 3};
}

/// From the first hook call of the last iteration to the end of the last, over both ranks.
Costs last_step_costs(const std::string& hook, const Scenario& scenario,
                      const std::string& transport) {
  Backend backend = gpu::make_backend("cuda-emulated", begin_run);
  const HookSpec hook_spec(hook, reference::compressors());
  std::optional<Costs> start;
  Costs end;

  class Counted final : public Hook {
   public:
    Counted(std::unique_ptr<Hook> inner, std::optional<Costs>& start, Costs& end)
        : inner_(std::move(inner)), start_(start), end_(end) {}
    Task reduce(Bucket& bucket, Group& group) override {
      start_ = start_.value_or(costs());
      co_await inner_->reduce(bucket, group);
      end_ = costs();
    }

   private:
    std::unique_ptr<Hook> inner_;
    std::optional<Costs>& start_;
    Costs& end_;
  };
  backend.hooks["topk"] = reference::method_named("topk").hook(backend);
  HookFactory& make = backend.hooks.at(hook_spec.compressor().name);
  make = [&, inner = make](const HookSetup& setup) {
    return std::make_unique<Counted>(inner(setup), start, end);
  };

  const HookSubject subject(backend, hook_spec, {transport});
  Simulation simulation(scenario, subject, {Detail::first_rank_results});
  while (!simulation.done()) {
    start.reset();
    EXPECT_FALSE(simulation.step().fault);
  }
  const Costs before = start.value_or(Costs{});
  return {end.launches - before.launches, end.synchronizations - before.synchronizations,
          end.allocations - before.allocations};
}

TEST(GpuPowerSgd, ASteadyStepNeitherAllocatesNorWaits) {
  Scenario scenario = repeated_layers(4);
  scenario.ddp.bucket_cap_mb = 0.002;
  for (const char* hook : {"powersgd:rank=2", "batched-powersgd", "powersgd:state_dtype=float64"}) {
    for (const char* transport : {"nccl", "shared-device"}) {
      const Costs steady = last_step_costs(hook, scenario, transport);
      EXPECT_EQ(steady.allocations, 0) << hook << " on " << transport;
      EXPECT_EQ(steady.synchronizations, 0) << hook << " on " << transport;
    }
  }
}

TEST(GpuPowerSgd, TheCountsSeeAFirstStepAndAHookThatWaits) {
  Scenario scenario = repeated_layers(1);
  EXPECT_GT(last_step_costs("topk", scenario, "nccl").synchronizations, 0);
  scenario.iterations = 1;
  EXPECT_GT(last_step_costs("powersgd", scenario, "nccl").allocations, 0);
}

TEST(GpuPowerSgd, LaunchesFollowTheShapesAndNotTheParameters) {
  // On each of two ranks: eight for the bucket, and a cuBLAS call for each of two shapes.
  EXPECT_EQ(last_step_costs("powersgd:rank=2", repeated_layers(1), "nccl").launches, 2 * (8 + 2));
  EXPECT_EQ(last_step_costs("powersgd:rank=2", repeated_layers(20), "nccl").launches, 2 * (8 + 2));
  EXPECT_EQ(last_step_costs("batched-powersgd", repeated_layers(20), "nccl").launches,
            last_step_costs("batched-powersgd", repeated_layers(1), "nccl").launches);
}

// The generated cases stop at rank 4, and seldom fill a warp's row.
TEST(GpuPowerSgd, AgreesAtHigherRanksAndOnLongOrMisalignedRows) {
  const Backend backend = gpu::make_backend("cuda-emulated", begin_run);
  for (const DType dtype : {DType::float64, DType::float32, DType::bfloat16}) {
    const Scenario scenario{.model = Model::sequential({{"a", {24, 520}, dtype},
                                                        {"b", {2051}, dtype},
                                                        {"c", {33, 259}, dtype},
                                                        {"d", {24, 520}, dtype}})};
    for (const char* hook :
         {"powersgd:rank=5", "powersgd:rank=9,state_dtype=float64,min_compression_rate=1"}) {
      const Diff result =
          diff(scenario, HookSubject(backend, HookSpec(hook, reference::compressors())),
               HookSubject(reference::backend(), HookSpec(hook, reference::compressors())));
      EXPECT_EQ(result.verdict(), Verdict::pass) << hook << " in " << name_of(dtype);
    }
  }
}

}  // namespace
}  // namespace gradrig::test
