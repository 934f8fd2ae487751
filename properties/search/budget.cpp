#include "properties/search/budget.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "properties/cases/generators.hpp"

namespace gradrig {

std::int64_t usual_cases(const Subject& subject, const ScenarioOverrides& overrides) {
  constexpr int kTypicalRanks = 6;
  constexpr double kTypicalElements = 600;
  constexpr double kTypicalIterations = 8;
  double elements = overrides.model ? static_cast<double>(overrides.model->size()) : 0;
  if (overrides.takes_parts && !overrides.trace) {
    // The model's smallest matrix may be large, but the first cases are still worth running.
    const auto least = static_cast<double>(overrides.model_for({}).size());
    elements = std::max(4 * kTypicalElements, least / 48);
  }
  const int otherwise = overrides.steady.value_or(false) ? 200 : 0;
  const double iterations =
      overrides.iterations.value_or(overrides.trace ? passes_in(*overrides.trace) : otherwise);
  const auto passes = [&](int ranks) {
    return static_cast<double>(passes_per_element(subject, ranks));
  };
  const double weight = std::max(1.0, passes(overrides.ranks.value_or(1)) / passes(kTypicalRanks)) *
                        std::max(1.0, elements / kTypicalElements) *
                        std::max(1.0, iterations / kTypicalIterations);
  constexpr std::array kCasesBySpeed{3000.0, 150.0, 1000.0};
  const double cases = kCasesBySpeed[static_cast<std::size_t>(subject.capabilities().speed)];
  return std::llround(std::max(2.0, cases / weight));
}

}  // namespace gradrig
