#include "python/python_subject.hpp"

#include <pybind11/stl.h>

#include <algorithm>
#include <cstring>

#include "sim/base/dtypes.hpp"
#include "sim/collectives/scheduler.hpp"
#include "sim/scenario/bucketing.hpp"

namespace gradrig::python {
namespace {

py::object job_of(const Scenario& scenario) {
  py::list parameters;
  for (const auto& [name, shape, dtype] : scenario.model.parameters) {
    parameters.append(protocol("Parameter")(name, shape, name_of(dtype)));
  }
  return protocol("Job")(parameters, scenario.model.ready_order, scenario.ranks,
                         scenario.ddp.bucket_cap_mb, scenario.ddp.static_graph,
                         scenario.ddp.find_unused_parameters, scenario.no_sync(),
                         scenario.schedule == Schedule::overlapped,
                         scenario.bucket_order() == Schedule::ordered, scenario.seed);
}

/// What is not floating-point counts as bytes.
Call call_of(const py::handle& call) {
  return {
      .kind = call.attr("reduces").cast<bool>() ? Collective::all_reduce : Collective::all_gather,
      .dtype = parse_dtype(call.attr("dtype").cast<std::string>()).value_or(DType::uint8),
      .count = call.attr("elements").cast<std::int64_t>(),
      .bucket = call.attr("bucket").cast<int>(),
      .file = interned(call.attr("file").cast<std::string>()),
      .line = call.attr("line").cast<int>(),
      .description = interned(call.attr("description").cast<std::string>()),
      .control = !call.attr("in_hook").cast<bool>(),
      .group = interned(call.attr("group").cast<std::string>()),
      .group_size = call.attr("group_size").cast<int>(),
      .sent_by_others = call.attr("receives").cast<bool>()};
}

Tensor tensor_of(const py::handle& values) {
  const auto bytes = values.attr("data").cast<std::string_view>();
  const Tensor tensor = Tensor::uninitialized(DType::uint8, std::ssize(bytes));
  std::memcpy(tensor.data(), bytes.data(), bytes.size());
  return tensor.view_as(
      parse_dtype(values.attr("dtype").cast<std::string>()).value_or(DType::uint8));
}

class PythonRun final : public Run, Transport {
 public:
  PythonRun(const py::object& start, const Scenario& scenario)
      : scenario_(scenario), run_(guarded([&] { return start(job_of(scenario)); })) {}
  PythonRun(const PythonRun&) = delete;
  PythonRun& operator=(const PythonRun&) = delete;
  ~PythonRun() override {
    const py::error_scope kept;
    Py_XDECREF(PyObject_CallMethod(run_.ptr(), "close", nullptr));
    PyErr_Clear();
  }

  Step next(const StepInput& input) override {
    Step step;
    step.ranks.resize(scenario_.ranks);
    try {
      guarded([&] {
        return run_.attr("begin")(gradients_of(input.iteration, input.write_gradient),
                                  scenario_.resumes_at(input.iteration));
      });
      if (py::hasattr(run_, "job")) {
        schedule(step, schedule_seed(scenario_, input.iteration));
      }
      if (!step.fault) {
        observe(step, guarded([&] { return run_.attr("finish")(); }));
      }
    } catch (const FaultError& error) {
      step.fault = error.fault;
    }
    if (step.fault) {
      step.collectives.clear();  // The layout that they belong to is unknown.
    }
    return step;
  }

 private:
  [[nodiscard]] py::list gradients_of(int iteration, const GradientSource& gradients) const {
    py::list ranks;
    for (int rank = 0; rank < scenario_.ranks; ++rank) {
      py::dict used;
      for (int id = 0; const Parameter& parameter : scenario_.model.parameters) {
        if (const GradientKey key{iteration, rank, id++}; scenario_.uses(key)) {
          const Tensor values = Tensor::uninitialized(parameter.dtype, parameter.size());
          gradients(key, values);
          used[py::int_(key.parameter)] =
              py::bytearray(static_cast<const char*>(values.data()), values.bytes());
        }
      }
      ranks.append(used);
    }
    return ranks;
  }

