#pragma once

#include "api/job.hpp"
#include "python/python_subject.hpp"

namespace gradrig::python {

/// Calls `Host.job` of _protocol.py.
api::JobOutcome run_job(const nb::object& host, const api::JobRequest& request);

}  // namespace gradrig::python
