#include "report/scope.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace gradrig::report {

std::vector<std::pair<std::string, std::vector<std::string>>> scope_of(
    const CampaignReport& found) {
  constexpr std::array kHeadings{"plain", "",      "dtypes", "shapes",
                                 "sizes", "ranks", "after",  "events"};
  std::vector<std::pair<std::string, std::vector<std::string>>> all;
  std::vector<std::string> unjudged;
  const auto row =
      std::ranges::find(found.properties, &property_named("direction"), &PropertyReport::property);
  // A contract has no regions, since it bounds the results of every case.
  if (row == found.properties.end() || !found.failures().empty() || row->regions.empty() ||
      row->regions.back().aspect <= Aspect::options) {
    return all;
  }
  std::vector<RegionReport> regions = row->regions;
  std::ranges::stable_sort(regions, {}, &RegionReport::aspect);
  for (const auto& [aspect, name, judged] : regions) {
    const std::string heading = kHeadings[static_cast<std::size_t>(aspect)];
    if (heading.empty()) {
      continue;
    }
    if (judged && (all.empty() || all.back().first != heading)) {
      all.emplace_back().first = heading;
    }
    (judged ? all.back().second : unjudged).push_back(name);
  }
  if (!unjudged.empty()) {
    all.emplace_back("not judged", unjudged);
  }
  return all;
}

std::vector<std::pair<std::string, Facts>> scope_sections(const CampaignReport& found) {
  constexpr std::size_t kMostLines = 12;
  Facts judged;
  for (const auto& [heading, names] : scope_of(found)) {
    judged.emplace_back(heading, fmt::format("{}", fmt::join(names, ", ")));
  }
  Facts lines;
  for (const std::string& line : found.unreached.lines | std::views::take(kMostLines)) {
    const std::size_t end = std::min(line.find(": "), line.size());
    lines.emplace_back(line.substr(0, end), line.substr(std::min(end + 2, line.size())));
  }
  if (const std::size_t all = found.unreached.lines.size(); all > kMostLines) {
    lines.emplace_back("and", fmt::format("{} more, which --json lists", all - kMostLines));
  }
  std::vector<std::pair<std::string, Facts>> all{
      {"Values judged", judged},
      {"Not for", {found.limits.begin(), found.limits.end()}},
      {"Lines that never ran", lines}};
  std::erase_if(all, [](const auto& section) { return section.second.empty(); });
  return all;
}

}  // namespace gradrig::report
