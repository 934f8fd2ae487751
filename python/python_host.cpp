#include "python/python_host.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "api/isolation/isolated_subject.hpp"
#include "sim/subject/black_box.hpp"

namespace gradrig::python {
namespace {

/// The ranks' tensors, end to end.
nb::object stacked(const std::vector<Tensor>& tensors) {
  std::string bytes;
  for (const Tensor& tensor : tensors) {
    const Tensor same = tensor.copy_as(tensors.front().dtype());
    bytes.append(static_cast<const char*>(same.data()), same.bytes());
  }
  return protocol("Values")(name_of(tensors.front().dtype()),
                            nb::bytes(bytes.data(), bytes.size()));
}

nb::list records_of(const Step& step) {
  nb::list records;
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
CustomProperty property_of(const nb::object& loaded) {
  const auto check = [start = nb::object(loaded.attr("start")),
                      checker = nb::object()](const Step& step) mutable {
    checker = checker.is_valid() ? checker : guarded(start);
    const nb::object lines = guarded([&] { return checker(step.iteration, records_of(step)); });
    if (const auto all = nb::cast<std::vector<std::string>>(lines); !all.empty()) {
      throw Violation(all.front(), {}, std::nullopt, {all.begin() + 1, all.end()});
    }
  };
  const auto summary = nb::cast<std::string>(loaded.attr("summary"));
  return {nb::cast<std::string>(loaded.attr("name")), check, summary, summary};
}

pid_t fork_interpreter() {
  PyOS_BeforeFork();
  const pid_t pid = fork();
  pid == 0 ? PyOS_AfterFork_Child() : PyOS_AfterFork_Parent();
  return pid;
}

}  // namespace

std::shared_ptr<const Subject> PythonHost::subject(const SubjectRequest& request) const {
  const Expectations expected = expectations_of(request.expect);
  const nb::object loaded = guarded([&] {
    return host_.attr("subject")(
        request.name, request.kind, request.on_gloo, nb::arg("on_gpu") = request.on_gpu,
        nb::arg("gloo_rules") = request.gloo_rules, nb::arg("gpu_rules") = request.gpu_rules);
  });
  const auto subject = std::make_shared<PythonSubject>(request, expected, loaded);
  return request.may_fork && nb::cast<bool>(loaded.attr("forks"))
             ? api::isolated(subject, fork_interpreter)
             : subject;
}

CustomProperty PythonHost::property(const std::string& name) const {
  return property_of(guarded([&] { return host_.attr("property")(name); }));
}

}  // namespace gradrig::python
