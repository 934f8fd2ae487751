#include "reference/optimizers/local_steps.hpp"

#include <fmt/format.h>

namespace gradrig::reference {

std::vector<Option> local_step_options(std::vector<Option> others) {
  others.insert(others.begin(), {{"sync_every",
                                  Option::Integer{1, 1000},
                                  "30",
                                  "Local steps from one sync to the next",
                                  {"2", "1", "4", "6", "30"}},
                                 learning_rate_option("0.05"),
                                 decay_option("momentum", "0.9", "Of the local steps")});
  return others;
}

void take_local_step(Update& update, const Options& options) {
  if (!update.overflowed) {
    Floats& momentum = update.state("momentum");
    momentum = (static_cast<float>(options.number("momentum")) * momentum) + update.gradient;
    update.descend(momentum);
  }
}

namespace laws {

Exact after_local_step(const Observed& step, int rank) {
  if (step.overflowed(rank)) {
    step.require_state(rank, "momentum", step.before(rank, "momentum"));
    return step.before(rank, "weights");
  }
  const Exact momentum =
      (step.number("momentum") * step.before(rank, "momentum")) + step.gradient(rank);
  step.require_state(rank, "momentum", momentum);
  return step.before(rank, "weights") - (step.number("lr") * momentum);
}

std::string before_first_sync(const BucketInfo& info) {
  const std::int64_t period = info.options.integer("sync_every");
  return info.iteration + 1 < period
             ? fmt::format("the first whole sync ends after sync_every={} steps", period)
             : "";
}

}  // namespace laws
}  // namespace gradrig::reference
