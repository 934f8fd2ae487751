#pragma once

#include <cstddef>
#include <vector>

namespace gradrig::emulator {

/// What the running block has overwritten in global memory. It tells whether an instruction has
/// changed any value, and lets the block be undone.
class WriteLog {
 public:
  struct Entry {
    std::byte* address;
    std::size_t bytes;
    std::size_t offset;  ///< Where its old value is stored.
    unsigned site;
    unsigned thread;
  };

  /// Call this just before the write.
  void add(const void* address, std::size_t bytes, unsigned site);
  void clear();
  /// False if the log has grown too long and dropped entries.
  [[nodiscard]] bool is_whole() const { return is_whole_; }
  /// Sets Site::changed_in, and stops logging those sites unless all writes are being logged.
  void note_changes();

  void undo();
  void redo();
  /// What each entry's memory holds now.
  [[nodiscard]] std::vector<std::byte> values() const;
  /// The first entry whose memory differs from `values`, or null.
  [[nodiscard]] const Entry* first_unlike(const std::vector<std::byte>& values) const;

 private:
  void swap_value(const Entry& entry);

  std::vector<Entry> entries_;
  std::vector<std::byte> old_;
  std::size_t noted_ = 0;
  bool is_whole_ = true;
};

}  // namespace gradrig::emulator
