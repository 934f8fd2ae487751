#pragma once

#include "datasets/recording.hpp"

namespace gradrig {

/// Reads the columns iteration, rank, name, shape, values and, if any, dtype. Throws InputError.
Recording parse_trace_csv(std::string_view bytes);

}  // namespace gradrig
