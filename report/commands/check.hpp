// The wording of a finished `check`, which its text and its page share.
#pragma once

#include "report/report.hpp"

namespace gradrig::report {

/// How many cases ran, where, and how many compressed.
std::string extent_of(const api::CheckResult& result);
std::string conclusion_of(const CampaignReport& found);
/// The caveat to print beside a pass.
std::string caveat_of(const CampaignReport& found);
std::string remark_on(const PropertyReport& row);
/// Empty if the property has no saved counterexample.
std::string replay_command(const api::CheckResult& result, const Property* property,
                           const Style& style);

}  // namespace gradrig::report
