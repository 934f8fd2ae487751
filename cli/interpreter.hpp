#pragma once

#include <gradrig/custom_property.hpp>
#include <gradrig/subject.hpp>

#include "api/job.hpp"

namespace gradrig::cli {

/// How a user's function is to be run.
struct SubjectRequest {
  std::string name;  ///< FILE.py:FUNCTION
  std::string kind{};
  bool on_gpu = false;
  std::vector<std::string> expect{};
  bool on_gloo = false;
  /// A user's own properties need the interpreter, which only the first thread has.
  bool beside_properties = false;
  /// These two match the fields of Job in _protocol.py.
  bool gloo_rules = true;
  bool gpu_rules = true;
  /// Training turns this off, since a worker process generates its own gradients.
  bool may_fork = true;
};

/// Runs a user's Python code for the commands. Only the Python package has one. Throws InputError.
class Interpreter {
 public:
  virtual ~Interpreter() = default;

  [[nodiscard]] virtual std::shared_ptr<const Subject> subject(
      const SubjectRequest& request) const = 0;
  [[nodiscard]] virtual CustomProperty property(const std::string& name) const = 0;
  [[nodiscard]] virtual api::JobOutcome job(const api::JobRequest& request) const = 0;
};

}  // namespace gradrig::cli
