#include "cli/embedding.hpp"

#include <algorithm>

#include "cli/setup.hpp"
#include "properties/search/generators.hpp"

namespace gradrig::cli {

Subject PythonHost::subject(const Arguments& arguments) {
  const auto foreign = std::make_shared<Foreign>();
  foreign->expected = Expectations::of(arguments.expect);
  foreign->start = load_(arguments, *foreign);
  backend_ = {.name = arguments.on_gloo ? "gloo" : std::string(kPythonBackend),
              .hooks = {},
              .cast = {},
              .connect = {},
              .foreign = foreign};

  const auto declare = [&](int warm_up, const std::string& refusal) {
    compressors_ = {{arguments.hook.value_or(""), "", {}, [=](const BucketInfo& info) {
                       return refusal.empty() ? foreign_guarantees(foreign->expected, info, warm_up)
                                              : throw UnsupportedError(refusal);
                     }}};
  };
  declare(0, "");
  try {
    declare(arguments.command == check_command ? warm_up(arguments) : 0, "");
  } catch (const UnsupportedError& refusal) {
    declare(0, refusal.what());
  }
  foreign->hangs = 0;
  foreign->work = 0;
  return {backend_, HookSpec(compressors_.front().name, compressors_)};
}

int PythonHost::warm_up(const Arguments& arguments) const {
  const ScenarioOverrides overrides = overrides_from(arguments);
  Scenario probe{
      .model = overrides.model.value_or(Model::sequential({{"weight", {48, 48}}, {"bias", {48}}})),
      .ranks = std::min(overrides.ranks.value_or(2), 16),
      .iterations = kLongestWarmUp + 1};
  for (Parameter& parameter : probe.model.parameters) {
    parameter.dtype = overrides.dtype.value_or(parameter.dtype);
  }
  Simulation simulation(probe, {backend_, HookSpec(compressors_.front().name, compressors_)},
                        Detail::everything);
  while (!simulation.done()) {
    const Step step = simulation.step();
    if (std::ranges::any_of(step.guarantees, [](const Guarantees& guarantees) {
          return guarantees.idle_reason.empty();
        })) {
      return step.iteration;
    }
  }
  return 0;
}

}  // namespace gradrig::cli
