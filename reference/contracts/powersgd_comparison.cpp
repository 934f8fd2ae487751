#include "reference/contracts/powersgd_comparison.hpp"

#include <Eigen/Eigenvalues>

#include "reference/elementwise.hpp"
#include "reference/powersgd/matrices.hpp"
#include "sim/step/rounding.hpp"

namespace gradrig::reference {
namespace {

using Eigen::Index;

/// The two sides' results differ by this share of the mean, at most, in a well-conditioned step.
constexpr double kWellConditioned = 1e-3;

/// A value, and how far an implementation may be from each of its entries.
struct Bounded {
  Matrix value;
  Matrix bound;
};

Matrix bound_at(const Rounding& rounding, const Matrix& magnitudes) {
  return magnitudes.unaryExpr([&](double magnitude) { return rounding.at(magnitude); });
}

/// Of a product's sums: an implementation's, in float32 or better, and the check's own.
Rounding accumulation(DType dtype, Index terms) {
  const auto count = static_cast<double>(terms);
  return Rounding::of(dtype == DType::float64 ? dtype : DType::float32, count) +
         Rounding::of(DType::float64, count);
}

/// The smallest singular value, once every column has length 1. NaN if a column is zero.
double independence(Matrix columns) {
  for (auto column : columns.colwise()) {
    column /= column.stableNorm();
  }
  const Matrix gram = columns.transpose() * columns;
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(gram, Eigen::EigenvaluesOnly);
  return gram.allFinite() ? std::sqrt(solver.eigenvalues().minCoeff()) : std::nan("");
}

class UnitChecker {
 public:
  UnitChecker(const BucketComparison& comparison, const Unit& unit, double epsilon)
      : comparison_(comparison),
        side_(comparison.checked),
        tally_(comparison.tally),
        unit_(unit),
        epsilon_(epsilon),
        dtype_(side_.guarantees().wire),
        name_(side_.layout().slots[unit.first_slot].name),
        visible_(std::min(unit.size(), side_.layout().size - unit.offset)) {}

  void check() {
    const auto slots = static_cast<std::int64_t>(unit_.slots);
    const Tensor expected = result_of(comparison_.reference);
    const Tensor actual = result_of(side_);
    if (std::isinf(expected.peak()) || std::isinf(actual.peak())) {
      (check_overflow(expected, actual) ? tally_.checked : tally_.inconclusive) += slots;
      return;
    }
    excuse_state();
    if (unit_.rank == 0) {
      check_whole(actual);
      tally_.checked += slots;
    } else if (gather_inputs()) {
      check_stages();
      tally_.weak += check_against_reference() ? 0 : slots;
      tally_.checked += slots;
    } else {
      tally_.inconclusive += slots;
    }
  }

 private:
  /// The part of the unit that lies in the bucket, without padding.
  [[nodiscard]] Tensor result_of(const BucketStep& side) const {
    return side.record(0).result.slice(unit_.offset, visible_);
  }

  [[nodiscard]] Tensor padded(const Tensor& visible, DType dtype) const {
    Tensor all = Tensor::zeros(dtype, unit_.size());
    all.slice(0, visible_).assign(visible);
    return all;
  }

  [[nodiscard]] Matrix as_matrix(const Tensor& tensor) const {
    return load_matrix(tensor, unit_.rows, unit_.columns);
  }

  [[nodiscard]] Matrix basis_q(const BucketStep& side) const {
    return load_matrix(unit_.q(side.record(0).evidence.at("basis_q")), unit_.columns, unit_.rank);
  }

  [[nodiscard]] Matrix basis_p(const BucketStep& side) const {
    return load_matrix(unit_.p(side.record(0).evidence.at("p")), unit_.rows, unit_.rank);
  }

  [[nodiscard]] Matrix start_q() const {
    return load_matrix(unit_.q(comparison_.reference.record(0).evidence.at("start_q")),
                       unit_.columns, unit_.rank);
  }

