#include "properties/state/found_state.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "sim/base/vectors.hpp"

namespace gradrig {
namespace {

constexpr std::int64_t kMostRows = 8;

using States = std::vector<const ByName<Tensor>*>;

States states_of(const Step& step) {
  States all;
  for (const RankRecord& rank : step.ranks) {
    all.push_back(&rank.found.tensors);
  }
  return all;
}

FoundTensor over_the_ranks(const States& ranks, const std::string& name, std::int64_t size) {
  FoundTensor all{name, {}, std::vector<double>(size), {}};
  for (const ByName<Tensor>* tensors : ranks) {
    const auto found = tensors->find(name);
    const bool fits = found != tensors->end() && found->second.size() == size;
    const Tensor& own = all.by_rank.emplace_back(fits ? found->second : Tensor());
    const std::vector<double> values = fits ? own.values() : std::vector<double>(size);
    add_share(all.mean, values, static_cast<double>(ranks.size()));
    // The last segments may be shorter.
    const std::vector<double> segment =
        fits || found == tensors->end() ? values : found->second.values();
    all.joined.insert(all.joined.end(), segment.begin(), segment.end());
    all.peak = std::max(all.peak, own.peak());
    all.same_on_all_ranks = all.same_on_all_ranks && identical(own, all.by_rank.front());
  }
  return all;
}

}  // namespace

std::set<std::int64_t> ParameterPlace::offsets_in(std::int64_t tensor_size) const {
  std::set<std::int64_t> offsets{0, in_bucket, in_model};
  for (const auto& [row, start] : {std::pair(size, std::int64_t{0}), {bucket_size, in_bucket}}) {
    if (row > 0 && tensor_size % row == 0 && tensor_size <= kMostRows * row) {
      for (std::int64_t offset = start; offset < tensor_size; offset += row) {
        offsets.insert(offset);
      }
    }
  }
  offsets.erase(offsets.upper_bound(tensor_size - size), offsets.end());
  return offsets;
}

std::map<int, ParameterPlace> places_in(const Layout& layout) {
  std::map<int, ParameterPlace> places;
  for (const BucketLayout& bucket : layout) {
    for (const Slot& slot : bucket.slots) {
      places[slot.id] = {slot.size, slot.offset, bucket.size, 0};
    }
  }
  for (std::int64_t offset = 0; auto& [id, place] : places) {
    place.in_model = std::exchange(offset, offset + place.size);
  }
  return places;
}

FoundState::FoundState(const Step& step) : FoundState(states_of(step), *step.layout) {}

FoundState::FoundState(const States& ranks, const Layout& layout) : places_(places_in(layout)) {
  ByName<std::int64_t> sizes;
  for (const ByName<Tensor>* tensors : ranks) {
    for (const auto& [name, tensor] : *tensors) {
      sizes.try_emplace(name, tensor.size());
    }
  }
  for (const auto& [name, size] : sizes) {
    if (FoundTensor all = over_the_ranks(ranks, name, size); std::isfinite(all.peak)) {
      tensors_.push_back(std::make_shared<const FoundTensor>(std::move(all)));
    }
  }
}

std::vector<FoundView> FoundState::views(int id, std::vector<double> FoundTensor::* of) const {
  std::vector<FoundView> all;
  if (!places_.contains(id)) {
    return all;
  }
  for (const std::shared_ptr<const FoundTensor>& tensor : tensors_) {
    const ParameterPlace& place = places_.at(id);
    const std::span values((*tensor).*of);
    for (const std::int64_t offset : place.offsets_in(std::ssize(values))) {
      all.push_back({tensor, offset, values.subspan(offset, place.size)});
    }
  }
  return all;
}

std::vector<double> mean_input(const BucketStep& bucket, const Slot& slot) {
  std::vector<double> mean(slot.size);
  for (int rank = 0; rank < bucket.ranks(); ++rank) {
    add_share(mean, bucket.input(rank, slot).values(), bucket.ranks());
  }
  return mean;
}

}  // namespace gradrig
