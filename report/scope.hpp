// Where a search has judged a black box's values, and where it could not.
#pragma once

#include "properties/search/campaign_report.hpp"
#include "report/profile.hpp"

namespace gradrig::report {

/// The regions' names, under headings such as "dtypes". Empty if the search failed.
std::vector<std::pair<std::string, std::vector<std::string>>> scope_of(const CampaignReport& found);

/// Those, what the subject is not for, and its lines that never ran, each under its heading.
std::vector<std::pair<std::string, Facts>> scope_sections(const CampaignReport& found);

}  // namespace gradrig::report