  /// Gradient plus residual. Casts and one addition round alike in every implementation.
  [[nodiscard]] Tensor owed(int rank) const {
    Tensor gradient = side_.record(rank).input.slice(unit_.offset, visible_);
    for (const DType dtype : side_.guarantees().casts) {
      gradient = gradient.copy_as(dtype);
    }
    Tensor sum = padded(gradient, unit_.residuals.empty()
                                      ? dtype_
                                      : side_.guarantees().state_dtype(unit_.residuals[0].name));
    const ByName<Tensor>& before = side_.before(rank).tensors;
    for (const auto& [name, offset, size] : unit_.residuals) {
      if (const auto residual = before.find(name); residual != before.end()) {
        const Tensor part = sum.slice(offset - unit_.offset, size);
        add(part, part, residual->second);
      }
    }
    return sum;
  }

  /// Names the parameter that holds element `index` of the unit.
  [[nodiscard]] Where where(int rank, std::int64_t index) const {
    const auto slots = std::span(side_.layout().slots).subspan(unit_.first_slot, unit_.slots);
    const Slot& slot =
        *(std::ranges::upper_bound(slots, unit_.offset + index, {}, &Slot::offset) - 1);
    return {rank, slot.name, unit_.offset + index - slot.offset};
  }

  void excuse_state() const {
    comparison_.judged_state.insert(unit_.q_name);
    for (const ResidualPart& part : unit_.residuals) {
      comparison_.judged_state.insert(part.name);
    }
  }

  /// Returns true if both sides skipped the unit; their states must then be equal.
  [[nodiscard]] bool check_overflow(const Tensor& expected, const Tensor& actual) const {
    if (!side_.may_overflow()) {
      throw Violation({"not-finite", "a result is not finite, though the inputs are in range"},
                      {0, name_});
    }
    if (all_nan(expected) && all_nan(actual)) {
      return true;
    }
    for (int rank = 0; rank < side_.ranks(); ++rank) {
      if (std::isinf(owed(rank).peak())) {
        throw Violation(
            {"overflow-hidden", "an input is not finite, but only one side skipped the step"},
            {rank, name_});
      }
    }
    excuse_state();
    return false;
  }

  void check_whole(const Tensor& result) const {
    for (std::size_t slot = 0; slot < unit_.slots; ++slot) {
      compare_mean(comparison_, unit_.first_slot + slot);
    }
    const Matrix sent = as_matrix(result);
    check_residuals({sent, bound_at(casts_out(side_), sent.cwiseAbs())});
  }

  /// Returns false if float64 is too narrow to check these inputs.
  bool gather_inputs() {
    q_ = basis_q(side_);
    p_ = basis_p(side_);
    mean_ = magnitudes_ = Matrix::Zero(unit_.rows, unit_.columns);
    p_magnitudes_ = Matrix::Zero(unit_.rows, unit_.rank);
    q_magnitudes_ = Matrix::Zero(unit_.columns, unit_.rank);
    for (int rank = 0; rank < side_.ranks(); ++rank) {
      const Matrix share = as_matrix(owed(rank).copy_as(dtype_)) / side_.ranks();
      mean_ += share;
      magnitudes_ += share.cwiseAbs();
      p_magnitudes_ += (share * q_).cwiseAbs();
      q_magnitudes_ += (share.transpose() * p_).cwiseAbs();
    }
    return std::isfinite(magnitudes_.stableNorm() * 4 * static_cast<double>(unit_.rank));
  }

  /// The bound of a product that each rank stores in the wire dtype, and that is then averaged.
  [[nodiscard]] Matrix averaged_product_bound(const Matrix& term_magnitudes, Index terms,
                                              const Matrix& rank_magnitudes) const {
    const Rounding own_mean = Rounding::of(DType::float64, side_.ranks());
    const Rounding own_underflow{0, own_mean.absolute * static_cast<double>(terms)};
    const Matrix of_sums =
        bound_at(accumulation(dtype_, terms) + own_mean + own_underflow, term_magnitudes);
    return of_sums + bound_at(Rounding::of(dtype_, side_.ranks() + 1), rank_magnitudes + of_sums);
  }

