#include "reference/powersgd/torch_powersgd.hpp"

#include <fmt/format.h>

#include <Eigen/Householder>
#include <gradrig/error.hpp>

#include "reference/allreduce.hpp"
#include "reference/contracts/powersgd_contract.hpp"
#include "reference/elementwise.hpp"
#include "reference/powersgd/matrices.hpp"
#include "reference/powersgd/products.hpp"
#include "sim/base/dtypes.hpp"
#include "sim/base/text.hpp"

namespace gradrig::reference {
namespace {

std::string keyed(std::string_view what, const BucketLayout& bucket) {
  return fmt::format("{}/bucket {}", what, bucket.index);
}

/// One pass of Gram-Schmidt, with every operation rounded to `dtype`. A zero column becomes NaN
/// without an epsilon, and stays zero with one.
Matrix gram_schmidt_once(Matrix columns, double epsilon, DType dtype) {
  const auto rounded = [&](Eigen::VectorXd values) {
    round_to(dtype, std::span(values.data(), values.size()));
    return values;
  };
  const auto rounded_scalar = [&](double value, DType type) {
    round_to(type, {&value, 1});
    return value;
  };
  const DType accumulator = dtype == DType::float64 ? dtype : DType::float32;
  for (Eigen::Index j = 0; j < columns.cols(); ++j) {
    const double norm = std::sqrt(rounded_scalar(columns.col(j).squaredNorm(), accumulator));
    columns.col(j) =
        rounded(columns.col(j) / rounded_scalar(rounded_scalar(norm, dtype) + epsilon, dtype));
    for (Eigen::Index later = j + 1; later < columns.cols(); ++later) {
      const double overlap =
          rounded_scalar(rounded(columns.col(j).cwiseProduct(columns.col(later))).sum(), dtype);
      columns.col(later) = rounded(columns.col(later) - rounded(overlap * columns.col(j)));
    }
  }
  return columns;
}

/// The Q of a Householder QR, a reflection at a time.
Matrix householder_basis(Matrix columns) {
  const Eigen::Index rows = columns.rows();
  const Eigen::Index count = columns.cols();
  Eigen::VectorXd taus(count);
  Eigen::VectorXd space(count);
  const auto reflect = [&](Matrix& target, Eigen::Index j, Eigen::Index first_column) {
    target.bottomRightCorner(rows - j, count - first_column)
        .applyHouseholderOnTheLeft(columns.col(j).tail(rows - j - 1), taus(j), space.data());
  };
  for (Eigen::Index j = 0; j < count; ++j) {
    double diagonal = 0;
    columns.col(j).tail(rows - j).makeHouseholderInPlace(taus(j), diagonal);
    reflect(columns, j, j + 1);
  }
  Matrix basis = Matrix::Identity(rows, count);
  for (Eigen::Index j = count - 1; j >= 0; --j) {
    reflect(basis, j, j);
  }
  return basis;
}

void require_matrix_view(const Slot& slot, DdpVersion version) {
  if (slot.shape.empty()) {
    throw std::out_of_range(quote(slot.name) + " is a scalar, and has no first dimension");
  }
  if (slot.rows() == 0 && (version == DdpVersion::v2 || slot.shape.size() > 1)) {
    throw std::invalid_argument(quote(slot.name) + " has no rows, so its columns are ambiguous");
  }
}

}  // namespace

TorchPowerSgd::TorchPowerSgd(const HookSetup& setup)
    : options_(setup.options),
      version_(setup.ddp),
      state_(setup.state),
      seeds_(options_.seed, setup.state) {
  if (version_ == DdpVersion::v1_8) {
    options_.epsilon = setup.options.given("epsilon") ? options_.epsilon : 1e-8;
    options_.batch_tensors_with_same_shape = false;
  }
}

Task TorchPowerSgd::reduce(Bucket& bucket, Group& group) {
  if (state_.counter("iteration") < options_.start_iter) {
    count_iteration(bucket);
    co_await average(bucket.buffer, group);
  } else {
    co_await compress(bucket, group);
    count_iteration(bucket);
  }
}

void TorchPowerSgd::count_iteration(const Bucket& bucket) {
  const bool counts = version_ == DdpVersion::v2 ? bucket.layout.is_last : bucket.layout.index == 0;
  state_.counter("iteration") += counts ? 1 : 0;
}

Task TorchPowerSgd::compress(Bucket& bucket, Group& group) {
  const Tensor x = bucket.buffer;
  if (options_.error_feedback) {
    add_residual(bucket);
  }
  const Tensor owed = x.copy_as(x.dtype());
  for (const Slot& slot : bucket.layout.slots) {
    require_matrix_view(slot, version_);
  }
  const Plan plan = *plan_powersgd(options_, Grouping::per_parameter, bucket.layout, version_);
  count_and_log(options_, plan, state_.counter("iteration"), bucket, state_);

  const Tensor wholes = Tensor::uninitialized(x.dtype(), plan.whole_size);
  for (const Unit& unit : plan.wholes()) {
    unit.whole(wholes).assign(unit.in(x));
  }
  Tensor ps;
  Tensor qs;
  std::tie(ps, qs) = factors(plan, bucket);
  const auto p_of = [&](const Unit& unit) { return load_matrix(unit.p(ps), unit.rows, unit.rank); };
  const auto q_of = [&](const Unit& unit) {
    return load_matrix(unit.q(qs), unit.columns, unit.rank);
  };
  for (const Unit& unit : plan.matrices()) {
    orthonormalize(unit.q(qs), unit.rank);
    store_matrix(unit.p(ps), times(unit.in(x), q_of(unit)));
  }

  // From here on the hook runs in callbacks, which issue a collective and then wait for it.
  co_await group.all_reduce(wholes);
  divide(wholes, group.size());
  for (const Unit& unit : plan.wholes()) {
    unit.in(x).assign(unit.whole(wholes));
  }
  co_await blocking(group.all_reduce(ps));
  for (const Unit& unit : plan.matrices()) {
    orthonormalize(unit.p(ps), unit.rank);
    store_matrix(unit.q(qs), transposed_times(unit.in(x), p_of(unit)));
  }
  co_await blocking(group.all_reduce(qs));
  divide(qs, group.size());
  for (const Unit& unit : plan.matrices()) {
    store_product(unit.in(x), p_of(unit), q_of(unit));
  }
  if (options_.error_feedback) {
    compute(owed, owed, x, [](const Values& due, const Values& sent) { return due - sent; });
    state_.put(keyed("residual", bucket.layout), owed);
  }
}

void TorchPowerSgd::add_residual(const Bucket& bucket) {
  const Tensor& x = bucket.buffer;
  const Tensor residual =
      state_.find_or_zeros(keyed("residual", bucket.layout), x.dtype(), x.size());
  if (residual.size() != x.size()) {
    throw std::length_error(fmt::format("the bucket has {} elements, but its residual has {}",
                                        with_commas(x.size()), with_commas(residual.size())));
  }
  add(x, x, residual);
}

std::pair<Tensor, Tensor> TorchPowerSgd::factors(const Plan& plan, Bucket& bucket) {
  const std::string p_name = keyed("p", bucket.layout);
  const std::string q_name = keyed("q", bucket.layout);
  if (options_.warm_start && state_.contains(p_name)) {
    const Tensor ps = state_.at(p_name);
    const Tensor qs = state_.at(q_name);
    if (ps.size() < plan.p_size || qs.size() < plan.q_size) {
      throw std::length_error(fmt::format(
          "the bucket needs {} elements for P and {} for Q, but the cached ones have {} and {}",
          with_commas(plan.p_size), with_commas(plan.q_size), with_commas(ps.size()),
          with_commas(qs.size())));
    }
    return {ps, qs};
  }
  const Tensor ps = Tensor::zeros(bucket.buffer.dtype(), plan.p_size);
  const Tensor qs = draw_qs(options_, plan, bucket.buffer.dtype(), seeds_.next());
  if (options_.warm_start) {
    state_.put(p_name, ps);
    state_.put(q_name, qs);
  } else {
    bucket.evidence[kDrawnQs] = qs.copy_as(qs.dtype());
  }
  return {ps, qs};
}

void TorchPowerSgd::orthonormalize(const Tensor& factor, std::int64_t columns) const {
  const Matrix matrix = load_matrix(factor, factor.size() / columns, columns);
  const bool by_qr = version_ == DdpVersion::v2 && columns > 2 && traits(factor.dtype()).bytes > 2;
  store_matrix(factor, by_qr ? householder_basis(matrix)
                             : gram_schmidt_once(matrix, options_.epsilon, factor.dtype()));
}

Guarantees torch_powersgd_guarantees(const BucketInfo& info) {
  const PowerSgdOptions options(info.options);
  if (info.options.flag("guard") && options.start_iter <= 1 &&
      (options.error_feedback || options.warm_start)) {
    throw UnsupportedError(fmt::format(
        "torch-powersgd refuses start_iter={}, as PyTorch does: it expects start_powerSGD_iter > 1 "
        "with error feedback or warm start, because DDP rebuilds its buckets; use start_iter=2, "
        "the powersgd hook, or guard=false",
        options.start_iter));
  }
  Guarantees guarantees =
      planned_guarantees(info, options, Grouping::per_parameter,
                         *plan_powersgd(options, Grouping::per_parameter, info.bucket, info.ddp));
  // One pass of Gram-Schmidt does not give a projection, so the error has no bound.
  guarantees.error_bound = nullptr;
  if (options.error_feedback) {
    for (const Slot& slot : info.bucket.slots) {
      guarantees.residuals.push_back({keyed("residual", info.bucket), slot.offset});
    }
  }
  return guarantees;
}

}  // namespace gradrig::reference
