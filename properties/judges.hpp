#pragma once

#include "properties/property.hpp"

// The properties' own code. A `judge_` needs only the step before it; a `begin_` makes a judge that
// remembers.

namespace gradrig {

void check_agreement(const Transition& transition, Tally& tally);
void check_collectives(const Transition& transition, Tally& tally);
void check_contraction(const Transition& transition, Tally& tally);
void check_exactness(const Transition& transition, Tally& tally);
void check_shapes(const Transition& transition, Tally& tally);

Checker begin_backend(const RunContext& context);
Checker begin_conservation(const RunContext& context);
Checker begin_delivery(const RunContext& context);
Checker begin_determinism(const RunContext& context);
/// Conservation for a hook whose residual is out of sight.
Checker begin_drain(const RunContext& context);
Checker begin_dtype(const RunContext& context);
Checker begin_finite(const RunContext& context);
Checker begin_overflow(const RunContext& context);
Checker begin_resume(const RunContext& context);
Checker begin_schedule(const RunContext& context);
Checker begin_traffic(const RunContext& context);
Checker begin_unbiased(const RunContext& context);

/// Throws the fault as a Violation, or keeps it as a warning if it has an excuse.
void report_fault(const Fault& fault, Tally& tally, const std::string& context = "");

/// The backend property, on two steps that start from the same memory.
void compare_steps(const Transition& reference, const Transition& checked, Tally& tally);

}  // namespace gradrig
