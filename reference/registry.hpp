#pragma once

#include <gradrig/contract.hpp>

#include "sim/subject/backend.hpp"

namespace gradrig::reference {

/// The built-in compressors: their options and contracts, which every back end shares.
const std::vector<Compressor>& compressors();

const Backend& backend();

/// A GPU module's back end, with the hooks of its methods. Throws MachineError.
const Backend& gpu_backend(const std::string& name);

}  // namespace gradrig::reference
