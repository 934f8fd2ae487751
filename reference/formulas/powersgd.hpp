#pragma once

#include <gradrig/contract.hpp>

namespace gradrig::reference {

/// Adds to PowerSGD's contract the rules that both back ends share, written a second time: what is
/// compressed at which rank, and which Q a step starts from.
Contract with_powersgd_formula(Contract contract, bool batched);

}  // namespace gradrig::reference
