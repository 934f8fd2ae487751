#include "reference/formulas/powersgd.hpp"

#include <cmath>

#include "reference/powersgd/matrices.hpp"
#include "sim/step/comparison.hpp"
#include "sim/step/rounding.hpp"

namespace gradrig::reference {
namespace {

/// A matrix that is sent as two factors, or whole if its rank is 0.
struct Factored {
  Slot place;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t rank;
  std::string q_prefix;  ///< Starts its Q's name in the state, which may add "q".

  [[nodiscard]] std::int64_t sent() const {
    return rank > 0 ? (rows + columns) * rank : place.size;
  }
};

/// Equal shapes are together, in the order in which each first appears.
std::vector<Factored> matrices_of(const BucketLayout& bucket, const Options& options,
                                  bool batched) {
  if (batched) {
    std::int64_t side = 0;
    while (side * side < bucket.size) {
      ++side;
    }
    return {{whole_of(bucket), side, side, side > 0 ? options.integer("rank") : 0,
             "bucket/" + std::to_string(bucket.index) + "/"}};
  }
  std::vector<Factored> all;
  for (const Slot& slot : bucket.slots) {
    const std::int64_t rank = std::min({options.integer("rank"), slot.rows(), slot.columns()});
    Factored matrix{slot, slot.rows(), slot.columns(), rank, "q/" + slot.name};
    const double limit =
        static_cast<double>(matrix.sent()) * options.number("min_compression_rate");
    matrix.rank = static_cast<double>(slot.size) > limit ? rank : 0;
    const auto last = std::ranges::find_if(all.rbegin(), all.rend(), [&](const Factored& other) {
      return other.rows == matrix.rows && other.columns == matrix.columns;
    });
    all.insert(last == all.rend() ? all.end() : last.base(), matrix);
  }
  return all;
}

std::string q_name_in(const RankState& state, const Factored& matrix) {
  const auto found = std::find_if(
      state.tensors.lower_bound(matrix.q_prefix), state.tensors.end(), [&](const auto& entry) {
        return entry.first == matrix.q_prefix || entry.first.ends_with('q');
      });
  return found != state.tensors.end() && found->first.starts_with(matrix.q_prefix) ? found->first
                                                                                   : "";
}

void check_sizes(const Comparison& step, const BucketStep& bucket,
                 const std::vector<Factored>& matrices) {
  double wanted = 0;
  for (const Factored& matrix : matrices) {
    wanted += static_cast<double>(matrix.sent());
  }
  double sent = 0;
  for (const Call& call : step.checked.collectives) {
    sent += call.bucket == step.bucket && !call.control ? static_cast<double>(call.count) : 0;
  }
  double reported = 0;
  for (const Usage& usage : bucket.record(0).usage) {
    reported += static_cast<double>(usage.elements);
  }
  step.tally.require_near({"values-sent", "the number of values sent is not its formula's"}, {},
                          wanted, sent, 0);
  step.tally.require_near({"statistics", "the statistics miscount the values that were sent"}, {},
                          wanted, reported, 0);
}

/// The result is P times the Q that is kept for the next step.
void check_kept_q(const BucketStep& bucket, const Factored& matrix, const Tensor& ps,
                  const Tensor& qs, Tally& tally) {
  const Matrix p = load_matrix(ps, matrix.rows, matrix.rank);
  const Matrix q = load_matrix(qs, matrix.columns, matrix.rank);
  const Rounding rounding =
      Rounding::of(bucket.guarantees().wire, static_cast<double>(matrix.rank + 1)) +
      Rounding::of(DType::float64, static_cast<double>(matrix.rank)) + casts_out(bucket);
  const Tensor result = bucket.result(0, matrix.place);
  const Matrix q_magnitudes = q.cwiseAbs();
  for (std::int64_t first = 0; first < matrix.place.size; first += matrix.columns) {
    const Eigen::VectorXd row = p.row(first / matrix.columns);
    const Eigen::VectorXd wanted = q * row;
    const Eigen::VectorXd magnitudes = q_magnitudes * row.cwiseAbs();
    const std::vector<double> found =
        result.slice(first, std::min(matrix.columns, matrix.place.size - first)).values();
    for (std::int64_t j = 0; j < std::ssize(found); ++j) {
      tally.require_near({"result", "the result is not P times the Q that was kept"},
                         {0, matrix.place.name, first + j}, wanted[j], found[j],
                         rounding.at(magnitudes[j]));
    }
  }
}

void check_powersgd(const Options& options, bool batched, const Comparison& step) {
  const BucketStep bucket(step.before, step.checked, step.bucket);
  const std::vector<Factored> matrices = matrices_of(bucket.layout(), options, batched);
  check_sizes(step, bucket, matrices);
  const ByName<Tensor>& evidence = bucket.record(0).evidence;
  std::int64_t p_offset = 0;
  std::int64_t q_offset = 0;
  for (const Factored& matrix : matrices) {
    if (matrix.rank == 0 || bucket.may_overflow()) {
      continue;
    }
    const std::string name = q_name_in(bucket.after(0), matrix);
    const std::int64_t q_size = matrix.columns * matrix.rank;
    if (name.empty() || bucket.after(0).tensors.at(name).size() != q_size) {
      throw Violation({"q-missing", "no Q of the right size is kept"}, {0, matrix.place.name});
    }
    check_kept_q(bucket, matrix, evidence.at("p").slice(p_offset, matrix.rows * matrix.rank),
                 bucket.after(0).tensors.at(name), step.tally);

    // Only a column of zeros, or one that repeats those before it, is drawn again.
    const auto old = bucket.before(0).tensors.find(name);
    if (old != bucket.before(0).tensors.end() && options.flag("warm_start")) {
      const Matrix last = load_matrix(old->second, matrix.columns, matrix.rank);
      const Matrix start =
          load_matrix(evidence.at("start_q").slice(q_offset, q_size), matrix.columns, matrix.rank);
      if (!last.col(0).isZero(0) && last.col(0) != start.col(0)) {
        throw Violation({"cold-start", "the step does not start from the last step's Q"},
                        {0, matrix.place.name});
      }
    }
    p_offset += matrix.rows * matrix.rank;
    q_offset += q_size;
    ++step.tally.checked;
  }
}

}  // namespace

Contract with_powersgd_formula(Contract contract, bool batched) {
  return [contract = std::move(contract), batched](const BucketInfo& info) {
    Guarantees guarantees = contract(info);
    if (info.iteration >= info.options.integer("start_iter")) {
      guarantees.formula = [&options = info.options, batched](const Comparison& step) {
        check_powersgd(options, batched, step);
      };
    }
    return guarantees;
  };
}

}  // namespace gradrig::reference
