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

Checker begin_dtype(const RunContext& context) {
  return [declared = context.subject.capabilities().has_contract](const Transition& transition,
                                                                  Tally& tally) {
    if (declared) {
      check_state_and_wire(transition.step, tally);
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
                 .canaries = {Canary::result_dtype},
                 .contract_canaries = {Canary::state_dtype},
                 .position = 20});
}

}  // namespace gradrig
