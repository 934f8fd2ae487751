#pragma once

#include "reference/registry.hpp"
#include "tests/support/subjects.hpp"

namespace gradrig::test {

inline std::vector<Step> run(const std::string& hook, const Scenario& scenario) {
  return steps_of(scenario,
                  HookSubject(reference::backend(), HookSpec(hook, reference::compressors())));
}

}  // namespace gradrig::test
