#pragma once

#include "datasets/files.hpp"
#include "sim/scenario/model.hpp"

namespace gradrig {

/// The layout of a trace, or of a checkpoint's weights. `notes` gets what was left out or assumed.
/// Throws InputError.
Model parse_layout_safetensors(const FileContents& contents,
                               std::vector<std::string>* notes = nullptr);

}  // namespace gradrig
