// What the CUDA emulator needs of PyTorch's device to run an extension's code. It uses no types of
// either library, since they are built separately.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace gradrig {

class Framework {
 public:
  /// The library that implements this interface, and the function that returns the instance.
  static constexpr const char* kLibrary = "libgradrig_device.so";
  static constexpr const char* kEntry = "gradrig_framework";

  /// The ids of the streams that an extension creates. PyTorch's own pools leave them free.
  static constexpr std::int64_t kFirstOwnStream = 65;
  static constexpr std::int64_t kOwnStreams = 35;

  /// Marks all the work that a stream had been given at some time.
  using Event = std::shared_ptr<void>;
  /// A (begin, end) byte range within an allocation.
  using Run = std::pair<std::size_t, std::size_t>;

  struct Stream {
    int device;
    std::int64_t id;
  };

  struct Memory {
    std::span<std::byte> bytes;
    int device;
    bool is_pinned;
    std::vector<Run> unwritten;
  };

  /// What one operation has done to one allocation. The runs ascend.
  struct Footprint {
    const void* allocation;
    std::vector<Run> reads;
    std::vector<Run> writes;
  };

  Framework() = default;
  Framework(const Framework&) = delete;
  Framework& operator=(const Framework&) = delete;
  virtual ~Framework() = default;

  virtual int device_count() = 0;
  virtual int device() = 0;
  virtual void set_device(int device) = 0;

  virtual std::optional<Memory> memory_at(const void* address) = 0;
  virtual void* allocate(std::size_t bytes, bool is_pinned, const std::string& line) = 0;
  /// Returns false unless the address came from allocate().
  virtual bool free(const void* address) = 0;

  virtual Event record(Stream stream) = 0;
  virtual void wait(Stream stream, const Event& event) = 0;
  virtual void synchronize(const Event& event) = 0;
  virtual void synchronize_device(int device) = 0;

  /// An operation runs between these two.
  virtual void begin(Stream stream) = 0;
  virtual void end(Stream stream, const std::string& name, const std::string& line,
                   std::span<const Footprint> footprints) = 0;

  /// A finding with an excuse is only a warning.
  virtual void report(const std::string& code, const std::string& message,
                      const std::vector<std::string>& lines, const std::string& excuse) = 0;
  /// Throws an error that gradrig reports as an unsupported feature.
  virtual void refuse(const std::string& what) = 0;
};

}  // namespace gradrig
