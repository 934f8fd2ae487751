#include "sim/step/summary.hpp"

#include <algorithm>
#include <cmath>

#include "sim/collectives/calls.hpp"
#include "sim/step/bucket_step.hpp"

namespace gradrig {

namespace {

/// What is sent for several parameters at once is shared out by their sizes.
void add_usage(std::map<int, ParameterStatistics>& parameters, const BucketLayout& bucket,
               const Usage& usage) {
  const auto slots = std::span(bucket.slots).subspan(usage.first_slot, usage.slots);
  const std::int64_t start = slots.front().offset;
  const auto size = static_cast<double>(slots.back().offset + slots.back().size - start);
  for (const Slot& slot : slots) {
    const auto share = [&](std::int64_t total) {
      const auto up_to = [&](std::int64_t end) {
        return std::llround(static_cast<double>(total) * static_cast<double>(end - start) /
                            std::max(size, 1.0));
      };
      return up_to(slot.offset + slot.size) - up_to(slot.offset);
    };
    ParameterStatistics& entry = parameters[slot.id];
    entry.name = slot.name;
    entry.statistics.numel_before += slot.size;
    entry.statistics.numel_after += share(usage.elements);
    entry.statistics.payload_bytes += share(usage.bytes);
    entry.bytes_before += slot.size * traits(bucket.dtype).bytes;
  }
}

/// If buckets sync in turns, as Streaming DiLoCo's fragments do, the calls of all turns are kept.
void make_typical(RunSummary& run, const Step& step) {
  std::erase_if(run.typical_collectives, [&](const Call& earlier) {
    return run.typical_layout != step.layout ||
           std::ranges::count(step.collectives, earlier.bucket, &Call::bucket) > 0;
  });
  std::ranges::copy(step.collectives, std::back_inserter(run.typical_collectives));
  run.typical_iteration = step.iteration;
  run.typical_layout = step.layout;
}

}  // namespace

void RunSummary::add(const Step& step) {
  IterationSummary summary{
      .iteration = step.iteration,
      .layout = step.layout,
      .resumed = step.resumed,
      .collectives = std::ranges::count(step.collectives, false, &Call::sent_by_others),
      .hook_seconds = step.hook_seconds};
  double sent = 0;
  for (const Call& call : step.collectives) {
    (call.control ? summary.control_bytes : summary.payload_bytes) += payload_bytes(call);
    sent += call.control ? 0 : bytes_sent(call, static_cast<int>(step.ranks.size()));
  }
  summary.bytes_sent = std::llround(sent);
  idle_reasons.clear();
  for (const Guarantees& guarantees : step.guarantees) {
    summary.compressed = summary.compressed || guarantees.idle_reason.empty();
    idle_reasons.insert(guarantees.idle_reason);
  }
  iterations.push_back(std::move(summary));
  notes.insert(step.notes.begin(), step.notes.end());
  fault = step.fault;
  if (fault) {
    collectives_before_fault = step.collectives;
  } else {
    statistics = step.statistics;
    const auto finite = [](const BucketRecord& bucket) {
      return std::isfinite(bucket.result.peak());
    };
    int period = 1;
    if (has_weights(step) && !step.collectives.empty()) {
      int& due = steps_at_sync[step.collectives.front().bucket];
      period = step.iteration + 1 - std::exchange(due, step.iteration + 1);
    }
    if (!typical_layout ||
        (!step.collectives.empty() && std::ranges::all_of(step.ranks.front().buckets, finite))) {
      make_typical(*this, step);
      typical_period = period;
    }
    for (const BucketLayout& bucket : *step.layout) {
      for (const Usage& usage : step.ranks.front().buckets[bucket.index].usage) {
        add_usage(parameters, bucket, usage);
      }
    }
  }
}

std::int64_t RunSummary::bytes_before() const {
  std::int64_t bytes = 0;
  for (const auto& [id, parameter] : parameters) {
    bytes += parameter.bytes_before;
  }
  return bytes;
}

bool compresses(const Step& step) {
  return std::ranges::count(step.guarantees, "", &Guarantees::idle_reason) > 0;
}

std::int64_t RunSummary::compressed_iterations() const {
  return std::ranges::count_if(iterations, &IterationSummary::compressed);
}

}  // namespace gradrig
