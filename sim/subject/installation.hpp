#pragma once

#include <filesystem>

#include "sim/subject/backend.hpp"

// Finds the files installed beside the running program: back-end modules and data sets.

namespace gradrig {

/// The folder above the program's own, unless the Python package has set it to its own.
std::filesystem::path& installation_root();

/// Loads a module, which is never unloaded. Throws MachineError if it is missing or cannot be
/// loaded.
const Backend& load_backend(std::string_view name);

/// Joins this process's MPI job. Throws MachineError if the MPI module cannot be loaded.
Communicator& join_peers();

}  // namespace gradrig
