// Finds accesses to GPU memory that nothing orders. Work runs at once, in the order of the calls,
// and vector clocks say which other orders a GPU could have taken. None of this knows PyTorch.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>

#include "span.hpp"

namespace gradrig::device {

/// For each stream of a process, how many of its operations are known to be done.
using Clock = std::vector<std::uint64_t>;

/// Stream ids come in ranges. 0 is the default stream, and the user's own follow it.
inline constexpr std::int64_t kFirstCallbackStream = 100;
inline constexpr std::int64_t kFirstNcclStream = 200;

/// One kernel, copy or collective. Its strings are never freed.
struct Operation {
  const char* name = "";
  const char* line = nullptr;  ///< Of the Python source, if any is the user's.
  std::size_t stream = 0;      ///< Its place in Process::streams.
  std::uint64_t tick = 0;
  bool ignores_current_stream = false;  ///< As an extension's launch on stream 0 may.
};

inline bool precedes(const Operation& operation, const Clock& clock) {
  return operation.stream < clock.size() && operation.tick <= clock[operation.stream];
}

enum class Use : std::uint8_t {
  copy,  ///< A read that may move unwritten bytes about, as padding is.
  read,
  write,
};

struct Access {
  Operation operation;
  Span span;
  bool writes = false;
  bool is_of_freed_tensor = false;
  const char* origin = nullptr;  ///< A freed tensor's Block::origin.
};

struct Stream {
  int device;
  std::int64_t id;
  Clock clock{};
  /// What may still be pending on the blocks that it got back. A span is its block's whole size.
  std::vector<Access> freed{};
};

struct Finding {
  std::string code;
  std::string message;
  std::vector<std::string> lines;
  std::string excuse{};  ///< Why it is only a warning, if it is.

  /// Its code and excuse on one line, its message, its lines, and then an empty line.
  [[nodiscard]] std::string text() const;
};

struct Process;

/// One allocation, on a GPU or in pinned memory.
struct Block {
  std::shared_ptr<Process> process;
  std::size_t size = 0;
  std::size_t stream = 0;  ///< It was allocated on this one, which may reuse it at once.
  std::vector<std::size_t> recorded_streams{};
  std::vector<Access> accesses{};
  std::vector<Span> unwritten{};
  const char* line = nullptr;    ///< Of the `torch.empty` that left it unwritten.
  const char* origin = nullptr;  ///< The line, or else the operator, that first wrote it.

  [[nodiscard]] bool is_unwritten(const Span& span) const;
};

/// One rank's streams, and what its host knows of them.
struct Process {
  std::size_t stream(int device, std::int64_t id);
  /// With all that the host has waited for.
  Clock& now(std::size_t stream);
  void wait(std::size_t stream, const Clock& event);
  void host_waits(const Clock& event);
  [[nodiscard]] bool is_done(const Operation& operation) const;

  Operation launch(std::size_t stream, const char* name, const char* line);
  void access(Block& block, const Operation& operation, Span span, Use use);
  /// The block may be in the place of any that its stream has freed.
  void allocate(Block& block);
  void free(const Block& block);
  /// The host touches this byte of pinned memory.
  void host_access(Block& block, std::size_t offset, bool writes, const char* line);

  void report(Finding finding);
  /// Each pair of lines is reported once.
  bool is_new(const char* first, const char* second);

  /// Between tests. A race is then reported again, and no work is left pending for the next.
  void forget_findings();

  std::deque<Stream> streams;
  std::vector<Finding> findings;
  /// If set, findings go to this file at once, since a job's process may be killed at any time.
  /// Each follows a line with the process's id. The first launch adds that line alone.
  std::string log;

 private:
  void check_written(Block& block, const Operation& operation, const Span& span);

  bool has_launched_ = false;
  Clock host_;
  std::map<std::pair<int, std::int64_t>, std::size_t> places_;
  std::set<std::pair<const char*, const char*>> reported_;
};

}  // namespace gradrig::device
