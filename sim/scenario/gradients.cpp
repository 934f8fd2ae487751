#include "sim/scenario/gradients.hpp"

#include <cmath>
#include <functional>
#include <gradrig/random.hpp>
#include <utility>

#include "sim/base/clones.hpp"
#include "sim/base/tiles.hpp"
#include "sim/scenario/event_type.hpp"

namespace gradrig {
namespace {

/// Bell-shaped, with mean 0 and variance 1, in (-3.5, 3.5). It is a sum of four uniform draws,
/// because that needs no maths library and so gives the same bits on every machine.
double bell(const CounterRng& draws, std::uint64_t index) {
  const std::uint64_t bits = draws.bits(index);
  const std::uint64_t sum =
      (bits & 0xFFFFU) + ((bits >> 16U) & 0xFFFFU) + ((bits >> 32U) & 0xFFFFU) + (bits >> 48U);
  return static_cast<double>(static_cast<std::int32_t>(sum) - 131'070) * (1 / 37'837.2);
}

template <typename Formula>
void fill(const Tensor& gradient, Formula formula) {
  for_each_tile(gradient.size(), [&](std::int64_t offset, std::span<double> tile) {
    for (std::int64_t i = 0; i < std::ssize(tile); ++i) {
      tile[i] = formula(offset + i);
    }
    gradient.write(offset, tile);
  });
}

GRADRIG_CLONED void fill_noise(const Tensor& gradient, CounterRng draws, double scale) {
  fill(gradient, [=](std::int64_t i) { return scale * bell(draws, i); });
}

void fill_pattern(const Scenario& scenario, const GradientKey& key, const Tensor& gradient) {
  const Shape& shape = scenario.model.parameters[key.parameter].shape;
  const CounterRng shared(scenario.seed, key.parameter);
  const CounterRng steady(scenario.seed, key.parameter, key.rank, -1);
  const CounterRng own(scenario.seed, key.parameter, key.rank, key.iteration);
  // A hook may cast to float16, whose range is the narrowest, so its ends matter in every dtype.
  const DTypeTraits& type =
      traits(CounterRng(scenario.seed, -1).bits(0) % 3 == 0 ? DType::float16 : gradient.dtype());
  const auto scaled_noise = [&](double scale) { fill_noise(gradient, own, scale); };

  switch (scenario.pattern) {
    case Pattern::normal:
      return scaled_noise(1);
    case Pattern::low_rank:
      return fill(gradient, [&, columns = gradient.size() /
                                          (shape.empty() ? 1 : shape.front())](std::int64_t i) {
        double sum = 0;
        for (int term = 0; term <= key.parameter % 2; ++term) {
          sum += bell(own, term) * bell(shared, (4 * (i / columns)) + term) *
                 bell(shared, (4 * (i % columns)) + 2 + term);
        }
        return sum;
      });
    case Pattern::constant:
      return gradient.fill(bell(shared, 0));
    case Pattern::tied:
      return fill(gradient, [&](std::int64_t i) { return own.uniform(i) < 0.5 ? -0.75 : 0.75; });
    case Pattern::one_hot:
      return fill(gradient, [&, hot = own.bits(0) % gradient.size()](std::uint64_t i) {
        return i == hot ? bell(own, 1) : 0.0;
      });
    case Pattern::sparse:
      return fill(gradient, [&](std::int64_t i) {
        return own.uniform(2 * i) < 0.1 ? bell(own, (2 * i) + 1) : 0.0;
      });
    case Pattern::small_integers:
      return fill(gradient,
                  [&](std::int64_t i) { return static_cast<double>(own.bits(i) % 9) - 4; });
    case Pattern::tiny:
      return scaled_noise(
          std::ldexp(type.underflow / type.roundoff, static_cast<int>(shared.bits(0) % 16) - 6));
    case Pattern::huge:
      return scaled_noise(std::ldexp(
          type.largest / 3.5, -static_cast<int>(shared.bits(0) % (1 + (shared.bits(1) % 20)))));
    case Pattern::rank_offsets:
      return fill(gradient,
                  [&](std::int64_t i) { return bell(shared, i) + (4 * bell(steady, i)); });
    case Pattern::exact_sums:
      return fill(gradient, [&, all = CounterRng(scenario.seed, key.parameter, -1, key.iteration)](
                                std::int64_t i) {
        const auto is_chosen = [&](std::int64_t draw) {
          return std::cmp_equal(all.bits(draw) % scenario.ranks, key.rank);
        };
        return is_chosen(2 * i) || is_chosen((2 * i) + 1) ? static_cast<double>(own.bits(i) % 9) - 4
                                                          : 0;
      });
    case Pattern::heavy_tailed:
      return fill(gradient, [&](std::int64_t i) {
        return bell(own, 2 * i) / static_cast<double>(1U << (own.bits((2 * i) + 1) % 20));
      });
    case Pattern::limits:
      return fill(
          gradient, [&, limit = std::min(kLimits[scenario.seed % kLimits.size()],
                                         traits(gradient.dtype()).largest)](std::int64_t i) {
            const double below = static_cast<double>((shared.bits(i) + key.iteration) % 3) / 128;
            return (shared.uniform(i) < 0.5 ? -limit : limit) * (1 - below);
          });
  }
}

void fill_pass(const Scenario& scenario, const GradientKey& source, const Tensor& gradient) {
  if (!scenario.trace) {
    fill_pattern(scenario, source, gradient);
  } else if (const auto found = scenario.trace->find(source); found != scenario.trace->end()) {
    gradient.assign(found->second);
  } else {
    gradient.fill(0);
  }
}

void accumulate(const Tensor& total, const Tensor& part) {
  std::vector<double> values;
  for_each_tile(total.size(), [&](std::int64_t offset, std::span<double> sums) {
    values.resize(sums.size());
    total.read(offset, sums);
    part.read(offset, values);
    std::ranges::transform(sums, values, sums.begin(), std::plus{});
    total.write(offset, sums);
  });
}

}  // namespace

void fill_gradient(const Scenario& scenario, const GradientKey& key, const Tensor& gradient) {
  if (gradient.empty() || !scenario.uses(key)) {
    gradient.fill(0);
    return;
  }
  fill_pass(scenario, source_of(scenario, key, 0), gradient);
  for (int pass = 1; pass <= scenario.no_sync(); ++pass) {
    const Tensor part = Tensor::uninitialized(gradient.dtype(), gradient.size());
    fill_pass(scenario, source_of(scenario, key, pass), part);
    accumulate(gradient, part);
  }
  for (const Event& event : scenario.events) {
    const GradientKey at_its_time{event.where.iteration, key.rank, key.parameter};
    if (key.iteration < event.where.iteration || !event.covers(at_its_time)) {
      continue;
    }
    if (const EventType& type = type_of(event);
        type.apply != nullptr && (type.lasts || event.covers(key))) {
      type.apply(scenario, gradient);
    }
  }
}

}  // namespace gradrig
