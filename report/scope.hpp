// The regions in which a search could judge a black box's values, and those in which it could not.
#pragma once

#include "properties/search/campaign_report.hpp"
#include "report/profile.hpp"

namespace gradrig::report {

/// The regions' names, under headings such as "dtypes". Empty if the search failed.
std::vector<std::pair<std::string, std::vector<std::string>>> scope_of(const CampaignReport& found);

/// The sections on the regions, on what the subject does not support, and on its unreached lines.
std::vector<std::pair<std::string, Facts>> scope_sections(const CampaignReport& found);

}  // namespace gradrig::report
