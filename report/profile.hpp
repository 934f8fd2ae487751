#pragma once

#include "report/html/parts.hpp"
#include "report/json.hpp"

namespace gradrig::report {

/// A line for each measure.
Facts profile_facts(const Profile& profile);
Json profile_json(const Profile& profile);
Markup profile_drawings(const Profile& profile);

}  // namespace gradrig::report
