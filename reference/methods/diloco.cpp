// DiLoCo: local steps, and then Nesterov's momentum on the mean of what they changed.
#include <fmt/format.h>

#include <gradrig/error.hpp>

#include "reference/method.hpp"
#include "reference/optimizers/local_steps.hpp"

namespace gradrig::reference {
namespace {

class Diloco final : public Optimizer {
 public:
  using Optimizer::Optimizer;

 private:
  Task step(Update& update) override {
    take_local_step(update, options());
    Floats& global = update.state("global");
    Floats& pseudo_gradient = update.state("pseudo-gradient");
    if (is_due(update, options().integer("delay"))) {
      pseudo_gradient = global - update.state("weights");
      co_await update.average(pseudo_gradient);
    }
    if (is_due(update, 0)) {
      const float beta = number("outer_momentum");
      Floats& momentum = update.state("outer momentum");
      momentum = (beta * momentum) + pseudo_gradient;
      global -= number("outer_lr") * (pseudo_gradient + (beta * momentum));
      update.move_to(((1 - number("alpha")) * global) +
                     (number("alpha") * update.state("weights")));
    }
  }

  /// Whether the parameter's fragment is synced `ahead` steps from now.
  [[nodiscard]] bool is_due(const Update& update, std::int64_t ahead) const {
    const std::int64_t fragments = options().integer("fragments");
    const std::int64_t period = options().integer("sync_every");
    const std::int64_t turn = ((update.slot.id % fragments) + 1) * (period / fragments);
    return (update.step + 1 + ahead) % period == turn % period;
  }
};

}  // namespace

namespace laws {
namespace {

/// The fragments take turns, with equally many steps each.
bool diloco_applies(const Options& options, int iteration, const Slot& slot) {
  const std::int64_t fragments = options.integer("fragments");
  const std::int64_t steps = options.integer("sync_every") / fragments;
  return iteration % steps == steps - 1 && iteration / steps % fragments == slot.id % fragments;
}

bool diloco_sends(const Options& options, int iteration, const Slot& slot) {
  return diloco_applies(options, iteration + static_cast<int>(options.integer("delay")), slot);
}

void diloco_formula(const Observed& step) {
  std::vector<Exact> local;
  local.reserve(step.ranks());
  for (int rank = 0; rank < step.ranks(); ++rank) {
    local.push_back(after_local_step(step, rank));
  }
  // Check every rank against rank 0's global weights and outer momentum.
  Exact global = step.before(0, "global");
  Exact momentum = step.before(0, "outer momentum");
  const Exact pseudo_gradient = diloco_sends(step.options, step.iteration, step.slot)
                                    ? global - step.mean([&](int rank) { return local[rank]; })
                                    : step.before(0, "pseudo-gradient");
  const bool applies = diloco_applies(step.options, step.iteration, step.slot);
  if (applies) {
    const double beta = step.number("outer_momentum");
    momentum = (beta * momentum) + pseudo_gradient;
    global = global - (step.number("outer_lr") * (pseudo_gradient + (beta * momentum)));
  }
  const double alpha = applies ? step.number("alpha") : 1;
  const Exact decrease = step.mean([&](int rank) {
    const Exact weights = ((1 - alpha) * global) + (alpha * local[rank]);
    step.require_state(rank, "pseudo-gradient", pseudo_gradient);
    step.require_state(rank, "outer momentum", momentum);
    step.require_state(rank, "global", global);
    step.require_state(rank, "weights", weights);
    return (step.before(rank, "weights") - local[rank]) +
           (applies ? local[rank] - weights : step.zeros());
  });
  step.require_result((1 / step.number("lr")) * decrease);
}

/// (1 - beta) (decrease of the global weights) / eta + beta^2 (growth of m) = the pseudo-gradient
void diloco_balance(const Observed& step) {
  const double beta = step.number("outer_momentum");
  Exact given = step.zeros();
  if (diloco_applies(step.options, step.iteration, step.slot)) {
    given = step.options.integer("delay") > 0
                ? step.before(0, "pseudo-gradient")
                : step.before(0, "global") -
                      step.mean([&](int rank) { return after_local_step(step, rank); });
  }
  for (int rank = 0; rank < step.ranks(); ++rank) {
    step.require({"pseudo-gradient-lost",
                  "the outer step and its momentum do not add up to the mean pseudo-gradient"},
                 rank, given,
                 ((1 - beta) / step.number("outer_lr") *
                  (step.before(rank, "global") - step.after(rank, "global"))) +
                     (beta * beta *
                      (step.after(rank, "outer momentum") - step.before(rank, "outer momentum"))));
  }
}

Guarantees diloco_guarantees(const BucketInfo& info) {
  const std::int64_t period = info.options.integer("sync_every");
  const std::int64_t fragments = info.options.integer("fragments");
  if (period % fragments != 0 || info.options.integer("delay") >= period / fragments) {
    throw UnsupportedError(
        fmt::format("diloco needs fragments={} to divide sync_every={}, and delay={} to be below "
                    "their quotient",
                    fragments, period, info.options.integer("delay")));
  }
  Guarantees guarantees = optimizer_guarantees(info, diloco_formula, diloco_balance);
  guarantees.packs = false;
  guarantees.idle_reason = before_first_sync(info);
  guarantees.weights_stay_apart = info.options.number("alpha") > 0;
  guarantees.payload_bytes = 0;
  for (const Slot& slot : info.bucket.slots) {
    *guarantees.payload_bytes +=
        diloco_sends(info.options, info.iteration, slot) ? 4 * slot.size : 0;
  }
  return guarantees;
}

}  // namespace
}  // namespace laws
}  // namespace gradrig::reference

namespace gradrig {

void register_diloco(std::vector<Method>& all) {
  all.push_back(reference::reference_method(
      {.name = "diloco",
       .summary = "An optimiser: local steps, then an outer step on the mean of their changes",
       .options = reference::local_step_options(
           {{"outer_lr", Option::Number{1e-6, 10}, "0.7", "Of the outer step", {"0.7", "1"}},
            reference::decay_option("outer_momentum", "0.9", "Nesterov's, in the outer step"),
            {"fragments",
             Option::Integer{1, 1000},
             "1",
             "Groups of parameters, which take turns to sync",
             {"1", "1", "2"}},
            {"delay",
             Option::Integer{0, 1000},
             "0",
             "Steps from sending a pseudo-gradient to applying it",
             {"0", "0", "1"}},
            reference::decay_option("alpha", "0",
                                    "The share of its own weights that a rank keeps at a sync")}),
       .contract = reference::laws::diloco_guarantees,
       .is_optimizer = true},
      factory<reference::Diloco>()));
}

}  // namespace gradrig
