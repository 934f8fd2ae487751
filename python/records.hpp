// The records of _protocol.py, to and from C++.
#pragma once

#include "python/python_subject.hpp"

namespace gradrig::python {

nb::object job_of(const Scenario& scenario, const RunOptions& options);
/// A Feed for each rank. With stand-ins, `layout` is the one that DDP would have now.
nb::list feeds_of(const StepInput& input, const Layout* layout);
Tensor tensor_of(const nb::handle& values);
Call call_of(const nb::handle& call);
/// Fills the step from each rank's RankRecord.
void observe(Step& step, const Model& model, const nb::handle& ranks);

}  // namespace gradrig::python
