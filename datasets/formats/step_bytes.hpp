#pragma once

#include <gradrig/step.hpp>
#include <string>

namespace gradrig {

/// All that a Run gives, for another process of the same build. It is no format for files.
std::string step_to_bytes(const Step& step);
Step step_from_bytes(const std::string& bytes);

}  // namespace gradrig
