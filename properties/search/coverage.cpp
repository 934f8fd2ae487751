#include "properties/search/coverage.hpp"

#include <algorithm>

#include "sim/scenario/event_type.hpp"

namespace gradrig {
namespace {

std::vector<int> ids_of(const BucketLayout& bucket) {
  std::vector<int> ids;
  ids.reserve(bucket.slots.size());
  for (const Slot& slot : bucket.slots) {
    ids.push_back(slot.id);
  }
  return ids;
}

bool resizes(const BucketLayout& a, const BucketLayout& b) {
  return a.index == b.index && a.size != b.size;
}

bool reorders(const BucketLayout& a, const BucketLayout& b) {
  return a.index == b.index && ids_of(a) != ids_of(b) &&
         std::ranges::is_permutation(ids_of(a), ids_of(b));
}

bool swaps(const BucketLayout& a, const BucketLayout& b) {
  return a.index == b.index && a.size == b.size &&
         !std::ranges::is_permutation(ids_of(a), ids_of(b));
}

/// Whether `b` holds some of the parameters of `a`, but not all.
bool splits(const BucketLayout& a, const BucketLayout& b) {
  const auto shared = std::ranges::count_if(a.slots, [&](const Slot& slot) {
    return std::ranges::count(b.slots, slot.id, &Slot::id) > 0;
  });
  return shared > 0 && shared < std::ssize(a.slots);
}

bool merges(const BucketLayout& a, const BucketLayout& b) { return splits(b, a); }

/// Whether `Related` holds for some bucket before a rebuild and some bucket after it.
template <bool (*Related)(const BucketLayout&, const BucketLayout&)>
bool rebuild(const Scenario& /*scenario*/, const RunSummary& run) {
  const auto before = std::ranges::adjacent_find(
      run.iterations, [](const IterationSummary& a, const IterationSummary& b) {
        return a.layout != b.layout && !b.resumed;
      });
  return before != run.iterations.end() &&
         std::ranges::any_of(*before->layout, [&](const BucketLayout& a) {
           return std::ranges::any_of(*(before + 1)->layout,
                                      [&](const BucketLayout& b) { return Related(a, b); });
         });
}

/// A fault may have ended the run before an event between iterations.
bool meets(const EventType& type, const Scenario& scenario, const RunSummary& run) {
  return std::ranges::any_of(scenario.events, [&](const Event& event) {
    return event.kind == type.name && (type.scope != EventType::Scope::iteration ||
                                       event.where.iteration < std::ssize(run.iterations));
  });
}

template <std::int64_t Length>
bool longer_than(const Scenario& scenario, const RunSummary& /*run*/) {
  return std::ranges::any_of(scenario.model.parameters,
                             [](const Parameter& one) { return one.size() > Length; });
}

template <DType Type>
bool dtype(const Scenario& scenario, const RunSummary& /*run*/) {
  return std::ranges::count(scenario.model.parameters, Type, &Parameter::dtype) > 0;
}

std::vector<CoveragePoint> make_coverage_points() {
  using S = const Scenario&;
  using R = const RunSummary&;
  std::vector<CoveragePoint> all{
      {"rebuild-resizes", rebuild<resizes>}, {"rebuild-reorders", rebuild<reorders>},
      {"rebuild-swaps", rebuild<swaps>},     {"rebuild-merges", rebuild<merges>},
      {"rebuild-splits", rebuild<splits>},
  };
  for (const EventType& type : event_types()) {
    if (!type.needs_model) {
      all.push_back(
          {type.coverage_name, [&type](S scenario, R run) { return meets(type, scenario, run); }});
    }
  }
  all.insert(
      all.end(),
      {
          {"steady", [](S scenario, R) { return scenario.steady; }},
          {"overlapped", [](S scenario, R) { return scenario.schedule == Schedule::overlapped; }},
          {"ddp-1.8", [](S scenario, R) { return scenario.ddp.version == DdpVersion::v1_8; }},
          {"static-graph", [](S scenario, R) { return scenario.ddp.static_graph; }},
          {"one-rank", [](S scenario, R) { return scenario.ranks == 1; }},
          {"64-ranks", [](S scenario, R) { return scenario.ranks >= 64; }},
          {"float64", dtype<DType::float64>},
          {"float32", dtype<DType::float32>},
          {"float16", dtype<DType::float16>},
          {"bfloat16", dtype<DType::bfloat16>},
          {"mixed-dtypes",
           [](S scenario, R) {
             const auto& all = scenario.model.parameters;
             return std::ranges::count(all, all.front().dtype, &Parameter::dtype) < std::ssize(all);
           }},
          {"scalar",
           [](S scenario, R) {
             return std::ranges::count(scenario.model.parameters, Shape{}, &Parameter::shape) > 0;
           }},
          {"empty",
           [](S scenario, R) {
             return std::ranges::count(scenario.model.parameters, 0, &Parameter::size) > 0;
           }},
          {"past-256", longer_than<256>},
          {"past-2048", longer_than<2048>},
          {"past-65536", longer_than<65'536>},
      });
  return all;
}

}  // namespace

std::span<const CoveragePoint> coverage_points() {
  static const std::vector<CoveragePoint> all = make_coverage_points();
  return all;
}

}  // namespace gradrig
