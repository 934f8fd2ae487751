#pragma once

#include <gradrig/hook.hpp>
#include <memory>

#include "compressors/powersgd/dead_columns.hpp"
#include "compressors/powersgd/options.hpp"
#include "compressors/powersgd/torch_random.hpp"

// Where PowerSGD's matrices and factors lie. Every back end follows the same plan.

namespace gradrig {

/// The evidence that holds a step's new Qs, where there is no warm start.
inline constexpr const char* kDrawnQs = "drawn_q";

enum class Grouping : std::uint8_t {
  per_parameter,
  whole_bucket,  ///< The bucket, padded with zeros to a square, is one matrix.
};

/// The residual of part of a unit: its name in the state, and its place in the padded bucket.
struct ResidualPart {
  std::string name;
  std::int64_t offset = 0;
  std::int64_t size = 0;
};

/// The data that is sent, or skipped for overflow, as one piece.
struct Unit {
  int number = 0;
  std::size_t first_slot = 0;
  std::size_t slots = 1;
  std::int64_t offset = 0;  ///< In the padded bucket.
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t rank = 0;  ///< 0 for a unit that is sent whole.
  /// The offset in the buffer of all Ps, or for a unit sent whole, in the buffer of all such units.
  std::int64_t wire_offset = 0;
  std::int64_t q_offset = 0;
  std::string q_name{};
  std::vector<ResidualPart> residuals{};  ///< None without error feedback.

  [[nodiscard]] std::int64_t size() const { return rows * columns; }
  [[nodiscard]] Tensor in(const Tensor& padded) const { return padded.slice(offset, size()); }
  [[nodiscard]] Tensor whole(const Tensor& wire) const { return wire.slice(wire_offset, size()); }
  [[nodiscard]] Tensor p(const Tensor& ps) const { return ps.slice(wire_offset, rows * rank); }
  [[nodiscard]] Tensor q(const Tensor& qs) const { return qs.slice(q_offset, columns * rank); }
};

struct Plan {
  /// First the matrices, in the order in which their Qs are drawn; then the units sent whole.
  std::vector<Unit> units;
  std::size_t matrix_count = 0;
  std::int64_t padded_size = 0;
  std::int64_t whole_size = 0;
  std::int64_t p_size = 0;
  std::int64_t q_size = 0;

  [[nodiscard]] std::int64_t sent_size() const { return whole_size + p_size + q_size; }

  [[nodiscard]] std::span<const Unit> matrices() const {
    return std::span(units).first(matrix_count);
  }
  [[nodiscard]] std::span<const Unit> wholes() const {
    return std::span(units).subspan(matrix_count);
  }
};

/// PyTorch 1.8 compresses every parameter of two or more dimensions, in bucket order.
std::shared_ptr<const Plan> plan_powersgd(const PowerSgdOptions& options, Grouping grouping,
                                          const BucketLayout& bucket,
                                          DdpVersion rules = DdpVersion::v2);

/// All the plan's Qs as PyTorch draws them from `seed`, end to end, on the host.
Tensor draw_qs(const PowerSgdOptions& options, const Plan& plan, DType dtype, std::uint32_t seed);

/// Adds the plan to the statistics, and logs them when they are due.
void count_and_log(const PowerSgdOptions& options, const Plan& plan, std::int64_t iteration,
                   Bucket& bucket, State& state);

}  // namespace gradrig
