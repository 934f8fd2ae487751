#include "gpu/powersgd/powersgd.hpp"

#include "gpu/allreduce.hpp"
#include "gpu/kernels/elementwise.hpp"
#include "gpu/kernels/orthonormalize.hpp"
#include "gpu/kernels/passes.hpp"
#include "gpu/runtime/gemm.hpp"

namespace gradrig::gpu {

Task PowerSgd::reduce(Bucket& bucket, Group& group) {
  co_await group.turn();
  if (const std::optional<PowerSgdRound> round = state_.begin(bucket)) {
    co_await compress(*round, bucket, group);
  } else {
    co_await average(context_, bucket.buffer, group);
  }
}

Task PowerSgd::compress(const PowerSgdRound& round, Bucket& bucket, Group& group) {
  const Plan& plan = *round.plan;
  const DType dtype = bucket.buffer.dtype();
  cudaStream_t stream = context_.stream();
  UnitTable& table = tables_[bucket.layout.index];
  table.update(round, context_);
  const PassBuffers buffers{
      .units = table.units,
      .residual_dtype = round.residual_dtype,
      .values = state_.padded(bucket, plan.padded_size),
      .owed = bucket.scratch("owed", dtype, table.wholes_offset + plan.whole_size),
      .ps = bucket.scratch("p", dtype, plan.p_size),
      .qs = bucket.scratch("q", dtype, plan.q_size),
      .flags = bucket.scratch("flags", DType::float32, table.units.count)};
  const Tensor wholes = buffers.owed.slice(table.wholes_offset, plan.whole_size);
  const Tensor basis_qs = bucket.scratch("basis_q", dtype, plan.q_size);
  const Tensor workspace =
      bucket.scratch("workspace", DType::float64, std::max(plan.p_size, plan.q_size));
  bucket.evidence.insert({{"basis_q", basis_qs}, {"p", buffers.ps}});

  // P = M Q, with Q orthonormal
  orthonormalize_qs(buffers, basis_qs, round.seed, round.iteration, workspace, stream);
  owe_and_multiply(buffers, stream);
  co_await group.all_reduce(wholes);
  divide(wholes, wholes, group.size(), stream);
  co_await group.all_reduce(buffers.ps);

  // Qᵀ = Pᵀ M, with P orthonormal
  orthonormalize_ps(buffers, state_.options().epsilon, workspace, stream);
  for (const auto& [unit, count] : table.batches) {
    const MatrixView p{buffers.ps.slice(unit.p_offset, count * unit.rows * unit.rank), unit.rows,
                       unit.rank};
    multiply(
        context_, buffers.qs.slice(unit.q_offset, count * unit.columns * unit.rank), p.transpose(),
        {buffers.owed.slice(unit.owed_offset, count * unit.size), unit.rows, unit.columns}, count);
  }
  co_await group.all_reduce(buffers.qs);
  divide(buffers.qs, buffers.qs, group.size(), stream);

  // M = P Qᵀ
  expand_and_keep(buffers, stream);
  if (plan.padded_size != bucket.buffer.size()) {
    context_.copy(bucket.buffer, buffers.values.slice(0, bucket.buffer.size()));
  }
}

}  // namespace gradrig::gpu
