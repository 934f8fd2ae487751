#include "python/python_subject.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "python/records.hpp"
#include "sim/collectives/scheduler.hpp"
#include "sim/scenario/bucketing.hpp"

namespace gradrig::python {
namespace {

class PythonRun final : public Run, Transport {
 public:
  PythonRun(const nb::object& start, const Scenario& scenario, const RunOptions& options,
            bool has_buckets)
      : scenario_(scenario),
        has_buckets_(has_buckets),
        stand_in_(options.stand_in && has_buckets),
        run_(guarded([&] { return start(job_of(scenario, options)); })) {}
  PythonRun(const PythonRun&) = delete;
  PythonRun& operator=(const PythonRun&) = delete;
  ~PythonRun() override {
    const nb::error_scope kept;
    Py_XDECREF(PyObject_CallMethod(run_.ptr(), "close", nullptr));
    PyErr_Clear();
  }

  Step next(const StepInput& input) override {
    Step step;
    step.ranks.resize(scenario_.ranks);
    if (stand_in_) {
      layout_ = new_layout_at(scenario_, input.iteration).value_or(layout_);
    }
    try {
      guarded([&] { return run_.attr("begin")(feeds_of(input, stand_in_ ? &layout_ : nullptr)); });
      if (nb::hasattr(run_, "job")) {
        schedule(step, schedule_seed(scenario_, input.iteration));
      }
      if (!step.fault) {
        observe(step, scenario_.model, guarded([&] { return run_.attr("finish")(); }));
      }
    } catch (const FaultError& error) {
      step.fault = error.fault;
    }
    if (step.fault) {
      step.collectives.clear();  // Their bucket layout is unknown.
    }
    return step;
  }

 private:
  /// One job per bucket, and one for the end of the backward pass. Real DDP may have as many
  /// buckets as parameters.
  [[nodiscard]] int jobs() const {
    const std::size_t buckets = stand_in_ ? layout_.size() : scenario_.model.parameters.size();
    return has_buckets_ ? static_cast<int>(buckets) + 1 : 1;
  }

  void schedule(Step& step, std::uint64_t seed) {
    ScheduleResult result =
        run_hooks({.ranks = scenario_.ranks,
                   .buckets = jobs(),
                   .schedule = scenario_.bucket_order(),
                   .workers = scenario_.workers,
                   .seed = seed,
                   .hook = [this](int /*bucket*/, Group& group) { return job(group); }},
                  *this);
    if (input_error_) {
      std::rethrow_exception(input_error_);
    }
    step.fault = std::move(result.fault);
    // Like DDP, code that communicates from autograd's hooks needs every gradient, and never
    // learns that one is missing.
    if (step.fault && step.fault->kind != Fault::Kind::exception && scenario_.has("unused") &&
        nb::cast<bool>(guarded(run_.attr("is_in_backward")))) {
      step.fault->cause = Fault::Cause::refused;
    }
    step.collectives = std::move(result.collectives);
    std::erase_if(step.collectives, [](const Call& call) { return call.control; });
  }

  Task job(Group& group) {
    std::vector<Work> issued;
    const nb::object waits = run_.attr("job")(group.rank());
    while (const std::optional<Work> work = next_wait(waits, group, issued)) {
      Work awaited = *work;
      co_await awaited;
    }
  }

  std::optional<Work> next_wait(const nb::object& waits, Group& group, std::vector<Work>& issued) {
    nb::object wait;
    try {
      wait = guarded([&] { return next_(waits, nb::none()); });
    } catch (const InputError&) {
      input_error_ = std::current_exception();  // The scheduler would report a fault.
      throw;
    }
    if (wait.is_none()) {
      return std::nullopt;
    }
    for (const nb::handle call : wait.attr("calls")) {
      issued.push_back(issue_described(group, call_of(call)));
    }
    const nb::object number = wait.attr("number");
    const Work work = number.is_none() ? group.turn() : issued.at(nb::cast<std::size_t>(number));
    return nb::cast<bool>(wait.attr("blocking")) ? blocking(work) : work;
  }

