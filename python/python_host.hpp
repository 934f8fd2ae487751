#pragma once

#include "python/job.hpp"

namespace gradrig::python {

/// Finds what a user names as FILE.py:FUNCTION, through the Host of _protocol.py.
class PythonHost final : public cli::Interpreter {
 public:
  explicit PythonHost(nb::object host) : host_(std::move(host)) {}

  [[nodiscard]] std::shared_ptr<const Subject> subject(
      const SubjectRequest& request) const override;
  [[nodiscard]] CustomProperty property(const std::string& name) const override;
  [[nodiscard]] api::JobOutcome job(const api::JobRequest& request) const override {
    return run_job(host_, request);
  }

 private:
  nb::object host_;
};

}  // namespace gradrig::python
