#pragma once

#include <cuda_runtime.h>

#include <map>
#include <set>
#include <vector>

#include "emulator/detector/access.hpp"
#include "emulator/state.hpp"

namespace gradrig::emulator {

/// The order between operations, and with the host. An operation's id is the tick at which it was
/// enqueued. An operation that precedes all future work is forgotten.
class History {
 public:
  /// A block runs from `start` until the next one's turn.
  struct Turn {
    Tick start;
    std::uint64_t block;
  };

  struct Record {
    Tick id;
    const char* name;
    const void* call_site;
    int device;
    std::vector<Tick> earlier;  ///< The operations that it directly waits for.
    Tick start = 0;
    Tick synchronized = UINT64_MAX;  ///< When the host learnt that it had finished.
    Tick precedes = 0;               ///< The latest operation that it was found to precede.
    Release acquired = 0;            ///< What it and its predecessors have acquired through flags.
    bool is_polled = false;
    // Set only for kernels.
    dim3 grid{};
    dim3 block{};
    std::vector<Turn> turns{};

    [[nodiscard]] std::uint64_t block_at(Tick tick) const;
  };

  [[nodiscard]] Tick now() const { return now_; }
  Tick advance() { return ++now_; }

  Record& enqueue(const char* name, const void* call_site, int device, std::vector<Tick> earlier);
  /// A kernel that waits for another begins and pauses many times.
  void begin(Tick id);
  void pause(bool is_finished);
  void synchronize(Tick id);
  /// Marks the work up to `id` as polled. Returns whether any of it had not been polled before.
  bool note_poll(Tick id);
  void forget_releases();
  [[nodiscard]] bool is_idle() const { return unfinished_ == 0; }

  /// Null while only the host runs.
  [[nodiscard]] Record* running() const { return running_; }
  /// Null if the operation has been forgotten.
  [[nodiscard]] const Record* record(Tick id) const;
  [[nodiscard]] const Record* record_running_at(Tick tick) const;
  [[nodiscard]] bool is_synchronized(Tick id) const;
  /// Whether the operation that ran at `tick` precedes the running one, or the host if none runs.
  bool precedes_now(Tick tick);
  /// Whether any of `others` waits for operation `id`.
  [[nodiscard]] bool precedes_any(Tick id, const std::set<Tick>& others) const;
  [[nodiscard]] bool is_of_running(Tick tick) const {
    return running_ != nullptr && tick >= running_->start &&
           (tick >= running_since_ || record_running_at(tick) == running_);
  }

 private:
  struct Interval {
    Tick end;
    Record* record;
  };

  Tick now_ = 1;
  std::map<Tick, Record> by_id_;
  std::map<Tick, Interval, std::greater<>> by_start_;
  std::size_t unfinished_ = 0;
  std::size_t forget_at_ = 0;
  Record* running_ = nullptr;
  Tick running_since_ = 0;
  /// The running operation's ancestors that have not yet been visited, the latest first.
  std::set<Tick, std::greater<>> frontier_;
};

inline History& history() { return per_machine<History>(); }

}  // namespace gradrig::emulator
