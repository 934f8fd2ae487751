// The users' compressors that this process has loaded. They stay for good.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "sim/subject/backend.hpp"

namespace gradrig::cli {

/// Loads each plugin's declarations. Throws InputError.
void load_plugins(const std::vector<std::string>& paths);

/// The built-in compressors, the catalogue's variants, and the plugins'.
const std::vector<Compressor>& known_compressors();
std::span<const Compressor> plugin_compressors();

/// The back end, with the hooks of the plugins that have a file for it. Throws InputError.
const Backend& with_plugins(const Backend& backend);

}  // namespace gradrig::cli
