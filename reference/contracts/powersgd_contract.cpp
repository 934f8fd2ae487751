#include "reference/contracts/powersgd_contract.hpp"

#include <fmt/format.h>

#include <cmath>

#include "reference/contracts/powersgd_comparison.hpp"
#include "sim/base/vectors.hpp"

namespace gradrig::reference {

namespace {

/// The result is an orthogonal projection of the mean, up to the rounding of P and of the product.
double projection_error(std::span<const double> mean, double rank, DType dtype) {
  return norm(mean) * (1 + (4 * std::sqrt(rank) * traits(dtype).roundoff));
}

/// The best rank-r step sends a share δ = r / min(n, m) of the squared norm, which would bound the
/// residual by 2 / δ gradients. One power iteration is no worse in practice, but that is not
/// proven.
ResidualBound backlog_of(const PowerSgdOptions& options, Grouping grouping, const Slot& unit,
                         DType dtype) {
  const double side = grouping == Grouping::whole_bucket
                          ? std::ceil(std::sqrt(unit.size))
                          : static_cast<double>(std::min(unit.rows(), unit.columns()));
  return {.steps = (2 * side / static_cast<double>(options.rank)) + 2,
          .floor = std::max(options.epsilon, traits(dtype).underflow),
          // A direction that is exactly orthogonal to a warm Q stays so, and is never sent.
          .dense_only = options.warm_start};
}

}  // namespace

Guarantees planned_guarantees(const BucketInfo& info, const PowerSgdOptions& options,
                              Grouping grouping, const Plan& plan) {
  Guarantees guarantees = allreduce_guarantees(info);
  if (info.iteration < options.start_iter) {
    guarantees.idle_reason = fmt::format("compression starts at start_iter={}", options.start_iter);
    return guarantees;
  }
  // The ranks' values are summed before they are divided, and no entry of a factor or of the
  // product exceeds the matrix's norm.
  double growth = 1;
  for (const Unit& unit : plan.matrices()) {
    growth = std::max(growth, std::sqrt(static_cast<double>(unit.size())));
    std::fill_n(guarantees.lossless.begin() + static_cast<std::ptrdiff_t>(unit.first_slot),
                unit.slots, false);
  }
  guarantees.headroom *= growth * info.ranks;
  guarantees.idle_reason =
      plan.matrices().empty()
          ? fmt::format("no parameter shrinks by min_compression_rate={} at rank={}",
                        options.min_compression_rate, options.rank)
          : "";
  guarantees.residual_from_result = true;
  guarantees.one_unit = grouping == Grouping::whole_bucket;
  guarantees.compresses_mean = true;
  guarantees.depends_on_layout = true;  // Qs are drawn bucket by bucket.
  guarantees.payload_bytes = plan.sent_size() * traits(info.dtype).bytes;
  guarantees.shared_draws = options.warm_start ? "" : kDrawnQs;
  guarantees.error_bound = [rank = static_cast<double>(options.rank), dtype = info.dtype](
                               const Slot& /*unit*/, std::span<const double> mean) {
    return projection_error(mean, rank, dtype);
  };
  if (options.error_feedback && plan.padded_size > info.bucket.size) {
    guarantees.error_bound =
        nullptr;  // The padding's residual is projected too, and the checks cannot see it.
  }
  if (options.error_feedback) {
    guarantees.backlog = [=, dtype = info.dtype](const Slot& unit) {
      return backlog_of(options, grouping, unit, dtype);
    };
  }
  guarantees.compare = nullptr;
  return guarantees;
}

Contract powersgd_contract(Grouping grouping) {
  return [grouping](const BucketInfo& info) {
    const PowerSgdOptions options(info.options);
    const DType residual_dtype = powersgd_residual_dtype(info.options, info.dtype);
    std::shared_ptr<const Plan> plan = plan_powersgd(options, grouping, info.bucket);
    Guarantees guarantees = planned_guarantees(info, options, grouping, *plan);
    if (options.error_feedback) {
      guarantees.residuals.resize(info.bucket.slots.size());
    }
    for (const Unit& unit : plan->units) {
      for (std::size_t i = 0; i < unit.residuals.size(); ++i) {
        if (residual_dtype != guarantees.wire) {
          guarantees.state_dtypes[unit.residuals[i].name] = residual_dtype;
        }
        if (i < unit.slots) {
          guarantees.residuals[unit.first_slot + i] = {unit.residuals[i].name};
        }
      }
    }
    if (info.iteration >= options.start_iter) {
      guarantees.compare = [plan = std::move(plan),
                            epsilon = options.epsilon](const BucketComparison& comparison) {
        compare_powersgd(comparison, *plan, epsilon);
      };
    }
    return guarantees;
  };
}

}  // namespace gradrig::reference
