#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "properties/job/residual.hpp"
#include "properties/job/step_check.hpp"
#include "sim/base/vectors.hpp"

namespace gradrig::job {
namespace {

constexpr int kMostSearches = 8;
/// Keeping less than this share of the old residual counts as a loss, not as a decay.
constexpr double kLeastShareOfDecay = 1.0 / 16;
constexpr double kMostShare = 1.5;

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
        "it may be overwritten, or under a loss scaler, not be multiplied by the scale");
  } else if (balance.holds_with_share()) {
    problem.message = fmt::format("the old residual is kept {:.3g} times", balance.share);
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
  /// A problem in a step that cannot be judged alone, since the residual may have been reset or
  /// loaded.
  std::optional<Problem> suspected;
  std::optional<double> decay;
  bool is_explained = false;
  std::optional<int> last_doubling;
  int steps = 0;
  int faults = 0;
  int resets = 0;  ///< Faults in which the old residual was dropped whole.

  [[nodiscard]] bool is_reset_now_and_then() const {
    return resets > 1 && resets == faults && 2 * resets <= steps;
  }
};

class ConservationCheck final : public StepCheck {
 public:
  void add(const StepMeans& means) override {
    std::vector<const ByName<Tensor>*> states;
    states.reserve(means.step.ranks.size());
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
    const auto count = [&](const auto& test) {
      return std::ranges::count_if(accounts_ | std::views::values, test);
    };
    // Half of the parameters suffice, since a small one may show a momentum too faintly.
    if (const auto explained = count(&Account::is_explained);
        explained > 0 &&
        2 * explained >= count([](const Account& each) { return each.problem.has_value(); })) {
      return {"conservation", 0, {}, "the hook has a momentum or a second residual; use check"};
    }
    for (const auto& [id, account] : accounts_) {
      if (account.is_reset_now_and_then()) {
        result.remark = "the residual is reset now and then";
        continue;
      }
      if (account.problem &&
          (result.problems.empty() || account.problem->step < result.problems.front().step)) {
        result.problems = {*account.problem};
      }
      if (account.decay) {
        result.remark =
            fmt::format("the old residual is kept with a factor of {:.3g}", *account.decay);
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
    if (!account.place) {
      find(account, step, parameter, means.step);
    }
    if (!account.place) {
      return false;
    }
    ResidualPlace& place = *account.place;
    const std::optional<Balance> balance = step.balance(place);
    const bool is_sure = follows_plain_step_ && means.follows;
    std::optional<Problem> problem;
    if (balance && !balance->holds() && !is_meant(account, *balance, means)) {
      problem = problem_of(*balance, place, now.loss_scale / before_.loss_scale,
                           means.step.layout != layout_ && !layout_.empty(), parameter);
      problem->step = means.step.number();
      account.is_explained = account.is_explained ||
                             (is_sure && !account.problem && step.is_explained(place, *balance));
    }
    count_step(account, problem, is_sure);
    return is_sure && balance;
  }

  static void count_step(Account& account, const std::optional<Problem>& problem, bool is_sure) {
    if (is_sure && problem && !account.problem) {
      account.problem = account.suspected ? account.suspected : problem;
    }
    account.steps += is_sure ? 1 : 0;
    account.faults += is_sure && problem ? 1 : 0;
    account.resets += is_sure && problem && problem->code == "residual-unused" ? 1 : 0;
    if (is_sure || !account.suspected) {
      account.suspected = is_sure ? std::nullopt : problem;
    }
  }

  static void find(Account& account, const ResidualStep& step, const ParameterMeans& parameter,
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
  }

  /// Whether the imbalance looks intended: a decay, or a factor near 1 for a changing learning
  /// rate. A loss scaler other than PyTorch's may also double the residual, but not twice in a row.
  bool is_meant(Account& account, const Balance& balance, const StepMeans& means) const {
    if (!means.step.loss_scale && is_near(balance.share, 2, balance)) {
      return std::exchange(account.last_doubling, means.step.number()) != means.step.number() - 1;
    }
    const bool is_rescaled = means.scale() != before_.loss_scale;
    if (!balance.holds_with_share() || balance.share < kLeastShareOfDecay ||
        balance.share > kMostShare ||
        (is_rescaled && !(account.decay && is_near(balance.share, *account.decay, balance)))) {
      return false;
    }
    account.decay = balance.share;
    return true;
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
