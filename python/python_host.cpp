#include "python/python_host.hpp"

#include <pybind11/stl.h>

#include "api/isolation/isolated_subject.hpp"
#include "sim/subject/black_box.hpp"

namespace gradrig::python {
namespace {

/// The ranks' tensors, end to end.
py::object stacked(const std::vector<Tensor>& tensors) {
  std::string bytes;
  for (const Tensor& tensor : tensors) {
    const Tensor same = tensor.copy_as(tensors.front().dtype());
    bytes.append(static_cast<const char*>(same.data()), same.bytes());
  }
  return protocol("Values")(name_of(tensors.front().dtype()), py::bytes(bytes));
}

py::list records_of(const Step& step) {
  py::list records;
  for (const ParameterStep& parameter : step.parameters) {
    if (parameter.size() > 0) {
      records.append(protocol("ParameterRecord")(parameter.name, parameter.shape,
                                                 stacked(parameter.gradients),
                                                 stacked(parameter.results)));
    }
  }
  return records;
}

/// Each run has a copy of the check, which starts its own checker in Python.
CustomProperty property_of(const py::object& loaded) {
  const auto check = [start = py::object(loaded.attr("start")),
                      checker = py::object()](const Step& step) mutable {
    checker = checker ? checker : guarded(start);
    const py::object lines = guarded([&] { return checker(step.iteration, records_of(step)); });
    if (const auto all = lines.cast<std::vector<std::string>>(); !all.empty()) {
      throw Violation(all.front(), {}, std::nullopt, {all.begin() + 1, all.end()});
    }
  };
  const auto summary = loaded.attr("summary").cast<std::string>();
  return {loaded.attr("name").cast<std::string>(), check, summary, summary};
}

pid_t fork_interpreter() {
  PyOS_BeforeFork();
  const pid_t pid = fork();
  pid == 0 ? PyOS_AfterFork_Child() : PyOS_AfterFork_Parent();
  return pid;
}

}  // namespace

std::shared_ptr<const Subject> PythonHost::subject(const std::string& name,
                                                   const std::vector<std::string>& expect,
                                                   bool on_gloo) const {
  const Expectations expected = expectations_of(expect);
  const py::object hook = guarded([&] { return host_.attr("hook")(name, on_gloo); });
  const auto subject = std::make_shared<PythonSubject>(
      name, expected, hook.attr("start"), hook.attr("constants").cast<std::set<std::int64_t>>(),
      on_gloo);
  return hook.attr("forks").cast<bool>() ? api::isolated(subject, fork_interpreter) : subject;
}

std::vector<CustomProperty> PythonHost::properties(const std::vector<std::string>& names) const {
  std::vector<CustomProperty> all;
  all.reserve(names.size());
  for (const std::string& name : names) {
    all.push_back(property_of(guarded([&] { return host_.attr("property")(name); })));
  }
  return all;
}

}  // namespace gradrig::python
