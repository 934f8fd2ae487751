// Confirms a black box's failure before it is reported.
#pragma once

#include "properties/search/case_runner.hpp"

namespace gradrig {

/// Examines the case. If it fails, `value` becomes a case that fails under the real DDP and in a
/// replay. A failure that only the stand-ins or a brief check give, and give every time, is
/// dropped.
Examination examine_and_confirm(Case& value, const ExamineOptions& options, CaseRunner& runner,
                                bool must_resume);

}  // namespace gradrig
