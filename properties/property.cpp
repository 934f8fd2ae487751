#include "properties/property.hpp"

#include <algorithm>

#include "sim/base/text.hpp"

namespace gradrig {

Transition::Transition(const std::vector<RankState>& before, const Step& step)
    : before(before), step(step) {
  for (int index = 0; !step.fault && index < std::ssize(*step.layout); ++index) {
    if (const BucketStep bucket(before, step, index); bucket.well_formed()) {
      buckets.push_back(bucket);
    }
  }
}

std::span<const Property> properties() {
  static const std::vector<Property> sorted = [] {
    std::vector<Property> all;
    register_all(all);
    std::ranges::stable_sort(all, {}, &Property::position);
    return all;
  }();
  return sorted;
}

Selection all_properties() {
  Selection all;
  for (const Property& property : properties()) {
    all.push_back(&property);
  }
  return all;
}

Property property_of(const CustomProperty& custom) {
  const auto begin = [custom](const RunContext& /*context*/) -> Checker {
    return [check = custom.check, sees_overflow = custom.sees_overflow, checking = true](
               const Transition& transition, Tally& tally) mutable {
      const auto in_range = [](const BucketStep& bucket) { return !bucket.may_overflow(); };
      checking = checking && transition.buckets.size() == transition.step.layout->size() &&
                 (sees_overflow || std::ranges::all_of(transition.buckets, in_range));
      if (checking) {
        check(transition.step);
        ++tally.checked;
      }
    };
  };
  return {custom.name, custom.summary, custom.hint, begin, custom.needs};
}

const Property& property_named(std::string_view name) {
  return find_named("property", name, properties());
}

}  // namespace gradrig
