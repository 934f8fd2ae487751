#include "properties/values/law_run.hpp"

#include <cmath>
#include <gradrig/random.hpp>

#include "properties/cases/experiments.hpp"
#include "properties/faults.hpp"
#include "sim/base/vectors.hpp"
#include "sim/scenario/gradients.hpp"
#include "sim/step/rounding.hpp"

namespace gradrig {

ModelValues even_gradients(const Model& model, std::uint64_t seed) {
  ModelValues all;
  for (const Parameter& parameter : model.parameters) {
    const CounterRng rng(seed, all.size());
    std::vector<double>& values = all.emplace_back(parameter.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double draw = (2 * rng.uniform(i)) - 1;
      values[i] = draw + std::copysign(1.0, draw);
    }
  }
  return all;
}

ModelValues normal_gradients(const Scenario& scenario, int draw) {
  const Scenario seeded{.model = scenario.model, .seed = mix(scenario.seed + 1)};
  ModelValues all;
  for (const Parameter& parameter : scenario.model.parameters) {
    const Tensor gradient = Tensor::uninitialized(parameter.dtype, parameter.size());
    fill_gradient(seeded, {draw, 0, static_cast<int>(all.size())}, gradient);
    all.push_back(gradient.values());
  }
  return all;
}

ModelValues scaled(ModelValues values, double factor) {
  for (std::vector<double>& parameter : values) {
    for (double& value : parameter) {
      value *= factor;
    }
  }
  return values;
}

double distance_between(const ModelValues& a, const ModelValues& b) {
  double total = 0;
  for (std::size_t id = 0; id < a.size(); ++id) {
    total = std::hypot(total, distance(a[id], b[id]));
  }
  return total;
}

double dot(const ModelValues& a, const ModelValues& b) {
  double sum = 0;
  for (std::size_t id = 0; id < a.size(); ++id) {
    sum += dot(a[id], b[id]);
  }
  return sum;
}

double peak(const ModelValues& values) {
  double largest = 0;
  for (const std::vector<double>& parameter : values) {
    for (const double value : parameter) {
      largest = std::max(largest, std::abs(value));
    }
  }
  return largest;
}

bool alike(const std::vector<double>& a, const std::vector<double>& b) {
  double sum = 0;
  double squares = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    sum += a[i] * b[i];
    squares += a[i] * b[i] * a[i] * b[i];
  }
  return sum > 7 * std::sqrt(squares);
}

LawRun::LawRun(const RunContext& context, std::vector<ModelValues> by_rank)
    : gradients(std::move(by_rank)),
      delivered(scaled(gradients.front(), 0)),
      simulation_(own_.emplace(with_ranks(context.scenario, static_cast<int>(gradients.size())),
                               context.subject)) {
  feed(context.scenario, context.scenario.steady ? 0 : context.scenario.iterations);
  if (context.corruption != nullptr) {
    simulation_.observe_through(std::ref(*context.corruption));
  }
  for (bool local = false; !simulation_.done();) {
    step(local);
  }
}

LawRun::LawRun(const RunContext& context) : simulation_(*context.simulation) {
  for (const Parameter& parameter : context.scenario.model.parameters) {
    delivered.emplace_back(parameter.size());
  }
  feed(context.scenario, 0);
}

void LawRun::feed(const Scenario& scenario, int first) {
  simulation_.take_gradients_from(
      [this, &scenario, first](const GradientKey& key, const Tensor& gradient) {
        key.iteration < first ? fill_gradient(scenario, key, gradient)
                              : gradient.write(0, gradients[key.rank][key.parameter]);
      });
}

ModelValues LawRun::next() {
  bool local = false;
  ModelValues sum = step(local);
  int period = 1;
  for (; local; ++period) {
    if (period == longest_period) {
      throw UnsupportedError("the optimiser syncs too seldom for this law");
    }
    const ModelValues results = step(local);
    for (std::size_t id = 0; id < sum.size(); ++id) {
      add_share(sum[id], results[id], 1);
    }
  }
  return period == 1 ? sum : scaled(std::move(sum), 1.0 / period);
}

ModelValues LawRun::step(bool& local) {
  const Step step = simulation_.step();
  local = is_local_step(step);
  if (Tally excused; step.fault) {
    report_fault(*step.fault, excused, "under the same gradients at every step, ");
  }
  const std::vector<RankState> no_state;
  const Transition transition(no_state, step);
  if (transition.buckets.size() != step.layout->size()) {
    throw UnusableRun();
  }
  ModelValues results(gradients.front().size());
  for (const BucketStep& bucket : transition.buckets) {
    if (std::isinf(bucket.record(0).result.peak())) {
      throw UnusableRun();
    }
    const Rounding of_step = black_box_rounding(bucket, step.collectives);
    rounding = std::max(rounding, of_step.relative);
    for (const Slot& slot : bucket.layout().slots) {
      results[slot.id] = bucket.result(0, slot).values();
      add_share(delivered[slot.id], results[slot.id], 1);
    }
  }
  ++steps;
  return results;
}

std::function<Checker(const RunContext&)> law(void (*check)(const RunContext&, Tally&)) {
  return [check](const RunContext& context) -> Checker {
    return [check, context](const Transition& transition, Tally& tally) {
      try {
        if (!transition.step.fault &&
            transition.step.iteration + 1 == context.scenario.iterations) {
          check(context, tally);
        }
      } catch (const UnusableRun&) {
        ++tally.inconclusive;
      } catch (const UnsupportedError&) {
        return;  // The subject cannot run with the ranks that the law needs.
      }
    };
  };
}

}  // namespace gradrig