  /// A bucket for each parameter at most, and one more job for the end of the backward pass.
  void schedule(Step& step, std::uint64_t seed) {
    ScheduleResult result =
        run_hooks({.ranks = scenario_.ranks,
                   .buckets = static_cast<int>(scenario_.model.parameters.size()) + 1,
                   .schedule = scenario_.bucket_order(),
                   .workers = scenario_.workers,
                   .seed = seed,
                   .hook = [this](int /*bucket*/, Group& group) { return job(group); }},
                  *this);
    if (!refusal_.empty()) {
      throw UnsupportedError(refusal_);
    }
    step.fault = std::move(result.fault);
    step.collectives = std::move(result.collectives);
    std::erase_if(step.collectives, [](const Call& call) { return call.control; });
  }

  Task job(Group& group) {
    std::vector<Work> issued;
    const py::object waits = run_.attr("job")(group.rank());
    while (const std::optional<Work> work = next_wait(waits, group, issued)) {
      Work awaited = *work;
      co_await awaited;
    }
  }

  std::optional<Work> next_wait(const py::object& waits, Group& group, std::vector<Work>& issued) {
    py::object wait;
    try {
      wait =
          guarded([&] { return py::module_::import("builtins").attr("next")(waits, py::none()); });
    } catch (const InputError& refusal) {
      refusal_ = refusal.what();  // The scheduler would take it for a fault.
      throw;
    }
    if (wait.is_none()) {
      return std::nullopt;
    }
    for (const py::handle call : wait.attr("calls")) {
      issued.push_back(issue_described(group, call_of(call)));
    }
    const py::object number = wait.attr("number");
    const Work work = number.is_none() ? group.turn() : issued.at(number.cast<std::size_t>());
    return wait.attr("blocking").cast<bool>() ? blocking(work) : work;
  }

  [[nodiscard]] std::string_view name() const override { return "host"; }
  void execute(const Call& call, std::span<const Operands> /*operands*/) override {
    guarded([&] { return run_.attr("communicate")(call.group); });
  }

  void observe(Step& step, const py::object& ranks) const {
    for (std::size_t rank = 0; rank < step.ranks.size(); ++rank) {
      for (const py::handle bucket : ranks[py::int_(rank)]) {
        step.ranks[rank].buckets.push_back(
            {tensor_of(bucket.attr("input")), tensor_of(bucket.attr("result")), {}, {}});
      }
    }
    Layout layout;
    for (const py::handle seen : ranks[py::int_(0)]) {
      layout.push_back(bucket_of(scenario_.model, seen.attr("parameters").cast<std::vector<int>>(),
                                 static_cast<int>(layout.size()), false));
    }
    layout.back().is_last = true;
    step.layout = std::make_shared<const Layout>(std::move(layout));
  }

  const Scenario& scenario_;
  py::object run_;
  std::string refusal_;
};

}  // namespace

py::object protocol(const char* name) {
  return py::module_::import("gradrig._protocol").attr(name);
}

void translate(py::error_already_set& error) {
  const py::object value = error.value();
  const auto message = py::str(value).cast<std::string>();
  if (error.matches(protocol("UnsupportedError"))) {
    throw UnsupportedError(message);
  }
  if (error.matches(protocol("InputError"))) {
    throw InputError(message);
  }
  if (!error.matches(protocol("HookError"))) {
    throw Escaped{error};
  }
  throw FaultError(
      {.kind = value.attr("deadlock").cast<bool>() ? Fault::Kind::deadlock : Fault::Kind::exception,
       .message = message,
       .rank = value.attr("rank").cast<std::optional<int>>(),
       .source_lines = value.attr("lines").cast<std::vector<std::string>>(),
       .explained = true,
       .hung = value.attr("hung").cast<bool>()});
}

Capabilities PythonSubject::capabilities() const {
  Capabilities all = BlackBoxSubject::capabilities();
  all.shows = {.buckets = true, .collectives = true};
  all.simulated = !on_gloo_;
  all.speed = Capabilities::Speed::interpreted;
  return all;
}

std::unique_ptr<Run> PythonSubject::start(const Scenario& scenario,
                                          const RunOptions& /*options*/) const {
  return std::make_unique<PythonRun>(start_, scenario);
}

}  // namespace gradrig::python