  void check_stages() {
    const Matrix start = start_q();
    check_basis({"q-basis", "Q is not an orthonormal basis of the reference's starting Q"}, q_,
                {start, Matrix::Zero(start.rows(), start.cols())}, 0);
    check_basis({"p-basis", "P is not an orthonormal basis of M Q"}, p_,
                {mean_ * q_,
                 averaged_product_bound(magnitudes_ * q_.cwiseAbs(), unit_.columns, p_magnitudes_)},
                epsilon_ / side_.ranks());

    const Tensor& stored_q = side_.after(0).tensors.at(unit_.q_name);
    for (int rank = 1; rank < side_.ranks(); ++rank) {
      require_equal({"q-ranks-differ", "the new Q differs from rank 0's"}, {rank, name_}, stored_q,
                    side_.after(rank).tensors.at(unit_.q_name));
    }
    const Matrix q = load_matrix(stored_q, unit_.columns, unit_.rank);
    const Matrix wanted_q = mean_.transpose() * p_;
    const Matrix q_bound =
        averaged_product_bound(magnitudes_.transpose() * p_.cwiseAbs(), unit_.rows, q_magnitudes_);
    for (Index i = 0; i < q.size(); ++i) {
      tally_.require_near({"q-wrong", "the new Q is not the mean of Mᵀ P"}, {0, name_}, wanted_q(i),
                          q(i), q_bound(i));
    }

    Bounded sent{p_ * q.transpose(), p_.cwiseAbs() * q.cwiseAbs().transpose()};
    sent.bound = bound_at(accumulation(dtype_, unit_.rank), sent.bound) +
                 bound_at(Rounding::of(dtype_), sent.value.cwiseAbs());
    const Rounding on_return = casts_out(side_);
    const std::vector<double> result = result_of(side_).values();
    for (Index i = 0; i < visible_; ++i) {
      const double wanted = at(sent.value, i);
      tally_.require_near({"product-wrong", "the result is not P Qᵀ"}, where(0, i), wanted,
                          result[i], at(sent.bound, i) + on_return.at(std::abs(wanted)));
    }
    check_residuals(sent);
  }

  [[nodiscard]] double at(const Matrix& matrix, Index row_major_index) const {
    return matrix(row_major_index / unit_.columns, row_major_index % unit_.columns);
  }

  /// Each column of `source` must lie in the span of the basis's columns up to its own.
  void check_basis(const Symptom& what, const Matrix& basis, const Bounded& source,
                   double epsilon) const {
    const auto rows = static_cast<double>(basis.rows());
    const double of_check = Rounding::of(DType::float64, 2 * rows).at(1);
    const double of_column = traits(dtype_).roundoff + (traits(dtype_).underflow * std::sqrt(rows));
    const Matrix gram = basis.transpose() * basis;
    for (Index j = 0; j < basis.cols(); ++j) {
      const bool dead = basis.col(j).isZero(0);
      for (Index i = 0; i <= j; ++i) {
        tally_.require_near(what, {0, name_}, i == j && !dead ? 1 : 0, gram(i, j),
                            (16 * traits(dtype_).roundoff) + of_check);
      }
      Eigen::VectorXd remainder = source.value.col(j);
      for (Index i = 0; i <= j; ++i) {
        remainder -= basis.col(i).dot(source.value.col(j)) * basis.col(i);
      }
      const auto columns = static_cast<double>(j + 1);
      const double error = source.bound.col(j).stableNorm();
      const double length = source.value.col(j).stableNorm() + error;
      const double of_projector = (2.1 * of_column * std::sqrt(columns)) + (of_check * columns);
      const double underflow = Rounding::of(DType::float64, 2 * rows * columns).absolute;
      tally_.require_near(what, {0, name_}, 0, remainder.stableNorm(),
                          error + (of_projector * length) + underflow +
                              (dead ? std::max(kDeadColumnRatio * length, epsilon) : 0));
    }
  }

  void check_residuals(const Bounded& sent) const {
    for (int rank = 0; rank < side_.ranks() && !unit_.residuals.empty(); ++rank) {
      const Tensor due = owed(rank);
      const std::vector<double> due_values = due.values();
      const double largest = traits(due.dtype()).largest;
      const Rounding rounding = Rounding::of(due.dtype()) + accumulation(due.dtype(), 1);
      for (const auto& [name, offset, size] : unit_.residuals) {
        const std::vector<double> kept = side_.after(rank).tensors.at(name).values();
        for (Index i = 0; i < size; ++i) {
          const Index index = offset - unit_.offset + i;
          const double wanted =
              std::clamp(due_values[index] - at(sent.value, index), -largest, largest);
          tally_.require_near(
              {"residual-wrong", "the new residual is not what was left unsent"},
              where(rank, index), wanted, kept[i],
              at(sent.bound, index) + rounding.at(std::abs(wanted) + at(sent.bound, index)));
        }
      }
    }
  }

