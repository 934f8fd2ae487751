#pragma once

#include <string_view>

#include "sim/scenario/model.hpp"

namespace gradrig {

/// Reads the columns name and shape, and optionally dtype and ready_order. `notes` lists what was
/// ignored or may not be a parameter. Throws InputError.
Model parse_layout_csv(std::string_view bytes, std::vector<std::string>* notes = nullptr);

}  // namespace gradrig
