#pragma once

#include <filesystem>

#include "sim/subject/backend.hpp"

// What lies beside the running program: back-end modules and data sets.

namespace gradrig {

/// The folder above the program's own, unless the Python package has set it to its own.
std::filesystem::path& installation_root();

/// Loads a module, for good. Throws MachineError if it is missing or cannot be loaded.
const Backend& load_backend(std::string_view name);

/// Joins the MPI job that this process belongs to. Throws MachineError in the same way.
Communicator& join_peers();

}  // namespace gradrig