  [[nodiscard]] std::string_view name() const override { return "host"; }
  void execute(const Call& call, std::span<const Operands> /*operands*/) override {
    guarded([&] { return run_.attr("communicate")(call.group); });
  }

  const Scenario& scenario_;
  bool has_buckets_;
  bool stand_in_;
  nb::object run_;
  nb::object next_ = nb::builtins()["next"];
  Layout layout_ = initial_layout(scenario_);
  std::exception_ptr input_error_;
};

std::string bytes_of(const nb::handle& value) {
  const auto text = nb::cast<nb::bytes>(nb::str(value).attr("encode")("utf-8", "replace"));
  return {text.c_str(), text.size()};
}

}  // namespace

nb::object protocol(const char* name) {
  return nb::module_::import_("gradrig._protocol").attr(name);
}

void translate(nb::python_error& error) {
  const nb::handle value = error.value();
  const std::string message = bytes_of(value);
  if (error.matches(protocol("UnsupportedError"))) {
    throw UnsupportedError(message);
  }
  if (error.matches(protocol("InputError"))) {
    throw InputError(message);
  }
  if (error.matches(protocol("MachineError"))) {
    throw MachineError(message);
  }
  if (!error.matches(PyExc_Exception)) {
    throw Escaped{error};
  }
  if (!error.matches(protocol("HookError"))) {
    const nb::object explain = nb::module_::import_("gradrig._blame").attr("outside_the_hook");
    throw MachineError(bytes_of(explain(value)));
  }
  throw FaultError(
      {.kind =
           nb::cast<bool>(value.attr("deadlock")) ? Fault::Kind::deadlock : Fault::Kind::exception,
       .message = message,
       .rank = nb::cast<std::optional<int>>(value.attr("rank")),
       .source_lines = nb::cast<std::vector<std::string>>(value.attr("lines")),
       .explained = true,
       .hung = nb::cast<bool>(value.attr("hung")),
       .cause = static_cast<Fault::Cause>(nb::cast<int>(nb::int_(value.attr("cause"))))});
}

PythonSubject::PythonSubject(const SubjectRequest& request, const Expectations& expected,
                             const nb::object& loaded)
    : BlackBoxSubject(request.name, expected),
      start_(loaded.attr("start")),
      unreached_(loaded.attr("unreached")),
      constants_(nb::cast<std::set<std::int64_t>>(loaded.attr("constants"))),
      capabilities_{
          .shows = {.collectives = true, .kernels = request.on_gpu, .streams = request.on_gpu},
          .expected = expected,
          .skipped_events = nb::cast<std::set<std::string>>(loaded.attr("skipped_events")),
          .thread_safe = nb::cast<bool>(loaded.attr("forks")) && !request.beside_properties,
          .simulated = !request.on_gloo,
          .speed = Capabilities::Speed::interpreted,
          .device = request.on_gpu ? "cuda" : "cpu"},
      on_gloo_(request.on_gloo) {
  const auto kind = nb::cast<std::string>(loaded.attr("kind"));
  capabilities_.shows.buckets = kind == "hook";
  capabilities_.kind = kind == "hook" ? "" : kind;
}

std::unique_ptr<Run> PythonSubject::start(const Scenario& scenario,
                                          const RunOptions& options) const {
  return std::make_unique<PythonRun>(start_, scenario, options, capabilities_.shows.buckets);
}

UnreachedCode PythonSubject::unreached() const {
  const nb::object found = guarded(unreached_);
  UnreachedCode all;
  for (const nb::handle line : found.attr("lines")) {
    all.lines.push_back(bytes_of(line));
  }
  for (const nb::handle each : found.attr("thresholds")) {
    all.thresholds.push_back(
        {static_cast<Threshold::Quantity>(nb::cast<int>(nb::int_(each.attr("quantity")))),
         nb::cast<std::int64_t>(each.attr("value")), bytes_of(each.attr("place")),
         nb::cast<bool>(each.attr("guards_results"))});
  }
  return all;
}

}  // namespace gradrig::python
