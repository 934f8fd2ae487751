#include "python/job.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "python/records.hpp"

// The records are those of _job/messages.py.

namespace gradrig::python {
namespace {

template <typename T>
T field(const nb::handle& record, const char* name) {
  return nb::cast<T>(record.attr(name));
}

/// Python's text may hold the bytes of a file's name, which need not be UTF-8.
std::string text_of(const nb::handle& text) {
  return nb::bytes(text.attr("encode")("utf-8", "replace")).c_str();
}

std::vector<std::string> texts_of(const nb::handle& texts) {
  std::vector<std::string> all;
  for (const nb::handle each : texts) {
    all.push_back(text_of(each));
  }
  return all;
}

job::RankStep rank_step_of(const nb::handle& side) {
  const nb::object heading = side.attr("heading");
  job::RankStep rank{field<int>(heading, "rank"), field<int>(heading, "steps"),
                     field<std::optional<double>>(side, "loss").value_or(0)};
  for (const nb::handle each : side.attr("weights")) {
    rank.weights.push_back({text_of(each.attr("parameter")), field<int>(each, "shard"),
                            field<std::uint32_t>(each, "hash"),
                            field<std::uint32_t>(each, "later_hash")});
  }
  for (const nb::handle each : side.attr("buckets")) {
    rank.buckets.push_back({tensor_of(each.attr("input")), tensor_of(each.attr("result")),
                            field<std::int64_t>(each, "start")});
  }
  for (const auto& [name, values] : field<nb::dict>(side, "state")) {
    rank.state[text_of(name)] = tensor_of(values);
  }
  return rank;
}

job::WatchedStep watched_step_of(const nb::list& sides) {
  const nb::object first = sides[0];
  const nb::object heading = first.attr("heading");
  const auto scale = field<double>(first, "loss_scale");
  job::WatchedStep step{text_of(heading.attr("name")), texts_of(heading.attr("hook")),
                        scale > 0 ? std::optional(scale) : std::nullopt,
                        field<double>(first, "factor")};
  step.is_only_weights = first.attr("loss").is_none();
  for (const nb::handle side : sides) {
    step.ranks.push_back(rank_step_of(side));
  }
  for (const nb::handle call : first.attr("calls")) {
    step.calls.push_back(call_of(call));
    // Size 0 marks a call of all the model's ranks, so that an estimate scales it.
    int& size = step.calls.back().group_size;
    size = size == std::ssize(step.ranks) ? 0 : size;
  }
  for (const nb::handle bucket : first.attr("buckets")) {
    const auto index = static_cast<int>(step.layout.size());
    const Tensor& input = step.ranks.front().buckets[index].input;
    BucketLayout& layout = step.layout.emplace_back(index, false, input.dtype(), input.size());
    for (const nb::handle slot : bucket.attr("slots")) {
      const auto size = nb::cast<std::int64_t>(slot[3]);
      layout.slots.push_back({nb::cast<int>(slot[0]),
                              text_of(slot[1]),
                              {size},
                              nb::cast<std::int64_t>(slot[2]),
                              size});
    }
  }
  return step;
}

nb::list failures_of(const job::ModelWatch& model) {
  const nb::object make = nb::module_::import_("gradrig._job.messages").attr("Problem");
  nb::list all;
  const job::ModelResult result = model.conclude();
  for (const job::PropertyResult& property : result.properties) {
    for (job::Problem problem : property.problems) {
      problem.lines.insert(problem.lines.begin(), problem.place());
      all.append(make(problem.property, problem.code, problem.message, problem.lines, problem.ranks,
                      problem.excuse));
    }
  }
  return all;
}

}  // namespace

api::JobOutcome run_job(const nb::object& host, const api::JobRequest& request) {
  nb::list command;
  for (const std::string& word : request.options.command) {
    command.append(nb::bytes(word.c_str()));
  }
  const auto add = [&](int model, const nb::list& sides) {
    request.models[model].add(watched_step_of(sides));
  };
  const auto failures = [&](int model) { return failures_of(request.models.at(model)); };
  const nb::object judge = nb::module_::import_("types").attr("SimpleNamespace")(
      nb::arg("add") = nb::cpp_function(add), nb::arg("failures") = nb::cpp_function(failures));
  const nb::object ended = guarded([&] {
    return host.attr("job")(command, judge, nb::arg("gpus") = request.options.gpus.value_or(0),
                            nb::arg("nodes") = request.options.nodes,
                            nb::arg("seed") = request.seed, nb::arg("is_plain") = request.is_plain,
                            nb::arg("skip") = request.options.skip);
  });
  api::JobOutcome outcome{{},
                          field<std::optional<int>>(ended, "exit_status"),
                          field<int>(ended, "processes"),
                          field<std::int64_t>(ended, "collectives"),
                          field<int>(ended, "nodes"),
                          texts_of(ended.attr("unjudged")),
                          texts_of(ended.attr("extensions"))};
  for (const nb::handle each : ended.attr("problems")) {
    outcome.problems.push_back({text_of(each.attr("property")), text_of(each.attr("code")),
                                text_of(each.attr("message")), texts_of(each.attr("lines")),
                                field<std::vector<int>>(each, "ranks"),
                                text_of(each.attr("excuse"))});
  }
  return outcome;
}

}  // namespace gradrig::python
