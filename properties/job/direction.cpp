#include <algorithm>
#include <map>

#include "properties/job/step_check.hpp"
#include "properties/values/influence.hpp"
#include "sim/base/vectors.hpp"

namespace gradrig::job {
namespace {

/// With fewer sent elements, a correct result may miss the gradient's direction by chance.
constexpr std::int64_t kFewestToFollow = 256;
constexpr std::size_t kShortestTail = 7;
/// A mean has a gain of 1, or somewhat less once it is compressed.
constexpr double kMostGain = 1.5;

/// One parameter's sums. They start at its first lossy step, since a warm-up says nothing about
/// compression.
struct Sums {
  std::string parameter;
  int since;
  std::vector<double> gradients;
  std::vector<double> results;
  double along = 0;
};

/// Whether the last elements never get an update, a typical bug of blockwise code. Their gradients
/// must be about as large as the others', which rules out rounding.
bool has_silent_tail(const Sums& sums) {
  const auto last = std::ranges::find_if(sums.results.rbegin(), sums.results.rend(),
                                         [](double value) { return value != 0; });
  const auto head = static_cast<std::size_t>(sums.results.rend() - last);
  const std::span gradients(sums.gradients);
  const auto size_of = [](std::span<const double> part) {
    return norm(part) / std::sqrt(part.size());
  };
  return head >= kFewestToFollow && gradients.size() - head >= kShortestTail &&
         std::ranges::count(std::span(sums.results).first(head), 0) * 100 < std::ssize(gradients) &&
         2 * size_of(gradients.subspan(head)) > size_of(gradients.first(head));
}

std::optional<Problem> problem_of(const Sums& sums) {
  const Alignment alignment(sums.results, sums.gradients);
  const auto problem = [&](const char* code, const char* message, const char* excuse) {
    return Problem{"direction", code, message, {}, {}, excuse, sums.since, sums.parameter};
  };
  if (alignment.is_against() && sums.along < 0) {
    return problem("wrong-sign", "the results point against the gradient", "");
  }
  if (has_silent_tail(sums)) {
    return problem("no-update", "the parameter's last elements get no update", "");
  }
  const auto sent = std::ssize(sums.results) - std::ranges::count(sums.results, 0);
  if (sent == 0) {
    return problem("no-update", "the parameter gets no update from this step on",
                   "a choice over a whole bucket may rightly pass over it for a while");
  }
  if (sent >= kFewestToFollow && !alignment.is_along()) {
    return problem("unrelated", "the results are not seen to follow the gradient",
                   "heavy noise does that too, and check can tell the two apart");
  }
  if (sent >= kFewestToFollow &&
      dot(sums.results, sums.gradients) > kMostGain * dot(sums.gradients, sums.gradients)) {
    return problem("too-large", "the results add up to far more than the gradients",
                   "signs and a momentum do so by design; a missing division, or a residual that "
                   "keeps what was sent, by mistake");
  }
  return std::nullopt;
}

/// Judges sums over the steps, since error feedback may deliver a gradient long after it came.
class DirectionCheck final : public StepCheck {
 public:
  void add(const StepMeans& means) override {
    is_owed_ = !means.step.hook.empty() && (is_owed_ || steps_ == 0) && !means.disagreement;
    if (!means.is_plain()) {
      return;
    }
    ++steps_;
    for (const ParameterMeans& parameter : means.parameters) {
      const Slot& slot = *parameter.slot;
      if (!sums_.contains(slot.id)) {
        if (distance(parameter.result, parameter.mean) <= parameter.rounding_bound()) {
          continue;
        }
        const std::vector<double> zeros(slot.size);
        sums_[slot.id] = {slot.name, means.step.number(), zeros, zeros};
      }
      Sums& sums = sums_[slot.id];
      add_share(sums.gradients, parameter.mean, 1);
      add_share(sums.results, parameter.result, 1);
      sums.along += dot(parameter.result, parameter.mean);
    }
  }

  [[nodiscard]] PropertyResult conclude() const override {
    PropertyResult result{"direction", steps_};
    Alignment whole;
    for (const auto& [id, sums] : sums_) {
      whole.add(sums.results, sums.gradients);
      if (std::optional<Problem> problem = problem_of(sums)) {
        result.problems.push_back(*std::move(problem));
      }
    }
    // Report only the first problem, preferring a failure to a warning.
    std::ranges::stable_sort(result.problems, {}, [](const Problem& problem) {
      return std::pair(!problem.excuse.empty(), problem.step);
    });
    result.problems.resize(std::min<std::size_t>(result.problems.size(), 1));
    if (steps_ == 0 && is_owed_) {
      result.is_in_doubt = true;
      result.remark = "no step had finite gradients and results on all ranks";
    } else if (!sums_.empty() && !whole.is_along()) {
      result.is_in_doubt = true;
      result.remark = "the results were not seen to follow the gradients";
    } else if (sums_.empty() && is_owed_) {
      result.remark = "every result was the mean, but for rounding";
    }
    return result;
  }

 private:
  std::map<int, Sums> sums_;
  std::int64_t steps_ = 0;
  /// Whether there is a hook whose results should be judged. With local steps, the ranks' results
  /// differ.
  bool is_owed_ = false;
};

}  // namespace

std::unique_ptr<StepCheck> watch_direction() { return std::make_unique<DirectionCheck>(); }

}  // namespace gradrig::job
