// Conservation from outside: after the scenario's gradients come zeros, until the results die away.
// By then every element's results must add up to its mean gradients.
#include "properties/drain.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "properties/faults.hpp"
#include "sim/base/vectors.hpp"
#include "sim/scenario/layout_text.hpp"
#include "sim/step/rounding.hpp"

namespace gradrig {
namespace {

/// What a hook has been given and has not delivered.
class Balance {
 public:
  struct Entry {
    std::string name;
    std::vector<double> given;
    std::vector<double> delivered;
    double bound = 0;
  };
  enum class Flow : std::uint8_t { unknown, running, dying, silent };

  /// Unknown if the step's values are not fit to be summed.
  Flow add(const Transition& transition) {
    Flow flow = transition.buckets.empty() ? Flow::unknown : Flow::silent;
    // The ranks' residuals are unseen, but are of the order of all that was ever given.
    std::map<DType, double> peaks;
    for (const BucketStep& bucket : transition.buckets) {
      for (int rank = 0; rank < bucket.ranks(); ++rank) {
        double& peak = peaks[bucket.layout().dtype];
        peak = std::max(peak, bucket.record(rank).input.peak());
      }
    }
    for (const auto& [dtype, peak] : peaks) {
      scales_[dtype] += peak;
    }
    for (const BucketStep& bucket : transition.buckets) {
      flow = std::min(flow, add(bucket, transition.step.collectives));
    }
    return flow;
  }

  [[nodiscard]] double scale() const {
    double largest = 0;
    for (const auto& [dtype, scale] : scales_) {
      largest = std::max(largest, scale);
    }
    return largest;
  }

  /// The share of the elements that are owed more than their bound plus `margin`.
  [[nodiscard]] double share_owed(double margin) const {
    double owed = 0;
    double all = 0;
    for (const auto& [id, entry] : entries_) {
      for (std::size_t i = 0; i < entry.given.size(); ++i, ++all) {
        owed += std::abs(entry.given[i] - entry.delivered[i]) > entry.bound + margin ? 1 : 0;
      }
    }
    return owed / std::max(all, 1.0);
  }

  [[nodiscard]] double norm_owed() const {
    double owed = 0;
    for (const auto& [id, entry] : entries_) {
      owed = std::hypot(owed, distance(entry.given, entry.delivered));
    }
    return owed;
  }

  /// No residual of a contraction is longer than all the gradients together.
  void require_bounded(Tally& tally) const {
    tally.require_near({"never-drains",
                        "the results do not die away: under zeros, their sum has moved further "
                        "from the gradients' "
                        "than any residual could"},
                       {}, 0, norm_owed(), (4 * given_norms_) + rounding_norm_);
  }

  void check(Tally& tally) const {
    for (const auto& [id, entry] : entries_) {
      for (std::size_t i = 0; i < entry.given.size(); ++i) {
        tally.require_near(
            {"residual-lost",
             "the results have died away, and their sum is not the sum of the mean gradients"},
            {.parameter = entry.name, .element = i}, entry.given[i], entry.delivered[i],
            entry.bound);
      }
      ++tally.checked;
    }
  }

 private:
  Flow add(const BucketStep& bucket, const std::vector<Call>& calls) {
    const DType dtype = bucket.layout().dtype;
    const double peak = bucket.record(0).result.peak();
    if (std::isinf(peak + scales_[dtype]) ||
        scales_[dtype] > traits(DType::float32).largest / bucket.ranks()) {
      return Flow::unknown;
    }
    // The hook may work in float32, and its sums may travel in less.
    Rounding rounding =
        Rounding::of(dtype == DType::float64 ? DType::float32 : dtype, bucket.ranks() + 4);
    for (const DType narrow : {DType::float16, DType::bfloat16}) {
      if (narrow != dtype && std::ranges::count(calls, narrow, &Call::dtype) > 0) {
        rounding = rounding + Rounding::of(narrow, bucket.ranks() + 1);
      }
    }
    const double of_step = rounding.at(std::max(scales_[dtype], peak));
    for (const Slot& slot : bucket.layout().slots) {
      Entry& entry = entries_[slot.id];
      entry.name = slot.name;
      entry.given.resize(slot.size);
      entry.delivered.resize(slot.size);
      for (int rank = 0; rank < bucket.ranks(); ++rank) {
        const std::vector<double> values = bucket.input(rank, slot).values();
        add_share(entry.given, values, bucket.ranks());
        given_norms_ += norm(values) / bucket.ranks();
      }
      add_share(entry.delivered, bucket.result(0, slot).values(), 1);
      entry.bound = peak > 0 || entry.bound == 0 ? entry.bound + of_step : entry.bound;
    }
    rounding_norm_ += of_step * std::sqrt(bucket.layout().size);
    // One scale for a whole bucket sends only that share of what one element holds.
    if (peak * static_cast<double>(bucket.layout().size) <= of_step) {
      return Flow::silent;
    }
    return peak <= of_step ? Flow::dying : Flow::running;
  }

