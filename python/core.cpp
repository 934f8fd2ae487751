#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "cli/check_command.hpp"
#include "cli/program.hpp"
#include "python/python_host.hpp"
#include "python/source_lines.hpp"
#include "report/junit.hpp"
#include "sim/subject/installation.hpp"

namespace gradrig::python {
namespace {

/// The arguments are bytes, since a file's name need not be text.
int run_main(const std::vector<nb::bytes>& arguments, const nb::object& finder) {
  std::vector<const char*> words{"gradrig"};
  for (const nb::bytes& argument : arguments) {
    words.push_back(argument.c_str());
  }
  const PythonHost host(finder);
  return cli::run_program(words, &host);
}

/// Returns the report as text, which may hold any bytes of the user's, and as JSON.
nb::tuple check(const std::string& hook,
                const std::vector<std::pair<std::string, std::string>>& options,
                const nb::object& finder) {
  for (const auto& [name, value] : options) {
    if (name == "--junit") {
      report::fail_earlier_junit(value);
    }
  }
  const PythonHost host(finder);
  cli::Check command;
  command.interpreter = &host;
  command.settings.set("--hook", hook);
  for (const auto& [name, value] : options) {
    command.settings.set(name, value);
  }
  const api::CheckResult result = command.search(true);
  if (result.found.verdict() == Verdict::unsupported) {
    throw UnsupportedError(result.found.refusal);
  }
  command.outputs.write_files(result);
  const std::string text = command.outputs.render(result);
  return nb::make_tuple(nb::bytes(text.data(), text.size()),
                        report::json(result, command.outputs.style));
}

void raise_in_python(const std::exception_ptr& thrown, void* /*payload*/) {
  const auto raise = [](PyObject* type, const std::exception& error) {
    const nb::object text = nb::bytes(error.what()).attr("decode")("utf-8", "replace");
    PyErr_SetObject(type, text.ptr());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (Escaped& escaped) {
    escaped.error.restore();
  } catch (const InputError& error) {
    raise(PyExc_ValueError, error);
  } catch (const MachineError& error) {
    raise(PyExc_RuntimeError, error);
  }
}

}  // namespace
}  // namespace gradrig::python

NB_MODULE(_core, module) {  // NOLINT: nanobind's code
  nanobind::register_exception_translator(gradrig::python::raise_in_python);
  module.def("set_root", [](const std::string& root) { gradrig::installation_root() = root; });
  module.def("main", &gradrig::python::run_main);
  module.def("check", &gradrig::python::check);
  module.def("source_line_finder", &gradrig::python::source_line_finder);
}
