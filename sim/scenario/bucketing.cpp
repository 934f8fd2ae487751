#include "sim/scenario/bucketing.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

namespace gradrig {
namespace {

using Ids = std::vector<int>;

/// Bytes at which a dtype's first bucket closes, and at which its later ones do.
struct Limits {
  double first;
  double later;
};

Limits limits_of(const DdpSettings& ddp) {
  const auto bytes = [](double megabytes) { return std::floor(megabytes * 0x1p20); };
  const double cap = ddp.bucket_cap_mb.value_or(25);
  const bool cap_covers_first = ddp.version == DdpVersion::v2 && ddp.bucket_cap_mb;
  return {bytes(ddp.first_bucket_mb.value_or(cap_covers_first ? cap : 1)), bytes(cap)};
}

std::vector<Ids> assign(const Model& model, const Ids& order, const Limits& limits) {
  struct Open {
    DType dtype;
    double limit;
    double bytes = 0;
    Ids ids{};
  };
  std::vector<Open> open;
  std::vector<Ids> closed;
  for (const int id : order) {
    const Parameter& parameter = model.parameters[id];
    auto bucket = std::ranges::find(open, parameter.dtype, &Open::dtype);
    if (bucket == open.end()) {
      // PyTorch keeps these in a hash table, which tends to list the newest dtype first.
      bucket = open.insert(open.begin(), {parameter.dtype, limits.first});
    }
    bucket->ids.push_back(id);
    bucket->bytes += static_cast<double>(parameter.bytes());
    if (bucket->bytes >= bucket->limit) {
      closed.push_back(std::move(bucket->ids));
      *bucket = {parameter.dtype, limits.later};
    }
  }
  for (Open& bucket : open) {
    if (!bucket.ids.empty()) {
      closed.push_back(std::move(bucket.ids));
    }
  }
  return closed;
}

Layout lay_out(const Model& model, const std::vector<Ids>& buckets) {
  Layout layout;
  for (const Ids& ids : buckets) {
    const auto index = static_cast<int>(layout.size());
    layout.push_back(bucket_of(model, ids, index, index + 1 == std::ssize(buckets)));
  }
  return layout;
}

}  // namespace

BucketLayout bucket_of(const Model& model, const std::vector<int>& ids, int index, bool is_last) {
  BucketLayout bucket{index, is_last, model.parameters[ids.front()].dtype, 0, {}};
  for (const int id : ids) {
    const Parameter& parameter = model.parameters[id];
    bucket.slots.push_back({id, parameter.name, parameter.shape, bucket.size, parameter.size()});
    bucket.size += parameter.size();
  }
  return bucket;
}

Layout layout_by_parameter(const Model& model) {
  Layout layout;
  for (int id = 0; id < std::ssize(model.parameters); ++id) {
    layout.push_back(bucket_of(model, {id}, id, id + 1 == std::ssize(model.parameters)));
  }
  return layout;
}

Layout initial_layout(const Scenario& scenario) {
  // DDP 2.x ignores the size limits for a layout that it is going to rebuild.
  const bool unlimited =
      scenario.ddp.version == DdpVersion::v2 && iterations_before_rebuild(scenario.ddp);
  Ids order(scenario.model.parameters.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<Ids> buckets = assign(
      scenario.model, order, unlimited ? Limits{HUGE_VAL, HUGE_VAL} : limits_of(scenario.ddp));
  std::ranges::sort(buckets, std::greater{}, [](const Ids& ids) { return ids.front(); });
  return lay_out(scenario.model, buckets);
}

Layout rebuilt_layout(const Scenario& scenario) {
  // A static graph's unused parameters never become ready: they follow in registration order.
  Ids order = scenario.model.ready_order;
  const auto unused =
      std::ranges::stable_partition(order, [&](int id) { return scenario.uses({0, 0, id}); });
  std::ranges::sort(unused);
  return lay_out(scenario.model, assign(scenario.model, order, limits_of(scenario.ddp)));
}

std::optional<int> iterations_before_rebuild(const DdpSettings& ddp) {
  if (ddp.static_graph) {
    return 2;
  }
  return ddp.find_unused_parameters ? std::nullopt : std::optional(1);
}

std::optional<Layout> new_layout_at(const Scenario& scenario, int iteration) {
  if (scenario.resumes_at(iteration)) {
    return initial_layout(scenario);
  }
  const std::optional<int> wait = iterations_before_rebuild(scenario.ddp);
  for (int age = 1; age <= wait; ++age) {
    if (age == iteration || scenario.resumes_at(iteration - age)) {
      return age == wait ? std::optional(rebuilt_layout(scenario)) : std::nullopt;
    }
  }
  return std::nullopt;
}

}  // namespace gradrig
