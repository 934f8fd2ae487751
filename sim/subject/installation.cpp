#include "sim/subject/installation.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <gradrig/error.hpp>

namespace gradrig {

std::filesystem::path& installation_root() {
  static std::filesystem::path root =
      std::filesystem::canonical("/proc/self/exe").parent_path().parent_path();
  return root;
}

namespace {

/// Calls the one function that a module exports. The module is built only if CMake found `needs`.
template <typename Result>
Result& enter_module(std::string_view name, std::string_view kind, std::string_view needs,
                     const char* symbol, int scope) {
  const auto path = installation_root() / "lib/gradrig" / fmt::format("{}.so", name);
  if (!std::filesystem::exists(path)) {
    throw MachineError(
        fmt::format("this installation has no {} {} (it comes with a build from source, by pip or "
                    "scripts/build, where there is {})",
                    name, kind, needs));
  }
  void* module = dlopen(path.c_str(), RTLD_NOW | scope);
  void* entry = module == nullptr ? nullptr : dlsym(module, symbol);
  if (entry == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps this message per thread
    throw MachineError(fmt::format("the {} {} cannot be loaded ({})", name, kind, dlerror()));
  }
  return *reinterpret_cast<Result* (*)()>(entry)();
}

}  // namespace

const Backend& load_backend(std::string_view name) {
  return enter_module<const Backend>(name, "back end",
                                     name == "cuda" ? "nvcc 12, cuBLAS and NCCL" : "g++",
                                     "gradrig_backend", RTLD_LOCAL);
}

// MPI loads components of its own, which look for its symbols.
Communicator& join_peers() {
  return enter_module<Communicator>("mpi", "transport", "MPI", "gradrig_communicator", RTLD_GLOBAL);
}

}  // namespace gradrig
