#include <pybind11/stl.h>

#include "cli/embedding.hpp"
#include "cli/program.hpp"
#include "cli/terminal.hpp"
#include "python/python_run.hpp"
#include "sim/subject/installation.hpp"

namespace gradrig::python {
namespace {

/// Returns the exit status, the text if it is captured, the JSON of a check, and any error.
py::tuple run(const std::vector<std::string>& arguments, const py::object& load,
              const std::string& root, bool capture) {
  installation_root() = root;
  cli::PythonHost python_host([&](const cli::Arguments& parsed, Foreign& foreign) {
    try {
      return [start = py::object(load(parsed.hook, parsed.on_gloo)),
              &foreign](const Scenario& scenario) { return start_run(start, scenario, foreign); };
    } catch (py::error_already_set& error) {
      translate(error, foreign);
    }
  });
  std::vector<const char*> words{"gradrig"};
  for (const std::string& argument : arguments) {
    words.push_back(argument.c_str());
  }
  std::string text;
  cli::captured_output() = capture ? &text : nullptr;
  try {
    const int status = cli::run_program(static_cast<int>(words.size()), words.data(), &python_host);
    cli::captured_output() = nullptr;
    return py::make_tuple(status, py::bytes(text), python_host.report,
                          py::bytes(python_host.error));
  } catch (const Escaped& escaped) {
    cli::captured_output() = nullptr;
    throw py::error_already_set(escaped.error);
  }
}

}  // namespace
}  // namespace gradrig::python

PYBIND11_MODULE(_core, module) {
  module.def("run", &gradrig::python::run);
}  // NOLINT: pybind11's code
