// Helpers for optimisers' laws, which see only recorded steps and compute in float64.
#pragma once

#include <Eigen/Core>
#include <gradrig/contract.hpp>

#include "sim/step/comparison.hpp"

namespace gradrig::reference::laws {

/// Values, and the magnitudes of the terms behind them, which bound float32's rounding error.
struct Exact {
  explicit Exact(Eigen::ArrayXd values);
  Exact(Eigen::ArrayXd values, Eigen::ArrayXd magnitudes);

  Eigen::ArrayXd values;
  Eigen::ArrayXd magnitudes;
};
Exact operator+(const Exact& a, const Exact& b);
Exact operator-(const Exact& a, const Exact& b);
Exact operator*(double factor, const Exact& a);

/// One parameter's step, on all ranks.
class Observed {
 public:
  Observed(const Comparison& comparison, const Options& options);

  [[nodiscard]] int ranks() const { return bucket_.ranks(); }
  /// The option's value, rounded to float32 as in the optimiser.
  [[nodiscard]] double number(std::string_view option) const {
    return static_cast<float>(options.number(option));
  }
  [[nodiscard]] bool overflowed(int rank) const;
  [[nodiscard]] bool overflowed() const;

  [[nodiscard]] Exact zeros() const { return Exact(Eigen::ArrayXd::Zero(slot.size)); }
  [[nodiscard]] Exact gradient(int rank) const;
  /// State that is absent is zero.
  [[nodiscard]] Exact before(int rank, const std::string& kind) const;
  [[nodiscard]] Exact after(int rank, const std::string& kind) const;
  /// Throws a Violation if the evidence is missing.
  [[nodiscard]] Tensor evidence(int rank, const std::string& name) const;
  [[nodiscard]] Exact shown(int rank, const std::string& name) const;
  [[nodiscard]] Exact result() const;
  [[nodiscard]] Exact mean(const std::function<Exact(int rank)>& of) const;

  /// How far two computations of one element may be apart.
  [[nodiscard]] double slack(double magnitude) const;
  void require(const Symptom& what, std::optional<int> rank, const Exact& expected,
               const Exact& actual) const;
  void require_state(int rank, const std::string& kind, const Exact& expected) const;
  void require_values_sent(int rank, std::int64_t count) const;
  /// After an overflow, the result must be NaN instead.
  void require_result(const Exact& expected) const;
  /// Requires a skipped step, after an overflow that all ranks know about.
  void require_skipped() const;

  const Comparison& comparison;
  const Options& options;
  const Slot& slot;
  int iteration;

 private:
  [[nodiscard]] Exact stored(const RankState& state, const std::string& kind) const;

  BucketStep bucket_;
};

using Law = void (*)(const Observed&);

/// `formula` is the optimiser's definition, and `balance` what its state conserves. Throws
/// UnsupportedError for float64.
Guarantees optimizer_guarantees(const BucketInfo& info, Law formula, Law balance);

/// The elements of each tile, and the length of its rows.
struct TileIndices {
  TileIndices(const Slot& slot, std::int64_t target);

  std::vector<std::vector<std::int64_t>> tiles;
  std::int64_t width = 1;
};

}  // namespace gradrig::reference::laws
