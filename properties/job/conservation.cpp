#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "properties/job/residual.hpp"
#include "properties/job/step_check.hpp"
#include "sim/base/vectors.hpp"

namespace gradrig::job {
namespace {

constexpr int kMostSearches = 8;
/// A smaller share of the old residual is no decay, but a loss.
constexpr double kLeastShareOfDecay = 1.0 / 16;

bool is_near(double share, double wanted, const Balance& balance) {
  const double tolerance = balance.bound / norm(balance.defect) * std::abs(1 - balance.share);
  return balance.holds_with_share() && std::abs(share - wanted) <= 2 * tolerance;
}

Problem problem_of(const Balance& balance, const ResidualPlace& place, double change_of_scale,
                   bool is_rebuilt, const ParameterMeans& parameter) {
  Problem problem{.property = "conservation",
                  .code = "residual-lost",
                  .message = "part of the gradient was neither sent nor kept in the residual",
                  .lines = {"the residual is " + place.name},
                  .parameter = parameter.slot->name};
  if (is_rebuilt && balance.is_of_bucket) {
    problem.lines.emplace_back(
        "the buckets were rebuilt before this step; keep a residual for each parameter, and not "
        "for each bucket");
  } else if (change_of_scale != 1 && is_near(balance.share, 1 / change_of_scale, balance)) {
    problem.code = "old-loss-scale";
    problem.message = "the residual keeps its old loss scale when that changes";
    problem.lines.emplace_back("divide it by the scale before you store it");
  } else if (balance.holds_with_share() && std::abs(balance.share) < kLeastShareOfDecay) {
    problem.code = "residual-unused";
    problem.message = "the old residual is not added back";
    problem.lines.emplace_back(
        "with a loss scaler, it must be multiplied by the scale that the gradients have");
  } else {
    problem.lines.push_back(fmt::format(
        "result + new residual misses gradient + old residual by {:.2g} of the gradient, and "
        "rounding allows {:.2g}",
        norm(balance.defect) / parameter.magnitude, balance.bound / parameter.magnitude));
  }
  return problem;
}

/// What is known of one parameter's residual.
struct Account {
  int searches = 0;
  std::optional<ResidualPlace> place;
  std::optional<Problem> problem;
  /// Of a step that cannot be judged alone, since the old residual may have been reset or loaded.
  std::optional<Problem> suspected;
  std::optional<double> decay;
  bool is_explained = false;
};

class ConservationCheck final : public StepCheck {
 public:
  void add(const StepMeans& means) override {
    std::vector<const ByName<Tensor>*> states;
    for (const RankStep& rank : means.step.ranks) {
      states.push_back(&rank.state);
    }
    ScaledState now{FoundState(states, means.step.layout), means.scale()};
    if (means.is_plain()) {
      const auto is_judged = [&](const ParameterMeans& each) { return judge(each, means, now); };
      steps_ += std::ranges::count_if(means.parameters, is_judged) > 0 ? 1 : 0;
    }
    follows_plain_step_ = means.is_plain();
    layout_ = means.step.layout;
    before_ = std::move(now);
  }

  [[nodiscard]] PropertyResult conclude() const override {
    PropertyResult result{"conservation", steps_};
    for (const auto& [id, account] : accounts_) {
      if (account.is_explained) {
        return {"conservation", 0, {}, "the hook has a momentum or a second residual; use check"};
      }
      if (account.problem &&
          (result.problems.empty() || account.problem->step < result.problems.front().step)) {
        result.problems = {*account.problem};
      }
      if (account.decay) {
        result.remark = fmt::format("the residual decays by {:.3g} a step", *account.decay);
      } else if (account.place && result.remark.empty()) {
        result.remark = "a residual is in " + account.place->name;
      }
    }
    if (result.remark.empty() && !accounts_.empty()) {
      result.remark = "no residual is in sight";
    }
    return result;
  }

 private:
  bool judge(const ParameterMeans& parameter, const StepMeans& means, const ScaledState& now) {
    const int id = parameter.slot->id;
    if (!accounts_.contains(id) &&
        distance(parameter.result, parameter.mean) <= parameter.rounding_bound()) {
      return false;
    }
    Account& account = accounts_[id];
    if (!account.place && account.searches++ >= kMostSearches) {
      return false;
    }
    const ResidualStep step(parameter, before_, now);
    if (!account.place && !find(account, step, parameter, means.step)) {
      return false;
    }
    const std::optional<Balance> balance = step.balance(*account.place);
    const bool is_sure = follows_plain_step_ && means.follows;
    std::optional<Problem> problem;
    if (balance && !balance->holds() && !is_meant(account, *balance, means)) {
      problem = problem_of(*balance, *account.place, now.loss_scale / before_.loss_scale,
                           means.step.layout != layout_ && !layout_.empty(), parameter);
      problem->step = means.step.number();
      account.is_explained = account.is_explained || (is_sure && !account.problem &&
                                                      step.is_explained(*account.place, *balance));
    }
    if (is_sure && problem && !account.problem) {
      account.problem = account.suspected ? account.suspected : problem;
    }
    account.suspected = is_sure ? std::nullopt : problem;
    return is_sure && balance;
  }

  static bool find(Account& account, const ResidualStep& step, const ParameterMeans& parameter,
                   const WatchedStep& watched) {
    const auto found = step.find(static_cast<int>(watched.ranks.size()));
    if (found && found->gain != 1) {
      account.problem = {
          .property = "conservation",
          .code = "wrong-scale",
          .message = fmt::format("the result is {:g} times the mean of what was sent", found->gain),
          .lines = {"the residual is " + found->place.name,
                    "with a hook, nothing else divides by the number of ranks"},
          .step = watched.number(),
          .parameter = parameter.slot->name};
    }
    account.place = found ? std::optional(found->place) : std::nullopt;
    return found.has_value();
  }

  /// A steady decay is a design. So is a rescaling for a loss scaler that is not PyTorch's.
  bool is_meant(Account& account, const Balance& balance, const StepMeans& means) const {
    const double power = std::exp2(std::round(std::log2(balance.share)));
    const bool is_rescaled = means.scale() != before_.loss_scale;
    const bool may_decay = balance.share >= kLeastShareOfDecay && balance.share < 1;
    if (!account.decay && !is_rescaled && may_decay && balance.holds_with_share()) {
      account.decay = balance.share;
    }
    return (account.decay && is_near(balance.share, *account.decay, balance)) ||
           (!means.step.loss_scale && power >= kLeastShareOfDecay &&
            is_near(balance.share, power, balance));
  }

  std::map<int, Account> accounts_;
  ScaledState before_;
  Layout layout_;
  bool follows_plain_step_ = false;
  std::int64_t steps_ = 0;
};

}  // namespace

std::unique_ptr<StepCheck> watch_conservation() { return std::make_unique<ConservationCheck>(); }

}  // namespace gradrig::job
