// An optimiser is a hook that keeps the weights. It stores only their change since the start, so it
// has no weight decay.
#pragma once

#include <Eigen/Core>
#include <gradrig/hook.hpp>

namespace gradrig::reference {

using Floats = Eigen::ArrayXf;

/// A larger gradient counts as an overflow. Then no square, and no state, can overflow later.
inline constexpr double kLargestGradient = 0x1p60;

/// One parameter's step on one rank. Every wait blocks the rank's thread, so that the calls of two
/// parameters cannot interleave.
class Update {
 public:
  Update(const HookSetup& setup, Bucket& bucket, Group& group);

  /// The parameter's state tensor of that kind, which starts at zero.
  Floats& state(const std::string& kind);
  /// weights -= learning rate * direction
  void descend(const Floats& direction);
  void move_to(const Floats& weights);
  /// Keeps a copy for the laws.
  void show(const std::string& name, const Floats& values) const;

  /// Sets `overflowed` on every rank if it is set on one.
  Task share_overflow();
  Task average(Floats& values);
  /// Replaces a message of `elements` values with the concatenation of all ranks' messages.
  Task gather(Tensor& message, std::int64_t elements);
  /// Passes the values through a hook, which counts its own traffic.
  Task reduce_with(Hook& hook, Floats& values);

  /// Stores the state and the result.
  void finish();

  const Slot& slot;
  const int ranks;
  const std::int64_t step;  ///< Steps so far.
  const Floats gradient;
  /// If set, the result is NaN, and the optimiser must leave the gradient out of its state.
  bool overflowed;

 private:
  void count(std::int64_t elements, std::int64_t bytes);

  HookSetup setup_;
  Bucket& bucket_;
  Group& group_;
  float learning_rate_;
  ByName<Floats> state_;
  Floats result_;
};

class Optimizer : public Hook {
 public:
  explicit Optimizer(const HookSetup& setup) : setup_(setup) {}
  Task reduce(Bucket& bucket, Group& group) final;

 protected:
  /// Never called for an empty parameter.
  virtual Task step(Update& update) = 0;

  [[nodiscard]] const Options& options() const { return setup_.options; }
  [[nodiscard]] float number(std::string_view option) const {
    return static_cast<float>(options().number(option));
  }

 private:
  HookSetup setup_;
};

/// Every optimiser has this option.
Option learning_rate_option(const std::string& fallback);
/// A factor from 0 to just below 1.
Option decay_option(const std::string& name, const std::string& fallback, const std::string& help);

}  // namespace gradrig::reference
