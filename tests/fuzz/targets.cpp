#include "tests/fuzz/targets.hpp"

#include <map>
#include <stdexcept>

#include "datasets/formats/counterexample.hpp"
#include "datasets/formats/layout_csv.hpp"
#include "datasets/formats/samples_csv.hpp"
#include "datasets/formats/trace_csv.hpp"
#include "datasets/formats/trace_safetensors.hpp"
#include "reference/registry.hpp"
#include "sim/subject/hook_subject.hpp"
#include "sim/subject/simulation.hpp"

namespace gradrig::test {
namespace {

void use(const Scenario& scenario, std::string_view hook = "allreduce") {
  const HookSubject subject(reference::backend(), HookSpec(hook, reference::compressors()));
  require_supported(scenario, subject);
  if (static_cast<double>(scenario.model.size()) * scenario.ranks * (scenario.no_sync() + 1) <
          10'000 &&
      scenario.ranks < 64) {
    const Step step = Simulation(scenario, subject).step();
    if (step.fault) {
      throw std::logic_error(step.fault->message);
    }
  }
}

void safetensors(std::string_view bytes) {
  // A copy of exactly this length shows a read past the end.
  const auto copy = std::make_shared<std::vector<char>>(bytes.begin(), bytes.end());
  Scenario scenario =
      parse_trace_safetensors({{copy, reinterpret_cast<std::byte*>(copy->data())}, copy->size()})
          .scenario;
  scenario.ddp.find_unused_parameters = true;
  use(scenario);
}

void counterexample(std::string_view bytes) {
  const SavedFailure saved = parse_counterexample(bytes);
  const std::string text = counterexample_text(saved);
  if (counterexample_text(parse_counterexample(text)) != text) {
    throw std::logic_error("saving it again changes it");
  }
  use(saved.scenario);
}

}  // namespace

void feed(std::string_view target, std::string_view bytes) {
  static const std::map<std::string_view, void (*)(std::string_view)> parsers{
      {"layout", [](std::string_view text) { use({parse_layout_csv(text)}); }},
      {"trace-csv", [](std::string_view text) { use(parse_trace_csv(text).scenario); }},
      {"samples", [](std::string_view text) { parse_samples_csv(text, "label"); }},
      {"hook",
       [](std::string_view text) { use({Model::sequential({{"a", {6, 9}}, {"b", {5}}})}, text); }},
      {"safetensors", safetensors},
      {"counterexample", counterexample}};
  try {
    parsers.at(target)(bytes);
  } catch (const InputError&) {
    return;
  }
}

}  // namespace gradrig::test
