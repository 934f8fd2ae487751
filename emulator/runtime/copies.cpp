// The CUDA runtime's fills and copies.
#include "emulator/detector/accesses.hpp"
#include "emulator/machine.hpp"
#include "emulator/memory.hpp"
#include "emulator/streams.hpp"
#include "emulator/variables.hpp"

namespace gradrig::emulator {
namespace {

void require_no_host_shadow(std::string_view what, const void* pointer) {
  if (const Region* region = region_near(pointer)) {
    require(!region->is_host_shadow(), "{} is the host's own copy of {}; {}", what, region->name,
            kHostShadowAdvice);
  }
}

void enqueue_fill(void* pointer, int value, std::size_t bytes, Stream& stream) {
  if (bytes > 0) {
    require_no_host_shadow("a memset's destination", pointer);
    require_on_device("a memset's destination", pointer, bytes, stream.device);
    ++machine().costs.launches;
    enqueue(stream, {"memset", [=] {
                       use_range(pointer, bytes, Kind::write);
                       std::memset(pointer, value, bytes);
                     }});
  }
}

enum class Side : std::uint8_t { pageable, pinned, device };

/// A copy reaches any device's memory, with or without peer access.
Side side_of(std::string_view what, const void* pointer, std::size_t bytes, cudaMemcpyKind kind,
             bool said_on_device) {
  const Region* region = region_near(pointer);
  if (region != nullptr || (said_on_device && kind != cudaMemcpyDefault)) {
    require(said_on_device || kind == cudaMemcpyDefault || host_can_use(pointer),
            "{} should be in host memory, but is not", what);
    require_on_device(what, pointer, bytes, region == nullptr ? 0 : region->device);
  }
  if (region == nullptr) {
    return Side::pageable;
  }
  return host_can_use(pointer) ? Side::pinned : Side::device;
}

/// On a default stream, a copy between two devices is ordered with all the work of both.
std::vector<std::shared_ptr<Stream>> streams_joined_by(const void* to, const void* from,
                                                       const Stream& stream) {
  const Region& target = *region_near(to);
  const Region& source = *region_near(from);
  std::vector<std::shared_ptr<Stream>> all;
  if (target.space == Space::global && source.space == Space::global &&
      target.device != source.device && &stream == &default_stream(stream.device)) {
    for (const int device : {target.device, source.device}) {
      default_stream(device);
      std::ranges::move(streams_of(device), std::back_inserter(all));
    }
  }
  return all;
}

/// With `waits`, this returns when CUDA's synchronous copy would.
void copy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind, Stream& stream,
          bool waits) {
  if (bytes == 0) {
    return;
  }
  const Side target = side_of("a copy's destination", to, bytes, kind,
                              kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice);
  const Side source = side_of("a copy's source", from, bytes, kind,
                              kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice);
  const auto* first = static_cast<const std::byte*>(from);
  const auto* first_written = static_cast<const std::byte*>(to);
  require(to == from || !(contains({first, bytes}, to) || contains({first_written, bytes}, from)),
          "a copy's source and destination overlap");
  const bool within_device = target == Side::device && source == Side::device;
  if (within_device) {
    ++machine().costs.launches;
  } else {
    count_wait();
  }

  // Pageable memory is staged before the call returns; only its arrival is late.
  const bool is_staged = source == Side::pageable;
  if (waits && is_staged) {
    synchronize(end_of(stream));
  }
  std::vector<std::byte> staged(first, is_staged ? first + bytes : first);
  Operation operation{"copy", [=, staged = std::move(staged)] {
                        use_for_copy(target == Side::pageable ? nullptr : to,
                                     is_staged ? nullptr : from, bytes);
                        std::memmove(to, is_staged ? staged.data() : from, bytes);
                        if (source == Side::device && target != Side::device) {
                          note_downloaded_addresses({first_written, bytes});
                        }
                      }};
  const auto joined =
      within_device ? streams_joined_by(to, from, stream) : std::vector<std::shared_ptr<Stream>>();
  std::ranges::transform(joined, std::back_inserter(operation.after), &Stream::end);
  enqueue(stream, std::move(operation));
  const Mark done = stream.end();
  for (const std::shared_ptr<Stream>& other : joined) {
    enqueue(*other, {.after = {done}});
  }
  if (waits && !within_device && (!is_staged || target != Side::device)) {
    require(synchronize(done), "the wait would never end: a collective has stalled");
  } else if (target == Side::pageable) {
    expect_download({first_written, bytes}, done.operation);
  }
}

void copy_by_address(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                     cudaStream_t stream, bool waits) {
  require_no_host_shadow("a copy's destination", to);
  require_no_host_shadow("a copy's source", from);
  copy(to, from, bytes, kind, stream_of(stream), waits);
}

Region& symbol_at(const void* symbol) {
  Region* region = region_near(symbol);
  require(region != nullptr && !region->name.empty() && region->data.data() == symbol,
          "the symbol is no __device__ or __constant__ variable; give it with no & or quotes");
  return *region;
}

}  // namespace

cudaError_t cudaMemsetAsync(void* pointer, int value, std::size_t bytes, cudaStream_t stream) {
  return api([&] { enqueue_fill(pointer, value, bytes, stream_of(stream)); });
}

cudaError_t cudaMemset(void* pointer, int value, std::size_t bytes) {
  return api([&] {
    enqueue_fill(pointer, value, bytes, stream_of(nullptr));
    if (bytes > 0 && host_can_use(pointer)) {
      synchronize(stream_of(nullptr).end());
    }
  });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return api([&] { copy_by_address(to, from, bytes, kind, stream, false); });
}

cudaError_t cudaMemcpy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  return api([&] { copy_by_address(to, from, bytes, kind, nullptr, true); });
}

cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol) {
  return api([&] {
    Region& variable = symbol_at(symbol);
    variable.is_address_known = true;
    *pointer = variable.data.data();
  });
}

cudaError_t cudaGetSymbolSize(std::size_t* bytes, const void* symbol) {
  return api([&] { *bytes = symbol_at(symbol).data.size(); });
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, std::size_t bytes,
                               std::size_t offset, cudaMemcpyKind kind) {
  return api([&] {
    copy(symbol_at(symbol).data.data() + offset, from, bytes, kind, stream_of(nullptr), true);
  });
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, std::size_t bytes,
                                 std::size_t offset, cudaMemcpyKind kind) {
  return api([&] {
    copy(to, symbol_at(symbol).data.data() + offset, bytes, kind, stream_of(nullptr), true);
  });
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, std::size_t bytes,
                                    std::size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
  return api([&] {
    copy(symbol_at(symbol).data.data() + offset, from, bytes, kind, stream_of(stream), false);
  });
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, std::size_t bytes,
                                      std::size_t offset, cudaMemcpyKind kind,
                                      cudaStream_t stream) {
  return api([&] {
    copy(to, symbol_at(symbol).data.data() + offset, bytes, kind, stream_of(stream), false);
  });
}

}  // namespace gradrig::emulator
