#pragma once

#include <cuda_runtime.h>

#include <map>
#include <set>
#include <vector>

#include "emulator/detector/access.hpp"
#include "emulator/per_thread.hpp"

namespace gradrig::emulator {

/// The order between operations, and with the host. An operation's id is the tick at which it was
/// enqueued. One that precedes all future work is forgotten.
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
    std::vector<Tick> earlier;  ///< What it waits for itself.
    Tick start = 0;
    Tick end = 0;
    Tick synchronized = UINT64_MAX;  ///< When the host came to know that it is done.
    Tick precedes = 0;               ///< The latest operation that it was found to precede.
    // Of a kernel.
    dim3 grid{};
    dim3 block{};
    std::vector<Turn> turns{};

    [[nodiscard]] std::uint64_t block_at(Tick tick) const;
  };

  [[nodiscard]] Tick now() const { return now_; }
  Tick advance() { return ++now_; }

  Tick enqueue(const char* name, const void* call_site, int device, std::vector<Tick> earlier);
  void begin(Tick id);
  void end();
  void synchronize(Tick id);

  /// Null while only the host runs.
  [[nodiscard]] Record* running() const { return running_; }
  /// Null if it is forgotten.
  [[nodiscard]] const Record* record(Tick id) const;
  [[nodiscard]] const Record* record_running_at(Tick tick) const;
  [[nodiscard]] bool is_synchronized(Tick id) const;
  /// Whether the operation that ran at `tick` precedes the running one, or else the host.
  bool precedes_now(Tick tick);

 private:
  Tick now_ = 1;
  std::map<Tick, Record> by_id_;
  std::map<Tick, Record*, std::greater<>> by_start_;
  std::size_t unfinished_ = 0;
  std::size_t forget_at_ = 0;
  Record* running_ = nullptr;
  /// The running operation's ancestors that have not yet been visited, the latest first.
  std::set<Tick, std::greater<>> frontier_;
};

inline History& history() { return per_thread<History>(); }

}  // namespace gradrig::emulator
