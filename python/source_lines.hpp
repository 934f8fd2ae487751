#pragma once

#include <nanobind/nanobind.h>

namespace gradrig::python {

/// The address of a C function that gives the innermost line of the calling thread for which
/// `describe(code, line)` has bytes, or null. The virtual GPU calls it for every operator.
std::uintptr_t source_line_finder(const nanobind::object& describe);

}  // namespace gradrig::python
