#include "properties/bugs/entries.hpp"
#include "reference/powersgd/powersgd.hpp"

// Faults of PowerSGD's arithmetic: zeros, overflows, odd shapes and randomness.

namespace gradrig::bugs {
namespace {

using reference::PowerSgd;

/// Divides each column of P by its norm, whatever that is.
class DividesByZero final : public PowerSgd {
 public:
  using PowerSgd::PowerSgd;

 private:
  [[nodiscard]] Matrix basis_of_p(Matrix p) const override {
    Matrix basis = PowerSgd::basis_of_p(std::move(p));
    for (auto column : basis.colwise()) {
      column /= column.norm();
    }
    return basis;
  }
};

/// Leaves a zero column of Q as it is.
class NeverRedraws final : public PowerSgd {
 public:
  using PowerSgd::PowerSgd;

 private:
  [[nodiscard]] Matrix basis_of_q(Matrix& q, const CounterRng& /*redraws*/) const override {
    return orthonormalized(q, 0);
  }
};

class NeverSkips final : public PowerSgd {
 public:
  using PowerSgd::PowerSgd;

 private:
  [[nodiscard]] bool skips(const Tensor& /*result*/) const override { return false; }
};

/// Asks every parameter for its first dimension.
class NeedsRows final : public Variant {
 public:
  using Variant::Variant;

  Task reduce(Bucket& bucket, Group& group) override {
    for (const Slot& slot : bucket.layout.slots) {
      std::ignore = slot.shape.at(0);
    }
    return sound().reduce(bucket, group);
  }
};

/// Makes its generator anew, from the same seed, for every bucket.
class Reseeds final : public Hook {
 public:
  Reseeds(const HookSetup& setup, HookFactory sound) : setup_(setup), sound_(std::move(sound)) {}

  Task reduce(Bucket& bucket, Group& group) override {
    co_await group.turn();
    setup_.state.counter("seed_draws") = 0;
    const std::unique_ptr<Hook> fresh = sound_(setup_);
    co_await fresh->reduce(bucket, group);
  }

 private:
  HookSetup setup_;
  HookFactory sound_;
};

/// A steady scenario with the event at the first compressed step.
Scenario meeting(const char* kind, int rank, int iterations) {
  Scenario scenario = scenario_of(small_model(), iterations);
  scenario.steady = true;
  scenario.events = {{kind, {2, rank, 0}}};
  return scenario;
}

}  // namespace

std::vector<Bug> numerics_bugs() {
  constexpr Grouping kEach = Grouping::per_parameter;
  return {
      {.name = "zero-gradient-nan",
       .summary = "A zero gradient at the first compressed step becomes NaN",
       .report = "pytorch/pytorch#55738",
       .causes =
           {"The gradient and the residual are zero, so P is zero, and orthonormalising it divides "
            "0 by 0. In PyTorch's hook the NaN then enters Q and the residual, and stays."},
       .remedy = "Leave a column with no length at zero.",
       .base = "powersgd",
       .options = {{"start_iter", "2"}, {"rank", "1"}, {"epsilon", "0"}},
       .plant = replace_by<DividesByZero, kEach>,
       .scenario = meeting("zeros", kEvery, 4),
       .pytorch_hook = "torch-powersgd:start_iter=2"},

      {.name = "zero-gradient-freezes-layer",
       .summary = "After one zero gradient, a layer never gets another update",
       .report = "",
       .causes = {"An epsilon keeps a zero P from becoming NaN, so the new Q is zero. The warm "
                  "start then gives P = MQ = 0 at every later step, whatever the gradient. "
                  "Conservation holds: everything piles up in the residual."},
       .remedy = "Redraw a column of Q that has died.",
       .base = "powersgd",
       .options = {{"start_iter", "2"},
                   {"epsilon", "1e-8"},
                   {"warm_start", "true"},
                   {"error_feedback", "true"}},
       .plant = replace_by<NeverRedraws, kEach>,
       .scenario = meeting("zeros", kEvery, 42),
       .pytorch_hook = "torch-powersgd:start_iter=2,epsilon=1e-8"},

      {.name = "inf-sticks-in-state",
       .summary = "One overflow enters the state, and every later step is NaN",
       .report = "horovod/horovod#3504 (the same kind)",
       .causes =
           {"A loss scaler expects an overflow now and then, and skips that step. The hook does "
            "not: it stores the step's residual and Q, so the scaler goes on to skip every step."},
       .remedy = "Leave the state untouched when the result is not finite.",
       .base = "powersgd",
       .options = {{"start_iter", "2"}},
       .plant = replace_by<NeverSkips, kEach>,
       .scenario = meeting("inf", 1, 5),
       .pytorch_hook = "torch-powersgd:start_iter=2"},

      {.name = "scalar-parameter",
       .summary = "A parameter with no dimensions raises an exception",
       .report = "",
       .causes = {"Each parameter is seen as its first dimension by the rest. A scalar, such as a "
                  "learned temperature, has no first dimension."},
       .remedy = "Treat a scalar as 1x1, and send it whole.",
       .base = "powersgd",
       .options = {{"start_iter", "2"}},
       .plant = plant<NeedsRows>,
       .scenario = scenario_of({{"weight", {8, 8}}, {"temperature", {}}}, 3),
       .pytorch_hook = "torch-powersgd:start_iter=2"},

      {.name = "same-projection",
       .summary = "Without warm start, every iteration draws the same Q",
       .report = "pytorch/pytorch#48507",
       .causes =
           {"The ranks must draw the same Q, so the generator is seeded before each draw, but "
            "always with the same value. Whatever is orthogonal to that Q is then never sent."},
       .remedy = "Take each seed from a generator that all ranks advance together.",
       .base = "powersgd",
       .options = {{"warm_start", "false"}},
       .plant = plant<Reseeds>,
       .scenario = scenario_of(small_model(), 3)},
  };
}

}  // namespace gradrig::bugs
