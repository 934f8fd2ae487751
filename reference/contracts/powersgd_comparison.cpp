#include "reference/contracts/powersgd_comparison.hpp"

#include <Eigen/Eigenvalues>

#include "reference/powersgd/matrices.hpp"
#include "sim/base/dtypes.hpp"
#include "sim/base/vectors.hpp"
#include "sim/step/rounding.hpp"

namespace gradrig::reference {
namespace {

using Eigen::Index;

/// In a well-conditioned step, the two sides' results differ by at most this share of the mean.
constexpr double kWellConditioned = 1e-3;

/// The number of a unit's elements to check at a time, so that they stay in the cache.
constexpr Index kBandElements = 1 << 13;

/// Whole rows of a unit.
struct Band {
  Index first_row;
  Index rows;
};

using Rows = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// A value, and how far an implementation may be from each of its entries.
template <typename Values>
struct Bounded {
  Values value;
  Values bound;
};

template <typename Values>
typename Values::PlainObject bound_at(const Rounding& rounding, const Values& magnitudes) {
  return magnitudes.unaryExpr([&](double magnitude) { return rounding.at(magnitude); });
}

double norm_of(const Rows& rows) { return norm(std::span(rows.data(), rows.size())); }

/// The rounding in a product's sums: the implementation's, in float32 or better, plus the check's.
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

  [[nodiscard]] std::vector<Band> bands() const {
    const Index most = std::max<Index>(1, kBandElements / std::max<Index>(1, unit_.columns));
    std::vector<Band> all;
    for (Index row = 0; row < unit_.rows; row += most) {
      all.push_back({row, std::min(most, unit_.rows - row)});
    }
    return all;
  }

  [[nodiscard]] Index start_of(Band band) const { return band.first_row * unit_.columns; }
  [[nodiscard]] Index size_of(Band band) const { return band.rows * unit_.columns; }

  /// The band's overlap with the `size` elements from `offset`, as a (begin, end) range in the
  /// unit.
  [[nodiscard]] std::pair<Index, Index> overlap(Band band, Index offset, Index size) const {
    return {std::clamp(start_of(band), offset, offset + size),
            std::clamp(start_of(band) + size_of(band), offset, offset + size)};
  }

