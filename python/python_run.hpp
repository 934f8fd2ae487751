// The bridge to gradrig/_protocol.py, which describes what is asked of Python.
#pragma once

#include <pybind11/pybind11.h>

#include "sim/subject/black_box.hpp"

namespace gradrig::python {

namespace py = pybind11;

/// A Python exception that is no fault of the hook, such as Ctrl-C. It is no std::exception, so
/// that nothing on the way out takes it for one.
struct Escaped {
  py::error_already_set error;
};

/// Throws what a Python exception means here: FaultError, UnsupportedError, InputError or Escaped.
[[noreturn]] void translate(py::error_already_set& error, Foreign& foreign);

/// `start` makes a Run from a Job.
std::unique_ptr<ForeignRun> start_run(const py::object& start, const Scenario& scenario,
                                      Foreign& foreign);

}  // namespace gradrig::python