  /// Returns false if the step is too ill-conditioned, or too coarse, for a direct comparison.
  [[nodiscard]] bool check_against_reference() const {
    if (traits(dtype_).bytes == 2) {
      return false;
    }
    const double u = traits(dtype_).roundoff;
    // Underflow does as much harm as rounding a value of this size.
    const double floor = traits(dtype_).underflow / u;
    // Equal values on all ranks round the same way at each hop, so the ranks count in full.
    const double spread =
        std::sqrt(static_cast<double>(unit_.rows + unit_.columns + side_.ranks())) +
        (side_.ranks() / 2.0);
    const double mean_norm = mean_.stableNorm();
    const double magnitude_norm =
        magnitudes_.stableNorm() + (floor * spread * std::sqrt(static_cast<double>(unit_.size())));
    const Matrix result = as_matrix(padded(result_of(side_), DType::float64));
    if (visible_ == unit_.size() && magnitude_norm > 0) {
      check_projection(result / magnitude_norm, mean_ / magnitude_norm, 4 * u * spread);
    }

    const Matrix exact_p = mean_ * q_;
    Matrix noise =
        (magnitudes_ * q_.cwiseAbs()).array() + (floor * static_cast<double>(unit_.columns));
    for (Index j = 0; j < unit_.rank; ++j) {
      noise.col(j) /= exact_p.col(j).stableNorm();
    }
    // Each side orthonormalises Q in float64, which matters only if that is the bucket's dtype.
    const double of_q = 1 + (traits(DType::float64).roundoff / u / independence(start_q()));
    const double sigma = independence(exact_p);
    const double bound =
        4 * u * ((noise.norm() / sigma * of_q * mean_norm) + (spread * magnitude_norm));

    const auto full = [](const Matrix& basis) { return basis.colwise().norm().minCoeff() > 0; };
    const bool well_conditioned = sigma > 2 * kDeadColumnRatio &&
                                  bound <= kWellConditioned * mean_norm && full(p_) &&
                                  full(basis_p(comparison_.reference));
    if (well_conditioned) {
      const Matrix other = as_matrix(padded(result_of(comparison_.reference), DType::float64));
      tally_.require_near(
          {"result-differs", "the result is too far, in norm, from the reference's"}, {0, name_}, 0,
          (result - other).stableNorm(), 2 * bound);
    }
    return well_conditioned;
  }

  /// The result must be an orthogonal projection of the mean, whichever P was found.
  void check_projection(const Matrix& result, const Matrix& mean, double slack) const {
    const Matrix left_out = mean - result;
    const double of_check =
        Rounding::of(DType::float64, static_cast<double>(unit_.size() + side_.ranks())).at(1);
    tally_.require_near({"not-a-projection", "what was left out is not orthogonal to P"},
                        {0, name_}, 0, (p_.transpose() * left_out).norm(), slack + of_check);
    tally_.require_near(
        {"not-a-projection", "the result and what was left out do not add up, in squared norm"},
        {0, name_}, mean.squaredNorm(), result.squaredNorm() + left_out.squaredNorm(),
        slack + of_check);
  }

  const BucketComparison& comparison_;
  const BucketStep& side_;
  Tally& tally_;
  const Unit& unit_;
  double epsilon_;
  DType dtype_;
  std::string_view name_;
  std::int64_t visible_;

  // The checked side's orthonormal factors; the mean of the ranks' matrices; and the means of the
  // absolute values of the ranks' matrices and of their two products.
  Matrix q_;
  Matrix p_;
  Matrix mean_;
  Matrix magnitudes_;
  Matrix p_magnitudes_;
  Matrix q_magnitudes_;
};

}  // namespace

void compare_powersgd(const BucketComparison& comparison, const Plan& plan, double epsilon) {
  for (const Unit& unit : plan.units) {
    UnitChecker(comparison, unit, epsilon).check();
  }
}

}  // namespace gradrig::reference