  /// Reads the band's rows, with zeros past the tensor's end.
  [[nodiscard]] Rows rows_of(const Tensor& tensor, Band band) const {
    Rows rows = Rows::Zero(band.rows, unit_.columns);
    const auto [first, end] = overlap(band, 0, tensor.size());
    tensor.read(first, {rows.data(), static_cast<std::size_t>(end - first)});
    return rows;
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

  [[nodiscard]] DType owed_dtype() const {
    return unit_.residuals.empty() ? dtype_
                                   : side_.guarantees().state_dtype(unit_.residuals[0].name);
  }

  /// Gradient plus residual. Casts and one addition round alike in every implementation.
  [[nodiscard]] Rows owed(int rank, Band band) const {
    Rows sum = rows_of(side_.record(rank).input.slice(unit_.offset, visible_), band);
    const std::span values(sum.data(), sum.size());
    for (const DType dtype : side_.guarantees().casts) {
      round_to(dtype, values);
    }
    round_to(owed_dtype(), values);
    const ByName<Tensor>& before = side_.before(rank).tensors;
    for (const auto& [name, offset, size] : unit_.residuals) {
      const auto [first, end] = overlap(band, offset - unit_.offset, size);
      if (const auto residual = before.find(name); residual != before.end() && first < end) {
        add_share(values.subspan(first - start_of(band), end - first),
                  residual->second.slice(first - (offset - unit_.offset), end - first).values(), 1);
      }
    }
    round_to(owed_dtype(), values);
    return sum;
  }

  /// The rank's part of the mean.
  [[nodiscard]] Rows share(int rank, Band band) const {
    Rows values = owed(rank, band);
    round_to(dtype_, std::span(values.data(), values.size()));
    values /= side_.ranks();
    return values;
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
      if (std::ranges::any_of(bands(), [&](Band band) { return !owed(rank, band).allFinite(); })) {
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
    check_residuals([&](Band band) {
      const Rows sent = rows_of(result, band);
      return Bounded<Rows>{sent, bound_at(casts_out(side_), sent.cwiseAbs())};
    });
  }

  /// Returns false if float64 is too narrow to check these inputs.
  bool gather_inputs() {
    q_ = basis_q(side_);
    p_ = basis_p(side_);
    const Matrix q_sizes = q_.cwiseAbs();
    exact_p_ = p_terms_ = p_magnitudes_ = Matrix::Zero(unit_.rows, unit_.rank);
    exact_q_ = q_terms_ = q_magnitudes_ = Matrix::Zero(unit_.columns, unit_.rank);
    std::vector<Matrix> qs_by_rank(side_.ranks(), exact_q_);
    for (const Band band : bands()) {
      const auto of_band = [&](Matrix& tall) { return tall.middleRows(band.first_row, band.rows); };
      Rows mean = Rows::Zero(band.rows, unit_.columns);
      Rows magnitudes = mean;
      for (int rank = 0; rank < side_.ranks(); ++rank) {
        const Rows own = share(rank, band);
        mean += own;
        magnitudes += own.cwiseAbs();
        of_band(p_magnitudes_) += (own * q_).cwiseAbs();
        qs_by_rank[rank].noalias() += own.transpose() * of_band(p_);
      }
      of_band(exact_p_).noalias() = mean * q_;
      of_band(p_terms_).noalias() = magnitudes * q_sizes;
      exact_q_.noalias() += mean.transpose() * of_band(p_);
      q_terms_.noalias() += magnitudes.transpose() * Matrix(of_band(p_).cwiseAbs());
      mean_norm_ = std::hypot(mean_norm_, norm_of(mean));
      magnitude_norm_ = std::hypot(magnitude_norm_, norm_of(magnitudes));
    }
    for (const Matrix& own : qs_by_rank) {
      q_magnitudes_ += own.cwiseAbs();
    }
    return std::isfinite(magnitude_norm_ * 4 * static_cast<double>(unit_.rank));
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
                {exact_p_, averaged_product_bound(p_terms_, unit_.columns, p_magnitudes_)},
                epsilon_ / side_.ranks());

    const Tensor& stored_q = side_.after(0).tensors.at(unit_.q_name);
    for (int rank = 1; rank < side_.ranks(); ++rank) {
      require_equal({"q-ranks-differ", "the new Q differs from rank 0's"}, {rank, name_}, stored_q,
                    side_.after(rank).tensors.at(unit_.q_name));
    }
    const Matrix q = load_matrix(stored_q, unit_.columns, unit_.rank);
    const Matrix q_bound = averaged_product_bound(q_terms_, unit_.rows, q_magnitudes_);
    for (Index i = 0; i < q.size(); ++i) {
      tally_.require_near({"q-wrong", "the new Q is not the mean of Mᵀ P"}, {0, name_}, exact_q_(i),
                          q(i), q_bound(i));
    }

    const Rows q_rows = q.transpose();
    const Rows q_sizes = q_rows.cwiseAbs();
    const auto product = [&](Band band) {
      const Rows p = p_.middleRows(band.first_row, band.rows);
      Bounded<Rows> sent{Rows::Zero(band.rows, unit_.columns),
                         Rows::Zero(band.rows, unit_.columns)};
      for (Index k = 0; k < unit_.rank; ++k) {
        sent.value.noalias() += p.col(k) * q_rows.row(k);
        sent.bound.noalias() += p.col(k).cwiseAbs() * q_sizes.row(k);
      }
      sent.bound = bound_at(accumulation(dtype_, unit_.rank), sent.bound) +
                   bound_at(Rounding::of(dtype_), sent.value.cwiseAbs());
      return sent;
    };
    const Rounding on_return = casts_out(side_);
    for (const Band band : bands()) {
      const Bounded<Rows> sent = product(band);
      const Rows result = rows_of(result_of(side_), band);
      for (Index i = 0; i < std::min(result.size(), visible_ - start_of(band)); ++i) {
        require_near(
            {"product-wrong", "the result is not P Qᵀ"}, 0, start_of(band) + i,
            {sent.value(i), result(i), sent.bound(i) + on_return.at(std::abs(sent.value(i)))});
      }
    }
    check_residuals(product);
  }

  /// Looks up the element's parameter only if the error may be the worst so far, or a failure.
  void require_near(const Symptom& what, int rank, Index index, const Miss& values) const {
    const double error = std::abs(values.actual - values.expected);
    const bool is_usual = error <= tally_.worst * values.bound && std::isfinite(error);
    if (!is_usual) {
      tally_.require_near(what, where(rank, index), values.expected, values.actual, values.bound);
    }
  }

  /// Each column of `source` must lie in the span of the basis's columns up to its own.
  void check_basis(const Symptom& what, const Matrix& basis, const Bounded<Matrix>& source,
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

  void check_residuals(const std::function<Bounded<Rows>(Band)>& sent_in) const {
    const double largest = traits(owed_dtype()).largest;
    const Rounding rounding = Rounding::of(owed_dtype()) + accumulation(owed_dtype(), 1);
    for (const Band band : unit_.residuals.empty() ? std::vector<Band>() : bands()) {
      const Bounded<Rows> sent = sent_in(band);
      for (int rank = 0; rank < side_.ranks(); ++rank) {
        const Rows due = owed(rank, band);
        for (const auto& [name, offset, size] : unit_.residuals) {
          const auto [first, end] = overlap(band, offset - unit_.offset, size);
          const std::vector<double> kept = side_.after(rank)
                                               .tensors.at(name)
                                               .slice(first - (offset - unit_.offset), end - first)
                                               .values();
          for (Index index = first; index < end; ++index) {
            const Index i = index - start_of(band);
            const double wanted = std::clamp(due(i) - sent.value(i), -largest, largest);
            require_near({"residual-wrong", "the new residual is not what was left unsent"}, rank,
                         index,
                         {wanted, kept[index - first],
                          sent.bound(i) + rounding.at(std::abs(wanted) + sent.bound(i))});
          }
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
    const double magnitude_norm =
        magnitude_norm_ + (floor * spread * std::sqrt(static_cast<double>(unit_.size())));
    if (visible_ == unit_.size() && magnitude_norm > 0) {
      check_projection(magnitude_norm, 4 * u * spread);
    }

    Matrix noise = p_terms_.array() + (floor * static_cast<double>(unit_.columns));
    for (Index j = 0; j < unit_.rank; ++j) {
      noise.col(j) /= exact_p_.col(j).stableNorm();
    }
    // Each side orthonormalises Q in float64, which matters only if that is the bucket's dtype.
    const double of_q = 1 + (traits(DType::float64).roundoff / u / independence(start_q()));
    const double sigma = independence(exact_p_);
    const double bound =
        4 * u * ((noise.norm() / sigma * of_q * mean_norm_) + (spread * magnitude_norm));

    const auto full = [](const Matrix& basis) { return basis.colwise().norm().minCoeff() > 0; };
    const bool well_conditioned = sigma > 2 * kDeadColumnRatio &&
                                  bound <= kWellConditioned * mean_norm_ && full(p_) &&
                                  full(basis_p(comparison_.reference));
    if (well_conditioned) {
      double apart = 0;
      for (const Band band : bands()) {
        apart = std::hypot(apart, norm_of(rows_of(result_of(side_), band) -
                                          rows_of(result_of(comparison_.reference), band)));
      }
      tally_.require_near(
          {"result-differs", "the result is too far, in norm, from the reference's"}, {0, name_}, 0,
          apart, 2 * bound);
    }
    return well_conditioned;
  }

  /// The result must be an orthogonal projection of the mean, whichever P was found.
  void check_projection(double scale, double slack) const {
    Matrix along_p = Matrix::Zero(unit_.columns, unit_.rank);
    double mean_squares = 0;
    double squares = 0;
    for (const Band band : bands()) {
      const Rows result = rows_of(result_of(side_), band) / scale;
      Rows left_out = share(0, band);
      for (int rank = 1; rank < side_.ranks(); ++rank) {
        left_out += share(rank, band);
      }
      left_out /= scale;
      mean_squares += left_out.squaredNorm();
      left_out -= result;
      along_p.noalias() += left_out.transpose() * p_.middleRows(band.first_row, band.rows);
      squares += result.squaredNorm() + left_out.squaredNorm();
    }
    const double of_check =
        Rounding::of(DType::float64, static_cast<double>(unit_.size() + side_.ranks())).at(1);
    tally_.require_near({"not-a-projection", "what was left out is not orthogonal to P"},
                        {0, name_}, 0, along_p.norm(), slack + of_check);
    tally_.require_near(
        {"not-a-projection", "the result and what was left out do not add up, in squared norm"},
        {0, name_}, mean_squares, squares, slack + of_check);
  }

  const BucketComparison& comparison_;
  const BucketStep& side_;
  Tally& tally_;
  const Unit& unit_;
  double epsilon_;
  DType dtype_;
  std::string_view name_;
  std::int64_t visible_;

  // The checked side's orthonormal factors.
  Matrix q_;
  Matrix p_;
  // M is the mean of the ranks' matrices, and |M| the mean of their absolute values.
  double mean_norm_ = 0;
  double magnitude_norm_ = 0;
  Matrix exact_p_;  ///< M Q
  Matrix exact_q_;  ///< Mᵀ P
  Matrix p_terms_;  ///< |M| |Q|
  Matrix q_terms_;  ///< |M|ᵀ |P|
  // The means of the absolute values of the ranks' own two products.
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
