#pragma once

#include <gradrig/custom_property.hpp>

#include "python/python_subject.hpp"

namespace gradrig::python {

/// Finds what a user names as FILE.py:FUNCTION, through the Host of _protocol.py. Throws
/// InputError.
class PythonHost {
 public:
  explicit PythonHost(nb::object host) : host_(std::move(host)) {}

  [[nodiscard]] std::shared_ptr<const Subject> subject(const SubjectRequest& request) const;
  [[nodiscard]] std::vector<CustomProperty> properties(const std::vector<std::string>& names) const;

 private:
  nb::object host_;
};

}  // namespace gradrig::python
