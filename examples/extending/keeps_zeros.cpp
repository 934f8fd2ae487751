// A property: a parameter that no rank has a gradient for gets no update.
#include <algorithm>
#include <gradrig/plugin.hpp>

namespace {

void keeps_zeros(const gradrig::Step& step) {
  for (const gradrig::ParameterStep& parameter : step.parameters) {
    const auto is_zero = [](const gradrig::Tensor& values) { return values.peak() == 0; };
    if (std::ranges::all_of(parameter.gradients, is_zero) && !is_zero(parameter.results[0])) {
      throw gradrig::Violation("a zero gradient gave an update", {.parameter = parameter.name});
    }
  }
}

}  // namespace

GRADRIG_PLUGIN(plugin) {
  plugin.properties.push_back({.name = "keeps-zeros",
                               .check = keeps_zeros,
                               .summary = "A parameter with no gradient gets no update"});
}
