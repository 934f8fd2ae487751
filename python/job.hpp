#pragma once

#include "api/job.hpp"
#include "python/python_subject.hpp"

namespace gradrig::python {

/// Through `job` of the Host of _protocol.py.
api::JobOutcome run_job(const nb::object& host, const api::JobRequest& request);

}  // namespace gradrig::python
