#pragma once

#include "datasets/recording.hpp"

namespace gradrig {

/// Columns iteration, rank, name, shape and values, and optionally dtype. Throws InputError.
Recording parse_trace_csv(std::string_view bytes);

}  // namespace gradrig
