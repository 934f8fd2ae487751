#include "datasets/formats/step_bytes.hpp"

#define CEREAL_FUTURE_EXPERIMENTAL  // For its UserDataAdapter.

#include <algorithm>
#include <cereal/archives/adapters.hpp>
#include <cereal/archives/binary.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <deque>
#include <ranges>
#include <sstream>

#include "sim/base/text.hpp"

namespace gradrig {

namespace {

constexpr std::int64_t kLeastSharedBytes = 1 << 16;

/// The large tensors that are still to be read, or that have been written.
using SharedTensors = std::deque<Tensor>;

}  // namespace

template <typename Archive>
void serialize(Archive& archive, Tensor& x) {
  DType dtype = x.dtype();
  std::int64_t size = x.size();
  archive(dtype, size);
  if (size * traits(dtype).bytes < kLeastSharedBytes) {
    if constexpr (Archive::is_loading::value) {
      x = Tensor::uninitialized(dtype, size);
    }
    archive(cereal::binary_data(x.data(), x.bytes()));
  } else if constexpr (auto& shared = cereal::get_user_data<SharedTensors>(archive);
                       Archive::is_loading::value) {
    x = shared.at(0).view_as(dtype);
    shared.pop_front();
  } else {
    shared.push_back(x);
  }
}

template <typename Archive>
void serialize(Archive& archive, Call& x) {
  std::string file(x.file);
  std::string description(x.description);
  std::string group(x.group);
  archive(x.kind, x.reduction, x.root, x.dtype, x.count, x.bucket, file, x.line, description,
          x.control, group, x.group_size, x.sent_by_others);
  if constexpr (Archive::is_loading::value) {
    x.file = interned(file);
    x.description = interned(description);
    x.group = interned(group);
  }
}

template <typename Archive>
void serialize(Archive& archive, ParameterStep& x) {
  archive(x.name, x.shape, x.dtype, x.gradients, x.results, x.sharded);
}

template <typename Archive>
void serialize(Archive& archive, Activity& x) {
  archive(x.first_rank, x.last_rank, x.text);
}

template <typename Archive>
void serialize(Archive& archive, Fault& x) {
  archive(x.kind, x.message, x.rank, x.activities, x.source_lines, x.explained, x.excuse, x.hung,
          x.cause, x.code);
}

template <typename Archive>
void serialize(Archive& archive, Slot& x) {
  archive(x.id, x.name, x.shape, x.offset, x.size);
}

template <typename Archive>
void serialize(Archive& archive, BucketLayout& x) {
  archive(x.index, x.is_last, x.dtype, x.size, x.slots);
}

template <typename Archive>
void serialize(Archive& archive, Usage& x) {
  archive(x.first_slot, x.slots, x.elements, x.bytes);
}

template <typename Archive>
void serialize(Archive& archive, BucketRecord& x) {
  archive(x.input, x.result, x.evidence, x.usage, x.weights, x.resolution);
}

template <typename Archive>
void serialize(Archive& archive, StateRecord& x) {
  archive(x.name, x.dtype, x.bucket);
}

template <typename Archive>
void serialize(Archive& archive, RankRecord& x) {
  archive(x.buckets, x.stored, x.loaded.tensors, x.loaded.counters, x.state.tensors,
          x.state.counters, x.found.tensors, x.found.counters);
}

template <typename Archive>
void serialize(Archive& archive, Step& x) {
  std::optional<Layout> layout = x.layout ? std::optional(*x.layout) : std::nullopt;
  archive(x.iteration, x.resumed, x.parameters, x.fault, layout, x.rebuilt, x.ranks, x.collectives,
          x.statistics.numel_before, x.statistics.numel_after, x.statistics.payload_bytes, x.log,
          x.notes, x.hook_seconds, x.kernel_findings, x.reseeded);
  if (Archive::is_loading::value && layout) {
    x.layout = std::make_shared<const Layout>(*layout);
  }
}

template <typename Archive>
void serialize(Archive& archive, Parameter& x) {
  archive(x.name, x.shape, x.dtype);
}

template <typename Archive>
void serialize(Archive& archive, GradientKey& x) {
  archive(x.iteration, x.rank, x.parameter);
}

template <typename Archive>
void serialize(Archive& archive, Event& x) {
  archive(x.kind, x.where, x.value);
}

template <typename Archive>
void serialize(Archive& archive, Scenario& x) {
  std::vector<GradientKey> recorded;
  if (x.trace) {
    std::ranges::copy(*x.trace | std::views::keys, std::back_inserter(recorded));
  }
  archive(x.model.parameters, x.model.ready_order, x.ranks, x.iterations, x.ddp.version,
          x.ddp.bucket_cap_mb, x.ddp.first_bucket_mb, x.ddp.static_graph,
          x.ddp.find_unused_parameters, recorded, x.pattern, x.steady, x.events, x.schedule,
          x.workers, x.seed, x.interleaving, x.serialised);
  if (Archive::is_loading::value && !recorded.empty()) {
    Trace trace;
    for (const GradientKey& key : recorded) {
      trace[key] = {};
    }
    x.trace = std::make_shared<const Trace>(std::move(trace));
  }
}

namespace {

template <typename T>
Packed packed_of(const T& value) {
  std::ostringstream stream;
  SharedTensors shared;
  cereal::UserDataAdapter<SharedTensors, cereal::BinaryOutputArchive>{shared, stream}(value);
  return {std::move(stream).str(), {shared.begin(), shared.end()}};
}

template <typename T>
T unpacked(const Packed& packed) {
  std::istringstream stream(packed.bytes);
  SharedTensors shared(packed.tensors.begin(), packed.tensors.end());
  T value;
  cereal::UserDataAdapter<SharedTensors, cereal::BinaryInputArchive>{shared, stream}(value);
  return value;
}

}  // namespace

Packed pack(const Step& step) { return packed_of(step); }
Step unpack_step(const Packed& packed) { return unpacked<Step>(packed); }

Packed pack(const Scenario& scenario) { return packed_of(scenario); }
Scenario unpack_scenario(const Packed& packed) { return unpacked<Scenario>(packed); }

}  // namespace gradrig
