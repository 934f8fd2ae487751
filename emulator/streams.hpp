#pragma once

#include <cuda_runtime.h>

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "emulator/controls.hpp"
#include "emulator/detector/access.hpp"

// Streams are lazy: an operation runs only when something that depends on it is waited for. So a
// missing dependency gives a wrong answer every time, where hardware gives one now and then.

namespace gradrig::emulator {

class Grid;
struct Launch;
struct Stream;

/// A point in a stream: it is reached once that many operations have run.
struct Mark {
  std::shared_ptr<Stream> stream{};
  std::uint64_t position = 0;
  Tick operation = 0;             ///< History's id of the last of those operations.
  std::shared_ptr<void> event{};  ///< The same point, as PyTorch's device knows it.
};

struct Operation {
  /// For reports: a kernel's name, or "copy" and the like. Empty for a wait.
  const char* name = "";
  std::function<void()> run{};
  std::vector<Mark> after{};
  /// While this holds true the operation cannot finish.
  std::shared_ptr<const bool> stalled{};
  std::shared_ptr<const Launch> launch{};  ///< Kernels have this instead of `run`.
  std::shared_ptr<Grid> grid{};            ///< Set once the kernel has started.
  std::uint64_t round = 0;                 ///< The latest round in which it had a turn.
  Tick id = 0;
};

struct Stream : std::enable_shared_from_this<Stream> {
  int device = 0;
  /// Whether this stream and the default stream wait for each other.
  bool is_blocking = false;
  /// Exempts the default stream's kernels from that blocking. See builtins::pool_stream().
  bool is_of_pool = false;
  std::int64_t framework_id = 0;
  std::deque<Operation> queue;
  std::uint64_t finished = 0;
  Tick latest = 0;

  Mark end();
};

cudaStream_t create_stream(bool is_blocking);
/// Runs the stream's queued work first.
void destroy_stream(cudaStream_t handle);
Stream& default_stream(int device);
/// Null is the default stream of `device`. Throws Misuse for a destroyed stream.
Stream& stream_of(cudaStream_t handle, int device);
Stream& stream_of(cudaStream_t handle);
/// Like stream_of(), but the stream must be on the current device.
Stream& local_stream_of(cudaStream_t handle);
/// In order of creation, so that no result depends on addresses.
std::vector<std::shared_ptr<Stream>> streams_of(int device);
std::vector<std::shared_ptr<Stream>> all_streams();

void enqueue(Stream& stream, Operation operation);
/// The end of the stream, including its implicit waits for other streams.
Mark end_of(Stream& stream);

/// Runs what the mark depends on, and other work only while a kernel waits. Returns false if that
/// cannot finish. Unless it `blocks`, it gives up as soon as all kernels wait.
bool run_until(const Mark& mark, bool blocks = true);
/// Like run_until(), and also records that the host knows the work is done.
bool synchronize(const Mark& mark, bool blocks = true);
bool synchronize_device(int device);
void synchronize_all_devices();

}  // namespace gradrig::emulator
