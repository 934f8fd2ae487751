#pragma once

#include <gradrig/custom_property.hpp>

#include "python/job.hpp"

namespace gradrig::python {

/// Finds what a user names as FILE.py:FUNCTION, through the Host of _protocol.py. Throws
/// InputError.
class PythonHost {
 public:
  explicit PythonHost(nb::object host) : host_(std::move(host)) {}

  [[nodiscard]] std::shared_ptr<const Subject> subject(const SubjectRequest& request) const;
  [[nodiscard]] std::vector<CustomProperty> properties(const std::vector<std::string>& names) const;
  [[nodiscard]] api::JobOutcome job(const api::JobRequest& request) const {
    return run_job(host_, request);
  }

 private:
  nb::object host_;
};

}  // namespace gradrig::python
