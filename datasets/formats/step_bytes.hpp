#pragma once

#include <gradrig/step.hpp>
#include <string>

namespace gradrig {

/// All that a Run gives, for another process of the same build. It is no format for files.
std::string step_to_bytes(const Step& step);
Step step_from_bytes(const std::string& bytes);

/// Of a trace it keeps only which gradients there are, since each step brings its own.
std::string scenario_to_bytes(const Scenario& scenario);
Scenario scenario_from_bytes(const std::string& bytes);

}  // namespace gradrig
