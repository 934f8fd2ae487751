// The bridge to gradrig/_protocol.py, which describes what is asked of Python.
#pragma once

#include <nanobind/nanobind.h>

#include "cli/interpreter.hpp"

namespace gradrig::python {

namespace nb = nanobind;

/// A Python exception that is no fault of the hook, such as Ctrl-C. It does not derive from
/// std::exception, so that no handler on the way out catches it.
struct Escaped {
  nb::python_error error;
};

using cli::SubjectRequest;

nb::object protocol(const char* name);

/// Throws what a Python exception means here: FaultError, UnsupportedError, InputError,
/// MachineError or Escaped.
[[noreturn]] void translate(nb::python_error& error);

template <typename Action>
nb::object guarded(const Action& action) {
  try {
    return action();
  } catch (nb::python_error& error) {
    translate(error);
  }
}

/// A user's function, of any `--kind`.
class PythonSubject final : public BlackBoxSubject {
 public:
  /// `loaded` is a Subject of _protocol.py.
  PythonSubject(const SubjectRequest& request, const Expectations& expected,
                const nb::object& loaded);

  [[nodiscard]] std::string backend() const override { return on_gloo_ ? "gloo" : "python"; }
  [[nodiscard]] Capabilities capabilities() const override { return capabilities_; }
  [[nodiscard]] std::unique_ptr<Run> start(const Scenario& scenario,
                                           const RunOptions& options) const override;
  [[nodiscard]] std::set<std::int64_t> constants() const override { return constants_; }
  [[nodiscard]] UnreachedCode unreached() const override;

 private:
  nb::object start_;
  nb::object unreached_;
  std::set<std::int64_t> constants_;
  Capabilities capabilities_;
  bool on_gloo_;
};

}  // namespace gradrig::python
