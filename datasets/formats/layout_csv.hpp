#pragma once

#include <string_view>

#include "sim/scenario/model.hpp"

namespace gradrig {

/// Columns name and shape, and optionally dtype and ready_order. `notes` gets what was
/// ignored, or may be no parameter. Throws InputError.
Model parse_layout_csv(std::string_view bytes, std::vector<std::string>* notes = nullptr);

}  // namespace gradrig
