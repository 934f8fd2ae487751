#include <pybind11/stl.h>

#include "cli/program.hpp"
#include "python/commands.hpp"
#include "sim/subject/installation.hpp"

namespace gradrig::python {
namespace {

int run_main(const std::vector<std::string>& arguments, const py::object& finder) {
  std::vector<const char*> words{"gradrig"};
  for (const std::string& argument : arguments) {
    words.push_back(argument.c_str());
  }
  const PythonHost host(finder);
  return cli::run_program(words, kProgram, commands(host));
}

/// Returns the report as text, which may hold any bytes of the user's, and as JSON.
py::tuple check(const std::string& hook,
                const std::vector<std::pair<std::string, std::string>>& options,
                const py::object& finder) {
  const PythonHost host(finder);
  Check command(host);
  command.hook = hook;
  for (const auto& [name, value] : options) {
    command.settings.set(name, value);
  }
  const api::CheckResult result = command.search();
  if (result.found.verdict() == Verdict::unsupported) {
    throw UnsupportedError(result.found.refusal);
  }
  command.outputs.write_files(result);
  return py::make_tuple(py::bytes(command.outputs.render(result)),
                        report::json(result, command.outputs.style));
}

void raise_in_python(std::exception_ptr thrown) {  // NOLINT(performance-*): pybind11's signature
  const auto raise_value_error = [](const std::exception& error) {
    py::set_error(PyExc_ValueError, py::bytes(error.what()).attr("decode")("utf-8", "replace"));
  };
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (Escaped& escaped) {
    escaped.error.restore();
  } catch (const InputError& error) {
    raise_value_error(error);
  } catch (const MachineError& error) {
    raise_value_error(error);
  }
}

}  // namespace
}  // namespace gradrig::python

PYBIND11_MODULE(_core, module) {
  pybind11::register_local_exception_translator(gradrig::python::raise_in_python);
  module.def("set_root", [](const std::string& root) { gradrig::installation_root() = root; });
  module.def("main", &gradrig::python::run_main);
  module.def("check", &gradrig::python::check);
}  // NOLINT: pybind11's code
