#include "emulator/detector/bounds.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <optional>

#include "emulator/detector/findings.hpp"
#include "emulator/detector/modules.hpp"
#include "emulator/execution/block.hpp"
#include "emulator/execution/launch.hpp"
#include "emulator/machine.hpp"

namespace gradrig::emulator {
namespace {

struct Attempt {
  const void* pc;
  const std::byte* address;
  std::size_t bytes;
  Kind kind;

  [[nodiscard]] KernelFinding finding(std::string name, std::string message,
                                      std::string cause = {}) const {
    return {std::move(name),
            std::move(message),
            {place_now(is_read(kind) ? "read" : "write", pc)},
            std::move(cause)};
  }

  [[nodiscard]] KernelFinding outside(std::span<const std::byte> range,
                                      const std::string& what) const {
    return finding("out-of-bounds", "a kernel went outside " + what,
                   fmt::format("it uses {} bytes from byte {}", bytes, address - range.data()));
  }
};

/// Builds the finding in a callback, so its strings are freed: aborting does not unwind the stack.
[[noreturn]] void end_kernel(const auto& make_finding) {
  report_fatal(make_finding());
  abort_kernel();
}

bool is_mapped(const std::byte* address) {
  const std::byte* page =
      address - (reinterpret_cast<std::uintptr_t>(address) % sysconf(_SC_PAGESIZE));
  unsigned char is_resident = 0;
  return mincore(const_cast<std::byte*>(page), 1, &is_resident) == 0;
}

std::ptrdiff_t distance(const Attempt& attempt, Slice slice) {
  return std::max(slice.data() - attempt.address,
                  attempt.address + attempt.bytes - std::to_address(slice.end()));
}

/// The launch's tensor in `memory` that is nearest to the access, or that contains it.
std::optional<Slice> slice_for(const Attempt& attempt, Slice memory) {
  std::optional<Slice> nearest;
  for (const Slice slice : running.launch->slices) {
    if (contains(memory, slice.data()) &&
        (!nearest || distance(attempt, slice) < distance(attempt, *nearest))) {
      nearest = slice;
    }
  }
  return nearest;
}

std::string description_of(Slice tensor) {
  return fmt::format("the tensor of {} bytes that it was given", tensor.size());
}

Bounds outside_regions(const Attempt& attempt) {
  const builtins::KernelCall& call = running.launch->call;
  const std::span arguments(static_cast<const std::byte*>(call.closure), call.closure_bytes);
  const std::span allowed =
      contains(arguments, attempt.address) ? arguments : constants_around(attempt.address);
  if (contains(allowed, attempt.address, attempt.bytes)) {
    return {allowed};
  }
  // PyTorch's tensors have no guard gaps, so an overrun lands in the host's memory.
  constexpr std::size_t kNear = 1U << 16U;
  const std::vector<Slice>& tensors = running.launch->slices;
  const auto nearest =
      std::ranges::min_element(tensors, {}, [&](Slice each) { return distance(attempt, each); });
  if (nearest != tensors.end() && std::cmp_less(distance(attempt, *nearest), kNear)) {
    end_kernel([&] { return attempt.outside(*nearest, description_of(*nearest)); });
  }
  end_kernel([&] {
    return is_mapped(attempt.address)
               ? attempt.finding(
                     "host-pointer", "a kernel used host memory",
                     "the pointer is not from cudaMalloc, or the index is far too large")
               : attempt.finding("out-of-bounds",
                                 "a kernel used an address that is in no allocation");
  });
}

}  // namespace

Bounds bounds_in_kernel(const void* pc, const void* address, std::size_t bytes, Kind kind) {
  const Attempt attempt{pc, static_cast<const std::byte*>(address), bytes, kind};
  Region* region = region_near(address);
  if (region == nullptr) {
    return outside_regions(attempt);
  }
  const int device = running.launch->device;
  if (region->is_freed) {
    end_kernel([&] {
      return attempt.finding("use-after-free", "a kernel used an address that is in no allocation",
                             "it was in " + region->description() + ", which has been freed");
    });
  }
  if (!device_can_use(*region, device)) {
    end_kernel([&] {
      return attempt.finding(
          "other-device",
          fmt::format("a kernel on device {} used the memory of device {}", device, region->device),
          "launch it on that device, or call cudaDeviceEnablePeerAccess");
    });
  }
  if (std::ranges::count(running.launch->host_shadows, region) > 0 && region->is_host_shadow() &&
      is_first("host-pointer", pc)) {
    KernelFinding finding =
        attempt.finding("host-pointer", "a kernel was given the host's own copy of " + region->name,
                        kHostShadowAdvice);
    finding.places.push_back(place_of("launch", history().running()->call_site));
    report(std::move(finding));
  }
  // Continue after a slight overrun, to show its effect too.
  constexpr std::size_t kWidestLoad = 16;
  const std::size_t reach = (region->data.size() + kWidestLoad - 1) / kWidestLoad * kWidestLoad;
  if (!contains(region->is_borrowed ? region->data
                                    : std::span(region->pages.data(), region->data.data() + reach),
                address, bytes)) {
    end_kernel([&] { return attempt.outside(region->data, region->description()); });
  }
  expose(*region);
  const std::optional<Slice> slice = slice_for(attempt, region->data);
  const Slice range = slice.value_or(region->data);
  if (contains(range, address, bytes)) {
    return {range, region};
  }
  if (running.is_trial) {
    abort_kernel();
  }
  if (is_first("out-of-bounds", pc)) {
    report(attempt.outside(range, slice ? description_of(range) : region->description()));
  }
  return {};
}

KernelFinding misaligned(const void* pc, const void* address, std::size_t alignment) {
  return {"misaligned",
          "misaligned access",
          {place_now("used", pc)},
          fmt::format("its type needs a multiple of {} bytes, and the address is {} past one",
                      alignment, reinterpret_cast<std::uintptr_t>(address) % alignment)};
}

}  // namespace gradrig::emulator