  std::map<int, Entry> entries_;
  std::map<DType, double> scales_;
  double given_norms_ = 0;
  double rounding_norm_ = 0;
};

// Threshold compressors can output zeros while they still hold a residual, so one large gradient is
// fed to flush it before a leak is reported. A random choice may also output zeros, but then part
// of that gradient is visibly missing, and this waits until the chance of that is below e^-20.
void drain(Simulation& simulation, const Step& last, Balance& balance, Tally& tally,
           std::vector<std::string>& details) {
  const auto ranks = static_cast<int>(last.ranks.size());
  std::shared_ptr<const Layout> layout = last.layout;
  details.push_back(fmt::format(
      "to drain the residual, gradrig fed zero gradients from iteration {}", last.iteration + 1));
  const double pulse = std::exp2(std::ceil(std::log2(8 * ranks * std::max(1.0, balance.scale()))));
  double gradient = 0;
  simulation.take_gradients_from([&](const GradientKey& /*key*/, const Tensor& values) {
    // Both signs, since a hook may send only one.
    std::vector<double> signed_values(values.size(), gradient);
    for (std::size_t i = 1; gradient != 0 && i < signed_values.size(); i += 2) {
      signed_values[i] = -gradient;
    }
    values.write(0, signed_values);
  });
  const std::vector<RankState> nothing(ranks);
  bool pulsed = false;
  int silent = 0;
  const int most_steps = std::clamp(240 / ranks, 16, 200);
  std::vector<double> owed;
  for (int left = most_steps; left > 0; --left) {
    const Step step = simulation.step();
    if (step.fault) {
      report_fault(*step.fault, tally, "while its residual is drained, ");
    }
    if (std::exchange(layout, step.layout) != step.layout) {
      details.push_back(fmt::format("DDP rebuilt its buckets before iteration {}, as {}",
                                    step.iteration, outline(*layout)));
    }
    const Balance::Flow flow = balance.add(Transition(nothing, step));
    if (flow == Balance::Flow::unknown) {
      ++tally.inconclusive;
      return;
    }
    balance.require_bounded(tally);
    owed.push_back(balance.norm_owed());
    silent = flow == Balance::Flow::silent ? silent + 1 : 0;
    const double pulse_owed = balance.share_owed(pulse / (2 * ranks));
    const bool settled = flow >= Balance::Flow::dying && balance.share_owed(0) == 0;
    if (settled || (pulsed && (pulse_owed == 0 ? silent >= 4 : silent * pulse_owed >= 20))) {
      return balance.check(tally);
    }
    gradient = !pulsed && silent >= 2 ? pulse : 0;
    if (gradient != 0) {
      details.push_back(fmt::format(
          "to flush any threshold, it also fed gradients of ±{} in iteration {}, which both sums "
          "include. A hook that never sends a small remainder also fails this way",
          pulse, step.iteration + 1));
      pulsed = true;
      silent = 0;
    }
  }
  // What is still shrinking is only slow, as a scaled sign is. Smaller cases judge such a hook.
  tally.inconclusive += owed.back() < 0.999 * owed[3 * owed.size() / 4] ? 0 : 1;
}

}  // namespace

Checker begin_drain(const RunContext& context) {
  const Scenario& scenario = context.scenario;
  // Many ranks cost the most and show little more, so only some such scenarios are drained.
  if (!context.subject.capabilities().expected.error_feedback ||
      (scenario.ranks > 4 && scenario.seed % 8 != 0)) {
    return {};
  }
  return [simulation = context.simulation, last = scenario.iterations - 1, balance = Balance(),
          healthy = true](const Transition& transition, Tally& tally) mutable {
    healthy = healthy && balance.add(transition) != Balance::Flow::unknown;
    if (healthy && transition.step.iteration == last) {
      std::vector<std::string> details;
      try {
        drain(*simulation, transition.step, balance, tally, details);
      } catch (Violation& violation) {
        violation.details.insert(violation.details.end(), details.begin(), details.end());
        throw;
      }
    }
  };
}

}  // namespace gradrig
