#include "properties/cases/model_parts.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace gradrig {
namespace {

/// A part grows past this only to have one vector and one matrix.
constexpr std::int64_t kMostPartElements = 3 << 19;

bool is_matrix(const Parameter& parameter) { return parameter.shape.size() > 1; }

Model part_of(const Model& whole, const std::set<int>& ids) {
  Model part;
  std::map<int, int> new_ids;
  for (const int id : ids) {
    new_ids[id] = static_cast<int>(part.parameters.size());
    part.parameters.push_back(whole.parameters[id]);
  }
  for (const int id : whole.ready_order) {
    if (ids.contains(id)) {
      part.ready_order.push_back(new_ids[id]);
    }
  }
  return part;
}

/// Empty unless `whole` has them all.
std::set<int> ids_in(const Model& whole, const std::vector<Parameter>& parameters) {
  std::map<std::string_view, int> by_name;
  for (int id = 0; const Parameter& parameter : whole.parameters) {
    by_name[parameter.name] = id++;
  }
  std::set<int> ids;
  for (const Parameter& parameter : parameters) {
    const auto found = by_name.find(parameter.name);
    if (found == by_name.end() || whole.parameters[found->second].shape != parameter.shape) {
      return {};
    }
    ids.insert(found->second);
  }
  return ids;
}

std::optional<int> nearest_to(const Parameter& wanted, const Model& whole,
                              const std::set<int>& taken, std::int64_t most = INT64_MAX) {
  std::optional<int> nearest;
  const auto gap = [&](int id) {
    return std::abs(std::log1p(whole.parameters[id].size()) - std::log1p(wanted.size()));
  };
  for (int id = 0; id < std::ssize(whole.parameters); ++id) {
    const Parameter& parameter = whole.parameters[id];
    if (is_matrix(parameter) == is_matrix(wanted) && parameter.size() > 0 &&
        parameter.size() <= most && !taken.contains(id) && (!nearest || gap(id) < gap(*nearest))) {
      nearest = id;
    }
  }
  return nearest;
}

}  // namespace

Model part_like(const Model& wanted, const Model& whole) {
  std::set<int> ids = ids_in(whole, wanted.parameters);
  if (ids.empty()) {
    std::int64_t size = 0;
    for (const Parameter& parameter : wanted.parameters) {
      if (const std::optional<int> id =
              nearest_to(parameter, whole, ids, kMostPartElements - size)) {
        ids.insert(*id);
        size += whole.parameters[*id].size();
      }
    }
  }
  // Code may rightly count on the model to have both.
  for (const Parameter& least : {Parameter{"", {1}}, Parameter{"", {1, 1}}}) {
    const auto is_alike = [&](int id) {
      return is_matrix(whole.parameters[id]) == is_matrix(least);
    };
    if (const std::optional<int> id = nearest_to(least, whole, ids);
        id && std::ranges::none_of(ids, is_alike)) {
      ids.insert(*id);
    }
  }
  return part_of(whole, ids);
}

Model large_part(const Model& whole) {
  constexpr std::int64_t kSide = 1088;
  return part_like({{{"", {kSide, kSide}}, {"", {kSide * kSide}}, {"", {1, 1}}, {"", {1}}}, {}},
                   whole);
}

Model rest_of(const Model& whole, const Model& part) {
  const std::set<int> taken = ids_in(whole, part.parameters);
  std::set<int> ids;
  for (int id = 0; id < std::ssize(whole.parameters); ++id) {
    if (!taken.contains(id)) {
      ids.insert(id);
    }
  }
  return part_of(whole, ids);
}

Model one_of_each_shape(const Model& whole) {
  std::set<std::pair<Shape, DType>> seen;
  std::set<int> ids;
  for (int id = 0; id < std::ssize(whole.parameters); ++id) {
    if (seen.emplace(whole.parameters[id].shape, whole.parameters[id].dtype).second) {
      ids.insert(id);
    }
  }
  return part_of(whole, ids);
}

}  // namespace gradrig
