// Where an emulated machine keeps its state. In gradrig itself each host thread has a machine of
// its own. In a user's program or PyTorch process, all threads share one.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <vector>

namespace gradrig::emulator {

/// Holds one object of each requested type, created on demand.
class Objects {
 public:
  Objects() = default;
  Objects(const Objects&) = delete;
  Objects& operator=(const Objects&) = delete;
  ~Objects();

  template <typename T>
  T& get() {
    static const std::size_t slot = new_slot();
    void*& object = slots_[slot];
    if (object == nullptr) {
      object = owners_.emplace_back(std::make_shared<T>()).get();
    }
    return *static_cast<T*>(object);
  }

 private:
  static constexpr std::size_t kSlots = 32;
  static std::size_t new_slot();

  std::array<void*, kSlots> slots_{};
  std::vector<std::shared_ptr<void>> owners_;
};

extern constinit std::atomic<Objects*> shared_objects;
extern thread_local constinit Objects* own_objects;

Objects& make_own_objects();

template <typename T>
T& per_machine() {
  Objects* all = shared_objects.load(std::memory_order_relaxed);
  all = all != nullptr ? all : own_objects;
  return (all != nullptr ? *all : make_own_objects()).get<T>();
}

/// Makes all threads share one machine. It is never destroyed, since static objects may free device
/// memory.
void share_machine();
inline bool is_machine_shared() {
  return shared_objects.load(std::memory_order_relaxed) != nullptr;
}

/// A recursive lock that lets one host thread at a time use a shared machine.
class MachineLock {
 public:
  MachineLock();
  MachineLock(const MachineLock&) = delete;
  MachineLock& operator=(const MachineLock&) = delete;
  ~MachineLock();

 private:
  bool is_held_ = is_machine_shared();
};

bool has_other_threads();

/// For a call that cannot return until another host thread has made one.
class ThreadWait {
 public:
  /// Briefly lets other threads use the machine. False if none is left, or all have long been idle.
  bool pause();

 private:
  std::uint64_t calls_ = 0;
  double idle_seconds_ = 0;
};

/// The value of GRADRIG_PATIENCE.
double patience_seconds();

}  // namespace gradrig::emulator
