// The bridge to gradrig/_protocol.py, which describes what is asked of Python.
#pragma once

#include <pybind11/pybind11.h>

#include <gradrig/subject.hpp>

namespace gradrig::python {

namespace py = pybind11;

/// A Python exception that is no fault of the hook, such as Ctrl-C. It is no std::exception, so
/// that nothing on the way out takes it for one.
struct Escaped {
  py::error_already_set error;
};

py::object protocol(const char* name);

/// Throws what a Python exception means here: FaultError, UnsupportedError, InputError or Escaped.
[[noreturn]] void translate(py::error_already_set& error);

template <typename Action>
py::object guarded(const Action& action) {
  try {
    return action();
  } catch (py::error_already_set& error) {
    translate(error);
  }
}

/// A PyTorch hook under the real DistributedDataParallel.
class PythonSubject final : public BlackBoxSubject {
 public:
  /// `start` makes a Run of _protocol.py from a Job.
  PythonSubject(std::string name, const Expectations& expected, py::object start,
                std::set<std::int64_t> constants, bool on_gloo)
      : BlackBoxSubject(std::move(name), expected),
        start_(std::move(start)),
        constants_(std::move(constants)),
        on_gloo_(on_gloo) {}

  [[nodiscard]] std::string backend() const override { return on_gloo_ ? "gloo" : "python"; }
  [[nodiscard]] Capabilities capabilities() const override;
  [[nodiscard]] std::unique_ptr<Run> start(const Scenario& scenario,
                                           const RunOptions& options) const override;
  [[nodiscard]] std::set<std::int64_t> constants() const override { return constants_; }

 private:
  py::object start_;
  std::set<std::int64_t> constants_;
  bool on_gloo_;
};

}  // namespace gradrig::python
