#include "datasets/formats/counterexample.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "datasets/files.hpp"
#include "datasets/formats/cells.hpp"
#include "sim/scenario/event_type.hpp"

namespace gradrig {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kFormat = "gradrig-counterexample";

Json key_json(const GradientKey& key) {
  const auto place = [](int value) { return value == kEvery ? Json("every") : Json(value); };
  return {{"iteration", place(key.iteration)},
          {"rank", place(key.rank)},
          {"parameter", place(key.parameter)}};
}

Json trace_json(const Trace& trace) {
  Json list = Json::array();
  for (const auto& [key, gradient] : trace) {
    const std::span bytes(static_cast<const unsigned char*>(gradient.data()), gradient.bytes());
    list.push_back(key_json(key));
    list.back()["dtype"] = name_of(gradient.dtype());
    list.back()["bytes"] = fmt::format("{:02x}", fmt::join(bytes, ""));
  }
  return list;
}

Json scenario_json(const Scenario& scenario) {
  const auto megabytes = [](std::optional<double> value) { return value ? Json(*value) : Json(); };
  Json object{{"parameters", Json::array()},
              {"ready_order", scenario.model.ready_order},
              {"ranks", scenario.ranks},
              {"iterations", scenario.iterations},
              {"ddp", name_of(scenario.ddp.version)},
              {"bucket_cap_mb", megabytes(scenario.ddp.bucket_cap_mb)},
              {"first_bucket_mb", megabytes(scenario.ddp.first_bucket_mb)},
              {"static_graph", scenario.ddp.static_graph},
              {"find_unused_parameters", scenario.ddp.find_unused_parameters},
              {"pattern", name_of(scenario.pattern)},
              {"steady", scenario.steady},
              {"events", Json::array()},
              {"schedule", name_of(scenario.schedule)},
              {"workers", scenario.workers},
              {"seed", scenario.seed},
              {"trace", scenario.trace ? trace_json(*scenario.trace) : Json()}};
  for (const auto& [name, shape, dtype] : scenario.model.parameters) {
    object["parameters"].push_back({{"name", name}, {"shape", shape}, {"dtype", name_of(dtype)}});
  }
  for (const Event& event : scenario.events) {
    Json& entry = object["events"].emplace_back(Json{{"kind", event.kind}});
    entry.update(key_json(event.where));
    if (event.value != 0) {
      entry["value"] = event.value;
    }
  }
  return object;
}

/// A value in the file, and the path to it for messages.
class Field {
 public:
  Field(const nlohmann::json& value, std::string path) : value_(value), path_(std::move(path)) {}

  Field operator[](const std::string& key) const {
    const std::string path = path_.empty() ? key : path_ + "." + key;
    if (!value_.contains(key)) {
      throw InputError(path + " is missing");
    }
    return {value_.at(key), path};
  }

  [[nodiscard]] std::vector<Field> items() const {
    require(value_.is_array(), "a list");
    std::vector<Field> all;
    for (const nlohmann::json& item : value_) {
      all.emplace_back(item, fmt::format("{}[{}]", path_, all.size()));
    }
    return all;
  }

  template <typename T = int>
  [[nodiscard]] T count() const {
    require(value_.is_number_unsigned() && std::in_range<T>(value_.get<std::uint64_t>()),
            fmt::format("a whole number from 0 to {}", std::numeric_limits<T>::max()));
    return value_.get<T>();
  }

  [[nodiscard]] int place() const { return value_ == "every" ? kEvery : count(); }
  [[nodiscard]] bool has(const std::string& key) const { return value_.contains(key); }
  [[nodiscard]] bool is_null() const { return value_.is_null(); }

  [[nodiscard]] bool flag() const {
    require(value_.is_boolean(), "true or false");
    return value_.get<bool>();
  }

  [[nodiscard]] const std::string& text() const {
    require(value_.is_string(), "a string");
    return value_.get_ref<const std::string&>();
  }

  [[nodiscard]] std::optional<double> number_or_null() const {
    require(value_.is_number() || is_null(), "a number or null");
    return is_null() ? std::nullopt : std::optional(value_.get<double>());
  }

  void require(bool holds, std::string_view wanted) const {
    if (!holds) {
      throw InputError(fmt::format("{} must be {}", path_, wanted));
    }
  }

