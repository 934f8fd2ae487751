#include "emulator/detector/modules.hpp"

#include GRADRIG_BACKTRACE_HEADER
#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>

#include "emulator/memory.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier, cppcoreguidelines-avoid-c-arrays,
// modernize-avoid-c-arrays): the linker's
extern "C" __attribute__((visibility("hidden"))) const std::byte __ehdr_start[];
extern "C" __attribute__((visibility("hidden"))) const std::byte __etext[];
// NOLINTEND(bugprone-reserved-identifier, cppcoreguidelines-avoid-c-arrays,
// modernize-avoid-c-arrays)

namespace gradrig::emulator {
namespace {

struct Frame {
  std::string file;
  int line;
};

const void* module_of(const void* address) {
  Dl_info info{};
  dladdr(address, &info);
  return info.dli_fbase;
}

/// The frames at `pc`, including inlined functions, innermost first.
std::vector<Frame> frames_at(const void* pc) {
  static std::mutex mutex;
  // A state knows only the modules that were loaded when it was first used.
  static auto& states = *new std::map<const void*, backtrace_state*>;
  const std::scoped_lock lock(mutex);
  const auto ignore = [](void*, const char*, int) {};
  backtrace_state*& state = states[module_of(pc)];
  state = state == nullptr ? backtrace_create_state(nullptr, 0, ignore, nullptr) : state;
  std::vector<Frame> frames;
  const auto add = [](void* all, std::uintptr_t, const char* file, int line, const char*) {
    if (file != nullptr) {
      static_cast<std::vector<Frame>*>(all)->push_back({file, line});
    }
    return 0;
  };
  backtrace_pcinfo(state, reinterpret_cast<std::uintptr_t>(pc) - 1, add, ignore, &frames);
  return frames;
}

bool is_library_frame(const Frame& frame) { return is_of_library(frame.file); }

std::string shortened(const std::filesystem::path& file) {
  const std::string relative = std::filesystem::proximate(file);
  return relative.starts_with("..") ? std::filesystem::weakly_canonical(file).string() : relative;
}

}  // namespace

bool is_of_library(std::string_view file) {
  return std::ranges::any_of(
      std::array{"/include/c++/", "/usr/include/", "emulator/include/", "include/gradrig/",
                 "/include/ATen/", "/include/c10/", "/include/torch/", "/include/pybind11/"},
      [&](const char* folder) { return file.find(folder) != std::string_view::npos; });
}

KernelFinding::Place place_of(std::string action, const void* pc) {
  std::vector<Frame> frames = frames_at(pc);
  if (!std::ranges::all_of(frames, is_library_frame)) {
    std::erase_if(frames, is_library_frame);
  }
  if (frames.empty()) {
    return {std::move(action)};
  }
  KernelFinding::Place place{std::move(action), shortened(frames.front().file),
                             frames.front().line};
  if (const Frame& outer = frames.back();
      outer.line != place.line || outer.file != frames.front().file) {
    place.caller = fmt::format("{}:{}", shortened(outer.file), outer.line);
  }
  return place;
}

bool is_in_emulator(const void* pc) { return contains({&__ehdr_start[0], &__etext[0]}, pc); }

bool is_in_same_module(const void* a, const void* b) { return module_of(a) == module_of(b); }

std::span<const std::byte> constants_around(const void* address) {
  struct Search {
    const void* address;
    std::span<const std::byte> found;
  } search{address, {}};
  const auto visit = [](dl_phdr_info* module, std::size_t, void* data) {
    Search& own = *static_cast<Search*>(data);
    for (const ElfW(Phdr) & header : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      const bool is_constant = header.p_type == PT_GNU_RELRO ||
                               (header.p_type == PT_LOAD && (header.p_flags & PF_W) == 0);
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives numbers
      void* loaded = reinterpret_cast<void*>(module->dlpi_addr + header.p_vaddr);
      const void* start = header.p_type == PT_TLS ? module->dlpi_tls_data : loaded;
      const std::span segment(static_cast<const std::byte*>(start), header.p_memsz);
      if ((is_constant || header.p_type == PT_TLS) && start != nullptr &&
          contains(segment, own.address)) {
        own.found = segment;
        return 1;
      }
    }
    return 0;
  };
  dl_iterate_phdr(visit, &search);
  return search.found;
}

}  // namespace gradrig::emulator
