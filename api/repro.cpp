#include <algorithm>

#include "api/api.hpp"

namespace gradrig::api {

std::int64_t ReproResult::confirmed() const {
  return std::ranges::count_if(reproductions, [](const bugs::Reproduction& one) {
    return one.reproduced() && one.fix_passes();
  });
}

ReproResult repro(const std::optional<std::string>& name) {
  ReproResult result{bugs::catalogue(), {}};
  if (name) {
    result.bugs = {&find_named("bug", name->substr(name->starts_with("bug-") ? 4 : 0), result.bugs),
                   1};
  }
  for (const bugs::Bug& bug : result.bugs) {
    result.reproductions.push_back(reproduce(bug));
  }
  return result;
}

}  // namespace gradrig::api