 private:
  const nlohmann::json& value_;
  std::string path_;
};

Model read_model(const Field& scenario) {
  Model model;
  for (const Field& entry : scenario["parameters"].items()) {
    Parameter& parameter = model.parameters.emplace_back();
    parameter.name = entry["name"].text();
    parameter.dtype = require_dtype(entry["dtype"].text());
    for (const Field& length : entry["shape"].items()) {
      parameter.shape.push_back(length.count<std::int64_t>());
    }
  }
  for (const Field& id : scenario["ready_order"].items()) {
    model.ready_order.push_back(id.count());
  }
  validate(model);
  return model;
}

Tensor read_gradient(const Field& entry, const Parameter& parameter) {
  const DType dtype = require_dtype(entry["dtype"].text());
  const Field bytes = entry["bytes"];
  const std::string& digits = bytes.text();
  const std::int64_t wanted = 2 * parameter.size() * traits(dtype).bytes;
  bytes.require(std::ssize(digits) == wanted &&
                    digits.find_first_not_of("0123456789abcdef") == std::string::npos,
                fmt::format("{} hexadecimal digits", wanted));
  Tensor gradient = Tensor::uninitialized(dtype, parameter.size());
  for (std::size_t i = 0; i < gradient.bytes(); ++i) {
    const char* pair = digits.data() + (2 * i);
    std::from_chars(pair, pair + 2, static_cast<unsigned char*>(gradient.data())[i], 16);
  }
  return gradient;
}

std::shared_ptr<const Trace> read_trace(const Field& list, const Model& model) {
  Trace trace;
  const std::vector<Field> entries = list.items();
  for (const Field& entry : entries) {
    const GradientKey key{entry["iteration"].count(), entry["rank"].count(),
                          entry["parameter"].count()};
    entry["iteration"].require(key.iteration < std::ssize(entries),
                               "below the number of gradients");
    entry["parameter"].require(key.parameter < std::ssize(model.parameters),
                               "a parameter's number");
    trace[key] = read_gradient(entry, model.parameters[key.parameter]);
  }
  return std::make_shared<const Trace>(std::move(trace));
}

Event read_event(const Field& field) {
  Event event{field["kind"].text(),
              {field["iteration"].place(), field["rank"].place(), field["parameter"].place()}};
  if (field.has("value")) {
    event.value = field["value"].number_or_null().value_or(0);
    field["value"].require(std::abs(event.value) <= kMaxIterations, "a smaller number");
  }
  return event;
}

/// Version 1 stores resume and no-sync events under their own keys.
void read_events_of_version_1(const Field& field, Scenario& scenario) {
  for (const Field& iteration : field["resumes"].items()) {
    add_event(scenario, resume_event(iteration.count()));
  }
  add_event(scenario, no_sync_event(field["no_sync"].count()));
}

Scenario read_scenario(const Field& field, int version) {
  Scenario scenario{
      .model = read_model(field),
      .ranks = field["ranks"].count(),
      .iterations = field["iterations"].count(),
      .ddp = {parse_word<DdpVersion>("DDP version", field["ddp"].text()),
              field["bucket_cap_mb"].number_or_null(), field["first_bucket_mb"].number_or_null(),
              field["static_graph"].flag(), field["find_unused_parameters"].flag()},
      .pattern = parse_word<Pattern>("pattern", field["pattern"].text()),
      .steady = field["steady"].flag(),
      .schedule = parse_word<Schedule>("schedule", field["schedule"].text()),
      .workers = field["workers"].count(),
      .seed = field["seed"].count<std::uint64_t>()};
  for (const Field& event : field["events"].items()) {
    add_event(scenario, read_event(event));
  }
  if (version == 1) {
    read_events_of_version_1(field, scenario);
  }
  if (!field["trace"].is_null()) {
    scenario.trace = read_trace(field["trace"], scenario.model);
  }
  validate(scenario);
  return scenario;
}

}  // namespace

std::string counterexample_text(const SavedFailure& failure) {
  Json object{{"format", kFormat},
              {"version", kCounterexampleVersion},
              {"hook", failure.hook},
              {"backend", failure.backend},
              {"transport", failure.transport},
              {"property", failure.property},
              {"message", failure.message},
              {"iteration", failure.iteration},
              {"scenario", scenario_json(failure.scenario)}};
  if (!failure.code.empty()) {
    object["code"] = failure.code;
  }
  if (!failure.kind.empty()) {
    object["kind"] = failure.kind;
  }
  if (!failure.device.empty()) {
    object["device"] = failure.device;
  }
  if (!failure.expect.empty()) {
    object["expect"] = failure.expect;
  }
  if (failure.skipped_steps > 0) {
    object["skipped_steps"] = failure.skipped_steps;
  }
  return object.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

SavedFailure parse_counterexample(std::string_view text) {
  const auto object = nlohmann::json::parse(text, nullptr, false);
  if (!object.contains("format") || object["format"] != kFormat) {
    throw InputError("this is not a whole counterexample; give a file that `gradrig check` saved");
  }
  const Field file(object, "");
  const int version = file["version"].count();
  if (version < 1 || version > kCounterexampleVersion) {
    throw InputError(fmt::format("its format is version {}, and this program reads 1 to {}; {}",
                                 version, kCounterexampleVersion,
                                 version < 1 ? "the file is damaged" : "use a later gradrig"));
  }
  std::vector<std::string> expect;
  for (const Field& word :
       object.contains("expect") ? file["expect"].items() : std::vector<Field>()) {
    expect.push_back(word.text());
  }
  return {file["hook"].text(),
          file["backend"].text(),
          file["transport"].text(),
          file["property"].text(),
          file["message"].text(),
          file["iteration"].count(),
          read_scenario(file["scenario"], version),
          expect,
          file.has("code") ? file["code"].text() : "",
          file.has("kind") ? file["kind"].text() : "",
          file.has("skipped_steps") ? file["skipped_steps"].count() : 0,
          file.has("device") ? file["device"].text() : "",
          version};
}

SavedFailure load_counterexample(const std::filesystem::path& path) {
  return at_place(path.string(), [&] { return parse_counterexample(read_file(path).text()); });
}

}  // namespace gradrig
