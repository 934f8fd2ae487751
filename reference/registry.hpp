#pragma once

#include <gradrig/contract.hpp>

#include "sim/subject/backend.hpp"

namespace gradrig::reference {

/// The built-in compressors: their options and contracts, which every back end shares.
const std::vector<Compressor>& compressors();

const Backend& backend();

}  // namespace gradrig::reference
