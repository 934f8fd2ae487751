#include "emulator/execution/write_log.hpp"

#include <algorithm>
#include <cstring>

#include "emulator/detector/quick_path.hpp"
#include "emulator/detector/races.hpp"

namespace gradrig::emulator {

void WriteLog::add(const void* address, std::size_t bytes, unsigned site) {
  constexpr std::size_t kMostEntries = 1U << 16U;
  if (running.is_trial && entries_.size() == 2 * kMostEntries) {
    abort_kernel();
  }
  if (!running.is_trial && entries_.size() == kMostEntries) {
    running.logs_all_writes = false;
    note_changes();
    clear();
    is_whole_ = false;
  }
  auto* first = static_cast<std::byte*>(const_cast<void*>(address));
  entries_.push_back({first, bytes, old_.size(), site, running.thread->rank});
  old_.insert(old_.end(), first, first + bytes);
}

void WriteLog::clear() {
  entries_.clear();
  old_.clear();
  noted_ = 0;
  is_whole_ = true;
}

void WriteLog::note_changes() {
  const Tick kernel = running.history->running()->id;
  for (const Entry& entry : std::span(entries_).subspan(noted_)) {
    Site& own = site(entry.site);
    if (own.changed_in != kernel &&
        std::memcmp(entry.address, &old_[entry.offset], entry.bytes) != 0) {
      own.changed_in = kernel;
    }
    Window& window = running.windows[Window::index_of(own.pc)];
    if (own.changed_in == kernel && !running.logs_all_writes && window.pc == own.pc) {
      window.is_logged = false;
    }
  }
  noted_ = std::max<std::size_t>(entries_.size(), 1) - 1;  // The last write may be pending.
}

void WriteLog::swap_value(const Entry& entry) {
  std::swap_ranges(entry.address, entry.address + entry.bytes, &old_[entry.offset]);
}

void WriteLog::undo() {
  std::ranges::for_each(entries_.rbegin(), entries_.rend(),
                        [&](const Entry& entry) { swap_value(entry); });
}

void WriteLog::redo() {
  std::ranges::for_each(entries_, [&](const Entry& entry) { swap_value(entry); });
}

std::vector<std::byte> WriteLog::values() const {
  std::vector<std::byte> all(old_.size());
  for (const Entry& entry : entries_) {
    std::memcpy(&all[entry.offset], entry.address, entry.bytes);
  }
  return all;
}

const WriteLog::Entry* WriteLog::first_unlike(const std::vector<std::byte>& values) const {
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return std::memcmp(&values[entry.offset], entry.address, entry.bytes) != 0;
  });
  return found == entries_.end() ? nullptr : &*found;
}

}  // namespace gradrig::emulator
