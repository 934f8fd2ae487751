#include "api/backends.hpp"

#include <fmt/format.h>

#include "properties/bugs/catalogue.hpp"
#include "reference/registry.hpp"
#include "sim/base/text.hpp"
#include "sim/subject/hook_subject.hpp"
#include "sim/subject/simulation.hpp"

namespace gradrig::api {
namespace {

const Backend& load_working(std::string_view name) {
  if (name == "reference") {
    return bugs::backend();
  }
  const Backend& backend = reference::gpu_backend(std::string(name));
  // Only running a kernel shows that a GPU works.
  const Scenario probe{.model = Model::sequential({{"probe", {1}}}), .ranks = 1, .iterations = 1};
  const HookSubject subject(backend, HookSpec("allreduce", bugs::compressors()), {"shared-device"});
  if (const auto fault = Simulation(probe, subject, {Detail::first_rank_results}).step().fault) {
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
  try {
    return load_working(name);
  } catch (const std::logic_error& error) {  // The emulator is serving a PyTorch extension.
    throw InputError(fmt::format("{}; run the built-in with --backend reference", error.what()));
  } catch (const std::runtime_error& error) {
    throw MachineError(fmt::format("{}; {}", error.what(),
                                   name == "cuda"
                                       ? "use --backend cuda-emulated, which needs no GPU"
                                       : "install or build gradrig again"));
  }
}

}  // namespace gradrig::api
