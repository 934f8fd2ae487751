#pragma once

#include "properties/state/feedback_form.hpp"
#include "properties/state/found_state.hpp"

namespace gradrig {

/// Follows a black box's residual through its state. After each step it looks for a tensor that
/// holds exactly what each parameter has not yet sent.
class ResidualTracker {
 public:
  /// Both must outlive this.
  ResidualTracker(const Subject& subject, const Scenario& scenario)
      : subject_(subject), scenario_(scenario) {}

  /// Starts tracking after this step. Any tensor of its state may be the residual.
  void start_from(const Transition& transition);
  /// For a step whose gradients and results are finite.
  void add(const Transition& transition);

  /// Set from the first step in which an unsent amount was not found in the state.
  [[nodiscard]] const std::optional<Violation>& loss() const { return loss_; }
  /// Whether every tensor is far from the expected residual.
  [[nodiscard]] bool loss_is_large() const { return is_large_; }
  /// Whether the loss is large, and the tensor that held the residual still exists.
  [[nodiscard]] bool loss_is_plain_to_see() const { return plain_to_see_; }
  [[nodiscard]] FeedbackForm form() const { return form_.value_or(FeedbackForm()); }
  /// What the momentum added to the parameter's gradient in the latest step. Empty if nothing.
  [[nodiscard]] std::span<const double> from_momentum(int id) const;
  /// Where the latest step left the parameter's residual. Null if nothing is unsent.
  [[nodiscard]] const FoundView* residual(int id) const;

 private:
  /// One way to explain a parameter's latest step.
  struct Account {
    std::vector<double> owed{};
    std::optional<FoundView> view{};
    double peak = 0;  ///< The largest magnitude in the ranks' residuals.
    double miss = 0;
    std::vector<double> from_momentum{};
    bool has_moved = false;  ///< Whether the account that it follows from had another view.
  };
  /// Sorted best first. Several are kept, since with wide bounds a wrong one may be best for a
  /// step.
  using Accounts = std::vector<Account>;
  struct Entry;

  [[nodiscard]] Accounts any_in(const FoundState& state, int id, double ranks) const;
  [[nodiscard]] Accounts holding(const Entry& entry, const std::vector<double>& owed) const;
  [[nodiscard]] Accounts with_momentum(const Entry& entry, const std::vector<double>& owed) const;
  [[nodiscard]] Accounts as_estimate(const Entry& entry) const;
  [[nodiscard]] Accounts explanations(const Entry& entry) const;
  /// Advances all accounts by a step. If an entry cannot be explained, advances none and returns
  /// it.
  const Entry* settle(const std::vector<Entry>& entries);
  void fit_form(double ranks);
  void record_loss(const Entry& entry);

  const Subject& subject_;
  const Scenario& scenario_;
  std::optional<FeedbackForm> form_;  ///< Fitted only once the plain form has failed.
  FoundState before_;
  FoundState now_;
  std::map<int, Accounts> accounts_;
  std::optional<Violation> loss_;
  bool is_large_ = false;
  bool plain_to_see_ = false;
};

}  // namespace gradrig
