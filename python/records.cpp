#include "python/records.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstring>

#include "sim/base/dtypes.hpp"
#include "sim/base/huge_pages.hpp"
#include "sim/scenario/bucketing.hpp"
#include "sim/scenario/event_type.hpp"
#include "sim/step/views.hpp"

namespace gradrig::python {
namespace {

bool has_joined(const Scenario& scenario, int iteration, int rank) {
  return std::ranges::any_of(scenario.events, [&](const Event& event) {
    return event.kind == "join" && event.where.rank == rank && event.where.iteration <= iteration;
  });
}

DType dtype_of(std::string_view name) { return parse_dtype(name).value_or(DType::uint8); }

void observe_rank(RankRecord& rank, const nb::handle& record) {
  for (const nb::handle bucket : record.attr("buckets")) {
    BucketRecord& own = rank.buckets.emplace_back(
        BucketRecord{tensor_of(bucket.attr("input")), tensor_of(bucket.attr("result"))});
    if (const nb::object weights = bucket.attr("weights"); !weights.is_none()) {
      own.weights = tensor_of(weights);
      own.resolution = nb::cast<double>(bucket.attr("resolution"));
    }
  }
  for (const auto& [name, values] : nb::cast<nb::dict>(record.attr("tensors"))) {
    rank.found.tensors[nb::cast<std::string>(name)] = tensor_of(values);
  }
  rank.found.counters = nb::cast<ByName<std::int64_t>>(record.attr("integers"));
}

void observe_findings(Step& step, int rank, const nb::handle& findings) {
  for (const nb::handle each : findings) {
    auto [code, message, lines, excuse] =
        nb::cast<std::tuple<std::string, std::string, std::vector<std::string>, std::string>>(each);
    // Every warning is about ranks that diverge, so skip warnings with one rank.
    if (excuse.empty() || step.ranks.size() > 1) {
      step.kernel_findings.push_back({.message = std::move(message),
                                      .rank = rank,
                                      .source_lines = std::move(lines),
                                      .excuse = std::move(excuse),
                                      .code = std::move(code)});
    }
  }
}

/// Compares only the first two ranks, which is enough to detect reseeding.
std::vector<std::string> reseeded_generators(const nb::handle& ranks) {
  using States = std::map<std::string, std::tuple<std::int64_t, std::int64_t>>;
  std::vector<std::string> names;
  const auto second = nb::len(ranks) > 1 ? nb::cast<States>(ranks[1].attr("generators")) : States();
  for (const auto& [name, states] : nb::cast<States>(ranks[0].attr("generators"))) {
    const auto other = second.find(name);
    if (other != second.end() && std::get<0>(states) != std::get<0>(other->second) &&
        std::get<1>(states) == std::get<1>(other->second)) {
      names.push_back(name);
    }
  }
  return names;
}

}  // namespace

nb::object job_of(const Scenario& scenario, const RunOptions& options) {
  nb::list parameters;
  const nb::object parameter = protocol("Parameter");
  for (const auto& [name, shape, dtype] : scenario.model.parameters) {
    parameters.append(parameter(name, shape, name_of(dtype)));
  }
  return protocol("Job")(
      parameters, scenario.model.ready_order, scenario.ranks,
      static_cast<int>(value_of(scenario, "sub-group")), scenario.ddp.bucket_cap_mb,
      scenario.ddp.static_graph, scenario.ddp.find_unused_parameters, scenario.no_sync(),
      scenario.has("join"), scenario.schedule == Schedule::overlapped,
      scenario.bucket_order() == Schedule::ordered, scenario.seed, options.reloads,
      options.stand_in, options.finds_state, options.decodes_next_rank, options.skipped_steps,
      scenario.has("unused"), static_cast<int>(value_of(scenario, "frozen")),
      value_of(scenario, "weights"));
}

nb::list feeds_of(const StepInput& input, const Layout* layout) {
  const Scenario& scenario = input.scenario;
  std::vector<std::vector<int>> ids;
  for (const BucketLayout& bucket : layout == nullptr ? std::span<const BucketLayout>() : *layout) {
    std::ranges::transform(bucket.slots, std::back_inserter(ids.emplace_back()), &Slot::id);
  }
  const nb::object buckets = nb::cast(ids);
  const nb::object feed = protocol("Feed");
  nb::list feeds;
  for (int rank = 0; rank < scenario.ranks; ++rank) {
    nb::dict used;
    for (int id = 0; const Parameter& parameter : scenario.model.parameters) {
      if (const GradientKey key{input.iteration, rank, id++}; scenario.uses(key)) {
        nb::bytearray bytes;
        bytes.resize(parameter.bytes());
        const std::shared_ptr<std::byte> unowned(std::shared_ptr<void>(),
                                                 static_cast<std::byte*>(bytes.data()));
        input.write_gradient(key,
                             {unowned, parameter.dtype, parameter.size(), Tensor::Place::host});
        used[nb::int_(key.parameter)] = bytes;
      }
    }
    feeds.append(feed(used, scenario.resumes_at(input.iteration),
                      has_joined(scenario, input.iteration, rank), buckets));
  }
  return feeds;
}

/// Data that is not floating-point becomes uint8.
Tensor tensor_of(const nb::handle& values) {
  const auto [dtype, bytes] = nb::cast<std::tuple<std::string_view, nb::bytes>>(values);
  const auto size = static_cast<std::int64_t>(bytes.size());
  if (bytes.size() < kWorthHugePages) {
    const Tensor tensor = Tensor::uninitialized(DType::uint8, size);
    std::memcpy(tensor.data(), bytes.data(), bytes.size());
    return tensor.view_as(dtype_of(dtype));
  }
  // Share the bytes without a copy, since only this record uses them.
  const std::shared_ptr<std::byte> shared(
      static_cast<std::byte*>(const_cast<void*>(bytes.data())),  // NOLINT(*-const-cast)
      [owner = bytes.inc_ref().ptr()](std::byte* /*data*/) {
        const nb::gil_scoped_acquire lock;
        Py_DECREF(owner);
      });
  return Tensor(shared, DType::uint8, size, Tensor::Place::host).view_as(dtype_of(dtype));
}

Call call_of(const nb::handle& call) {
  using Text = std::string_view;
  const auto [description, kind, dtype, elements, bucket, in_hook, group, group_size, receives,
              file, line] =
      nb::cast<std::tuple<Text, int, Text, std::int64_t, int, bool, Text, int, bool, Text, int>>(
          call);
  return {.kind = static_cast<Collective>(kind),
          .dtype = dtype_of(dtype),
          .count = elements,
          .bucket = bucket,
          .file = interned(std::string(file)),
          .line = line,
          .description = interned(std::string(description)),
          .control = !in_hook,
          .group = interned(std::string(group)),
          .group_size = group_size,
          .sent_by_others = receives};
}

void observe(Step& step, const Model& model, const nb::handle& ranks) {
  for (std::size_t rank = 0; rank < step.ranks.size(); ++rank) {
    observe_rank(step.ranks[rank], ranks[rank]);
    observe_findings(step, static_cast<int>(rank), ranks[rank].attr("findings"));
  }
  const nb::object first = ranks[0];
  Layout layout;
  for (const nb::handle seen : first.attr("buckets")) {
    const auto index = static_cast<int>(layout.size());
    layout.push_back(
        bucket_of(model, nb::cast<std::vector<int>>(seen.attr("parameters")), index, false));
    if (nb::cast<bool>(first.attr("is_own_share"))) {
      average_results(step, index);
    }
  }
  layout.back().is_last = true;
  step.layout = std::make_shared<const Layout>(std::move(layout));
  for (const nb::handle message : first.attr("messages")) {
    step.collectives.push_back(call_of(message));
  }
  step.notes = nb::cast<std::vector<std::string>>(first.attr("notes"));
  step.reseeded = reseeded_generators(ranks);
}

}  // namespace gradrig::python
