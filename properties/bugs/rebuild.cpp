#include <fmt/format.h>

#include "compressors/powersgd/plan.hpp"
#include "properties/bugs/entries.hpp"
#include "sim/base/text.hpp"
#include "sim/scenario/event_type.hpp"

// Faults of PowerSGD's state: what it is keyed by, when it is made, and in which dtype.

namespace gradrig::bugs {
namespace {

/// Keeps one residual for each bucket index, and hands its parts to whichever parameters are there.
class ResidualByBucket : public Variant {
 public:
  using Variant::Variant;

  Task reduce(Bucket& bucket, Group& group) override {
    co_await group.turn();
    if (compressing()) {
      const Tensor whole =
          residual_of(fmt::format("residual of bucket {}", bucket.layout.index), bucket.buffer);
      for (const Slot& slot : bucket.layout.slots) {
        state().put("residual/" + slot.name, whole.slice(slot.offset, slot.size));
      }
    }
    co_await sound().reduce(bucket, group);
  }

 protected:
  virtual Tensor residual_of(const std::string& name, const Tensor& buffer) {
    Tensor residual = state().find_or_zeros(name, buffer.dtype(), buffer.size());
    if (residual.size() != buffer.size()) {
      throw std::length_error(fmt::format("the bucket has {} elements, but its residual has {}",
                                          with_commas(buffer.size()),
                                          with_commas(residual.size())));
    }
    return residual;
  }
};

/// The first attempt at a fix: start again from zero if the bucket no longer fits.
class ResidualResetOnResize final : public ResidualByBucket {
 public:
  using ResidualByBucket::ResidualByBucket;

 private:
  Tensor residual_of(const std::string& name, const Tensor& buffer) override {
    if (!state().contains(name) || state().at(name).size() != buffer.size() ||
        state().at(name).dtype() != buffer.dtype()) {
      state().put(name, Tensor::zeros(buffer.dtype(), buffer.size()));
    }
    return state().at(name);
  }
};

/// Mistakes bucket 0 for the last bucket of an iteration.
class CountsAtFirstBucket final : public Variant {
 public:
  CountsAtFirstBucket(const HookSetup& setup, const HookFactory& sound)
      : Variant(setup, sound), device_(setup.device) {}

  Task reduce(Bucket& bucket, Group& group) override {
    BucketLayout layout = bucket.layout;
    layout.is_last = layout.index == 0;
    Bucket mistaken(layout, device_);
    mistaken.buffer = bucket.buffer;
    co_await sound().reduce(mistaken, group);
    bucket.evidence = mistaken.evidence;
  }

 private:
  Device& device_;
};

/// Keeps the Qs of each bucket index in one buffer, sized for the layout in which it was made.
class QsByBucket final : public Variant {
 public:
  using Variant::Variant;

  Task reduce(Bucket& bucket, Group& group) override {
    co_await group.turn();
    if (compressing()) {
      const PowerSgdOptions settings(options());
      const Plan plan = *plan_powersgd(settings, Grouping::per_parameter, bucket.layout);
      const std::string name = fmt::format("qs of bucket {}", bucket.layout.index);
      if (!state().contains(name)) {
        state().put(name, draw_qs(settings, plan, bucket.buffer.dtype(), settings.seed));
      }
      const Tensor qs = state().at(name);
      if (qs.size() < plan.q_size) {
        throw std::length_error(
            fmt::format("the bucket needs {} elements for Q, but the cached one has {}",
                        with_commas(plan.q_size), with_commas(qs.size())));
      }
      for (const Unit& unit : plan.units) {
        state().put(unit.q_name, unit.q(qs));
      }
    }
    co_await sound().reduce(bucket, group);
  }
};

/// Makes the first residual without naming a dtype, and then replaces it.
class ResidualInDefaultDtype final : public Variant {
 public:
  using Variant::Variant;

  Task reduce(Bucket& bucket, Group& group) override {
    co_await group.turn();
    std::vector<std::string> names;
    for (const Slot& slot : bucket.layout.slots) {
      if (compressing()) {
        state().find_or_zeros(names.emplace_back("residual/" + slot.name), DType::float32,
                              slot.size);
      }
    }
    co_await sound().reduce(bucket, group);
    for (const std::string& name : names) {
      state().put(name, state().at(name).copy_as(bucket.buffer.dtype()));
    }
  }
};

/// Resumes every rank from rank 0's checkpoint.
class LoadsFirstRank final : public Variant {
 public:
  LoadsFirstRank(const HookSetup& setup, const HookFactory& sound)
      : Variant(setup, sound), loaded_(setup.state.save().tensors) {}

  Task reduce(Bucket& bucket, Group& group) override {
    co_await group.turn();
    for (const Slot& slot : bucket.layout.slots) {
      if (const std::string name = "residual/" + slot.name; loaded_.erase(name) > 0) {
        const Tensor residual = state().at(name);
        co_await group.broadcast(residual, 0);
      }
    }
    co_await sound().reduce(bucket, group);
  }

