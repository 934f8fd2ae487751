#include <fmt/format.h>

#include "properties/property.hpp"
#include "sim/base/text.hpp"
#include "sim/collectives/calls.hpp"

namespace gradrig {
namespace {

void check_state_and_wire(const Step& step, Tally& tally) {
  for (int rank = 0; rank < std::ssize(step.ranks); ++rank) {
    for (const StateRecord& stored : step.ranks[rank].stored) {
      const DType declared = step.guarantees[stored.bucket].state_dtype(stored.name);
      if (stored.dtype != declared) {
        throw Violation(
            {"state", fmt::format("the state tensor {} is made in {}, but is declared {}",
                                  quote(stored.name), name_of(stored.dtype), name_of(declared))},
            {rank});
      }
      ++tally.checked;
    }
  }
  for (const Call& call : step.collectives) {
    const Guarantees& guarantees = step.guarantees[call.bucket];
    const bool packed = guarantees.packs && call.dtype == DType::uint8;
    if (call.dtype != guarantees.wire && !call.control && !packed) {
      throw Violation({"wire", fmt::format("the {} at {}:{} should be in {}", describe(call),
                                           call.file, call.line, name_of(guarantees.wire))},
                      {});
    }
    ++tally.checked;
  }
}

void check_results(const Step& step, Tally& tally) {
  for (int rank = 0; rank < std::ssize(step.ranks) && !step.fault; ++rank) {
    for (const BucketLayout& bucket : *step.layout) {
      const Tensor& result = step.ranks[rank].buckets[bucket.index].result;
      if (result.dtype() != bucket.dtype || result.size() != bucket.size) {
        throw Violation(
            {"result", fmt::format("bucket {} is {} {} values, but its result is {} {}",
                                   bucket.index, with_commas(bucket.size), name_of(bucket.dtype),
                                   with_commas(result.size()), name_of(result.dtype()))},
            {rank});
      }
      ++tally.checked;
    }
  }
}

/// Warns if a black box's state tensor changes dtype. None is declared, but a change suggests that
/// the tensor was created in the wrong one.
void warn_of_changes(const Snapshot& found, ByName<DType>& earlier, Tally& tally) {
  for (const auto& [name, tensor] : found.tensors) {
    const DType before =
        std::exchange(earlier.try_emplace(name, tensor.dtype()).first->second, tensor.dtype());
    if (before != tensor.dtype()) {
      tally.warning = fmt::format("{} was {}, and has become {}", name, name_of(before),
                                  name_of(tensor.dtype()));
    }
  }
}

Checker begin_dtype(const RunContext& context) {
  const std::vector<Parameter>& all = context.scenario.model.parameters;
  // In a mixed-dtype model, a rebuild may give a bucket index another dtype.
  const bool uniform =
      std::ranges::count(all, all.front().dtype, &Parameter::dtype) == std::ssize(all);
  return [declared = context.subject.capabilities().has_contract, uniform,
          earlier = ByName<DType>()](const Transition& transition, Tally& tally) mutable {
    if (declared) {
      check_state_and_wire(transition.step, tally);
    } else if (uniform) {
      warn_of_changes(transition.step.ranks.front().found, earlier, tally);
    }
    check_results(transition.step, tally);
  };
}

}  // namespace

void register_dtype(std::vector<Property>& all) {
  all.push_back({.name = "dtype",
                 .summary = "Results, state and messages have the declared dtypes",
                 .hint = "A tensor was probably created in the default dtype. Create it in the "
                         "bucket's dtype, and cast the result back to it.",
                 .begin = begin_dtype,
                 .reads_state = true,
                 .canaries = {Canary::result_dtype},
                 .contract_canaries = {Canary::state_dtype},
                 .position = 20});
}

}  // namespace gradrig
