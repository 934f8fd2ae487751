#pragma once

#include <gradrig/collective.hpp>
#include <gradrig/device.hpp>
#include <span>

namespace gradrig {

/// Carries out an all-gather, all-to-all or broadcast among ranks that share one device.
void exchange_by_copies(Device& device, const Call& call, std::span<const Operands> operands);

}  // namespace gradrig