 private:
  ByName<Tensor> loaded_;
};

Scenario resumed_after_five_steps() {
  Scenario scenario = scenario_of(small_model(), 8);
  scenario.events = {resume_event(5)};
  return scenario;
}

ByName<std::string> with_feedback(const std::string& start_iter) {
  return {{"start_iter", start_iter}, {"error_feedback", "true"}, {"state_dtype", "bucket"}};
}

constexpr DdpSettings kOldDdp{.version = DdpVersion::v1_8};

}  // namespace

std::vector<Bug> rebuild_bugs() {
  return {
      {.name = "start-iter-1",
       .summary = "With start_iter=1, a residual meets a rebuilt bucket of another length",
       .report = "pytorch/pytorch#51427",
       .causes =
           {"The iteration counter moves when bucket 0 is done, but bucket 0 comes first. The "
            "later buckets of iteration 0 already see 1, so they compress an iteration early "
            "and make their residuals for the initial layout.",
            "Residuals are keyed by bucket index. DDP rebuilds its buckets before iteration 1, "
            "and the same index then names a bucket of another length."},
       .remedy = "Count at the last bucket, and key state by parameter. PyTorch instead refuses a "
                 "start_iter below 2.",
       .base = "powersgd",
       .options = with_feedback("1"),
       .plant =
           [](const HookFactory& sound) {
             return plant<CountsAtFirstBucket>(plant<ResidualByBucket>(sound));
           },
       .scenario = scenario_of({{"fc1.weight", {512, 512}},
                                {"fc1.bias", {512}},
                                {"fc2.weight", {512, 512}},
                                {"fc2.bias", {512}},
                                {"fc3.weight", {10, 512}},
                                {"fc3.bias", {10}}},
                               3, kOldDdp),
       .pytorch_hook = "torch-powersgd:start_iter=1,guard=false"},

      {.name = "rebuild-scrambles-residual",
       .summary = "The rebuild reorders a bucket, and residuals land on other parameters",
       .report = "pytorch/pytorch#50981, #48867",
       .causes = {"The residual is keyed by bucket index. The rebuild keeps the bucket's index and "
                  "length but reorders its parameters, so each gets another's residual. No size "
                  "check fires, and the ranks still agree."},
       .remedy = "Key residuals by parameter.",
       .base = "powersgd",
       .options = with_feedback("0"),
       .plant = plant<ResidualResetOnResize>,
       .scenario = scenario_of(small_model(), 3),
       .pytorch_hook = "torch-powersgd:start_iter=0,guard=false"},

      {.name = "rebuild-stale-warm-start",
       .summary = "The warm start's factors have the size of the layout before the rebuild",
       .report = "pytorch/pytorch#50981",
       .causes = {"The factors are cached in one buffer for each bucket index, sized on first use. "
                  "After the rebuild the bucket holds other matrices, which need more room."},
       .remedy = "Keep each matrix's Q with its parameter.",
       .base = "powersgd",
       .options = {{"start_iter", "0"}, {"error_feedback", "false"}, {"warm_start", "true"}},
       .plant = plant<QsByBucket>,
       .scenario = scenario_of({{"a", {512, 512}}, {"b", {8, 8}}, {"c", {513, 512}}}, 3, kOldDdp),
       .pytorch_hook = "torch-powersgd:start_iter=1,error_feedback=false,guard=false"},

      {.name = "error-dtype",
       .summary = "The residual of a float16 bucket is made in float32",
       .report = "pytorch/pytorch#50985, #48902",
       .causes =
           {"The first, zero, residual is made without naming a dtype. The step then replaces "
            "it by one of the right dtype, so nothing that looks at the state between "
            "iterations can see the fault."},
       .remedy = "Make every tensor in the bucket's dtype, empty ones too.",
       .base = "powersgd",
       .options = with_feedback("0"),
       .plant = plant<ResidualInDefaultDtype>,
       .scenario = scenario_of(small_model(DType::float16), 2)},

      {.name = "last-bucket-is-first",
       .summary = "The iteration counter moves mid-iteration, so later buckets compress early",
       .report = "pytorch/pytorch#63210",
       .causes = {"The hook takes bucket 0 for the last of an iteration, but DDP hands it over "
                  "first. The other buckets see the next iteration's number, and leave the warm-up "
                  "one iteration too soon."},
       .remedy = "Count when DDP says that a bucket is the last.",
       .base = "powersgd",
       .options = {{"start_iter", "2"}},
       .plant = plant<CountsAtFirstBucket>,
       .scenario =
           scenario_of({{"a", {8, 8}}, {"b", {6, 10}}}, 3,
                       {.version = DdpVersion::v1_8, .bucket_cap_mb = 0, .first_bucket_mb = 0}),
       .pytorch_hook = "torch-powersgd:start_iter=2"},

      {.name = "resume-meets-initial-layout",
       .summary =
           "State saved for the rebuilt layout is loaded into a DDP that has the initial one",
       .report = "pytorch/pytorch#75666 (the feature)",
       .causes = {"Waiting until iteration 2 keeps state that is keyed by bucket clear of the "
                  "first rebuild. But a resumed job starts from the initial layout again, with the "
                  "counter long past the wait. With one bucket the residuals are silently "
                  "scrambled; with several, their sizes no longer fit."},
       .remedy = "Key state by parameter.",
       .base = "powersgd",
       .options = with_feedback("2"),
       .plant = plant<ResidualByBucket>,
       .scenario = resumed_after_five_steps(),
       .pytorch_hook = "torch-powersgd:start_iter=2"},

      {.name = "resume-from-rank0",
       .summary = "Every rank resumes with rank 0's residual",
       .report = "pytorch/pytorch#75666",
       .causes = {"Weights are the same on all ranks, so checkpoints are usually written by rank 0 "
                  "alone. Residuals are not the same: only their mean is small, and loading rank "
                  "0's everywhere makes its whole drift a debt of the job."},
       .remedy = "Save and load each rank's own state.",
       .base = "powersgd",
       .options = with_feedback("0"),
       .plant = plant<LoadsFirstRank>,
       .scenario = resumed_after_five_steps()},
  };
}

}  // namespace gradrig::bugs
