#include "cli/backends.hpp"

#include <fmt/format.h>

#include "cli/plugins.hpp"
#include "properties/bugs/catalogue.hpp"
#include "sim/base/text.hpp"
#include "sim/subject/installation.hpp"
#include "sim/subject/simulation.hpp"

namespace gradrig::cli {
namespace {

const Backend& load_working(std::string_view name) {
  if (name == "reference") {
    return bugs::backend();
  }
  const Backend& backend = load_backend(name);
  // Only running a kernel shows that a GPU works.
  const Scenario probe{.model = Model::sequential({{"probe", {1}}}), .ranks = 1, .iterations = 1};
  const Subject subject{backend, HookSpec("allreduce", bugs::compressors()), "shared-device"};
  if (const auto fault = Simulation(probe, subject, Detail::first_rank_results).step().fault) {
    throw MachineError(fault->message);
  }
  return backend;
}

}  // namespace

std::string why_unavailable(std::string_view name) {
  try {
    load_working(name);
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return {};
}

const Backend& open_backend(std::string_view name) {
  find_named("back end", name, kBackends);
  const Backend* backend = nullptr;
  try {
    backend = &load_working(name);
  } catch (const std::runtime_error& error) {
    throw MachineError(fmt::format("{}; {}", error.what(),
                                   name == "cuda"
                                       ? "use --backend cuda-emulated, which needs no GPU"
                                       : "run scripts/build again"));
  }
  return with_plugins(*backend);
}

}  // namespace gradrig::cli
