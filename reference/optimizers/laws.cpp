#include "reference/optimizers/laws.hpp"

#include <gradrig/error.hpp>

#include "reference/optimizers/optimizer.hpp"
#include "sim/step/rounding.hpp"

namespace gradrig::reference::laws {
namespace {

/// Below this magnitude, the rounding error is absolute and stops shrinking.
constexpr double kLeastNormal = 0x1p-126;

Exact exact(const Tensor& tensor) {
  const std::vector<double> values = tensor.values();
  return Exact(Eigen::Map<const Eigen::ArrayXd>(values.data(), tensor.size()));
}

std::function<void(Comparison&)> applied(Law law, const Options& options) {
  return [law, &options](const Comparison& comparison) {
    if (const Observed step(comparison, options); step.slot.size > 0) {
      law(step);
      ++comparison.tally.checked;
    }
  };
}

}  // namespace

Exact::Exact(Eigen::ArrayXd values) : values(std::move(values)), magnitudes(this->values.abs()) {}

Exact::Exact(Eigen::ArrayXd values, Eigen::ArrayXd magnitudes)
    : values(std::move(values)), magnitudes(std::move(magnitudes)) {}

Exact operator+(const Exact& a, const Exact& b) {
  return {a.values + b.values, a.magnitudes + b.magnitudes};
}

Exact operator-(const Exact& a, const Exact& b) {
  return {a.values - b.values, a.magnitudes + b.magnitudes};
}

Exact operator*(double factor, const Exact& a) {
  return {factor * a.values, (std::abs(factor) * a.magnitudes) + kLeastNormal};
}

Observed::Observed(const Comparison& comparison, const Options& options)
    : comparison(comparison),
      options(options),
      slot(comparison.checked.layout->at(comparison.bucket).slots.front()),
      iteration(comparison.checked.iteration),
      bucket_(comparison.before, comparison.checked, comparison.bucket) {}

bool Observed::overflowed(int rank) const {
  return bucket_.record(rank).input.peak() > kLargestGradient;
}

bool Observed::overflowed() const {
  for (int rank = 0; rank < ranks(); ++rank) {
    if (overflowed(rank)) {
      return true;
    }
  }
  return false;
}

Exact Observed::gradient(int rank) const { return exact(bucket_.record(rank).input); }

Exact Observed::stored(const RankState& state, const std::string& kind) const {
  const auto found = state.tensors.find(kind + "/" + slot.name);
  return found == state.tensors.end() ? zeros() : exact(found->second);
}

Exact Observed::before(int rank, const std::string& kind) const {
  return stored(bucket_.before(rank), kind);
}

Exact Observed::after(int rank, const std::string& kind) const {
  return stored(bucket_.after(rank), kind);
}

Tensor Observed::evidence(int rank, const std::string& name) const {
  const ByName<Tensor>& all = bucket_.record(rank).evidence;
  if (!all.contains(name)) {
    throw Violation({"not-sent", "this step should have exchanged data"}, {rank, slot.name});
  }
  return all.at(name);
}

Exact Observed::shown(int rank, const std::string& name) const {
  return exact(evidence(rank, name));
}

Exact Observed::result() const { return exact(bucket_.record(0).result); }

Exact Observed::mean(const std::function<Exact(int rank)>& of) const {
  Exact sum = zeros();
  for (int rank = 0; rank < ranks(); ++rank) {
    sum = sum + of(rank);
  }
  return (1.0 / ranks()) * sum;
}

// A mean takes a rounding for each rank, and no formula takes more than 16 others.
double Observed::slack(double magnitude) const {
  return Rounding::of(DType::float32, ranks() + 16).at(magnitude);
}

void Observed::require(const Symptom& what, std::optional<int> rank, const Exact& expected,
                       const Exact& actual) const {
  for (std::int64_t i = 0; i < expected.values.size(); ++i) {
    comparison.tally.require_near(what, {rank, slot.name, i}, expected.values[i], actual.values[i],
                                  slack(expected.magnitudes[i] + actual.magnitudes[i]));
  }
}

void Observed::require_state(int rank, const std::string& kind, const Exact& expected) const {
  require({kind, "the state '" + kind + "' is not what the formula gives"}, rank, expected,
          after(rank, kind));
}

void Observed::require_values_sent(int rank, std::int64_t count) const {
  std::int64_t reported = 0;
  for (const Usage& usage : bucket_.record(rank).usage) {
    reported += usage.elements;
  }
  comparison.tally.require_near(
      {"values-sent", "the statistics miscount the values that were sent"}, {rank, slot.name},
      static_cast<double>(count), static_cast<double>(reported), 0);
}

void Observed::require_result(const Exact& expected) const {
  if (overflowed()) {
    if (!all_nan(bucket_.record(0).result)) {
      throw Violation({"not-skipped", "a gradient overflowed, but the result is not all NaN"},
                      {0, slot.name});
    }
    return;
  }
  // Each rank's result is rounded to the dtype, or saturates there, and so is their mean.
  const DType dtype = bucket_.layout().dtype;
  const Eigen::ArrayXd actual = result().values;
  for (std::int64_t i = 0; i < slot.size; ++i) {
    const double magnitude = expected.magnitudes[i];
    if (magnitude * ranks() < traits(dtype).largest) {
      comparison.tally.require_near({"result", "the result is not what the formula gives"},
                                    {0, slot.name, i}, expected.values[i], actual[i],
                                    slack(magnitude) + Rounding::of(dtype, 2).at(magnitude));
    }
  }
}

void Observed::require_skipped() const {
  require_result(zeros());
  for (int rank = 0; rank < ranks(); ++rank) {
    for (const auto& [name, tensor] : bucket_.after(rank).tensors) {
      if (const std::string kind = name.substr(0, name.find('/')); name == kind + "/" + slot.name) {
        const auto old = bucket_.before(rank).tensors.find(name);
        require_equal(
            {"skip-changed-state", "a gradient overflowed, but the state changed"}, {rank, name},
            old == bucket_.before(rank).tensors.end() ? Tensor::zeros(tensor.dtype(), tensor.size())
                                                      : old->second,
            tensor);
      }
    }
  }
}

Guarantees optimizer_guarantees(const BucketInfo& info, Law formula, Law balance) {
  if (info.dtype == DType::float64) {
    throw UnsupportedError(
        "this optimiser computes in float32, so it refuses float64 parameters; use --dtype "
        "float32");
  }
  return {.packs = true,
          .lossless = std::vector(info.bucket.slots.size(), false),
          .headroom = std::max(1.0, traits(info.dtype).largest / kLargestGradient),
          .formula = applied(formula, info.options),
          .balance = applied(balance, info.options)};
}

TileIndices::TileIndices(const Slot& slot, std::int64_t target) {
  const std::int64_t rows = slot.shape.size() >= 2 ? slot.shape.front() : 1;
  const std::int64_t columns = slot.size / rows;
  std::int64_t height = 1;
  for (std::int64_t side = 2; side <= target; ++side) {
    height = rows % side == 0 ? side : height;
    width = columns % side == 0 ? side : width;
  }
  tiles.resize(slot.size / (height * width));
  for (std::int64_t i = 0; i < slot.size; ++i) {
    tiles[(i / columns / height * (columns / width)) + (i % columns / width)].push_back(i);
  }
}

}  // namespace gradrig::reference::laws
