#pragma once

#include <cuda_runtime.h>

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "emulator/detector/access.hpp"

// Streams are lazy: an operation runs only when something that depends on it is waited for. So a
// missing dependency gives a wrong answer every time, where hardware gives one now and then.

namespace gradrig::emulator {

using Stream = CUstream_st;
using Event = CUevent_st;

/// A point in a stream: it is reached once that many operations have run.
struct Mark {
  std::shared_ptr<Stream> stream{};
  std::uint64_t position = 0;
  Tick operation = 0;  ///< The last of those, as History knows it.
};

struct Operation {
  const char* name = "";  ///< For reports: a kernel's, or such as "copy".
  std::function<void()> run{};
  std::vector<Mark> after{};
  /// While this holds true the operation cannot finish.
  std::shared_ptr<const bool> stalled{};
  Tick id = 0;
};

struct CUstream_st : std::enable_shared_from_this<Stream> {
  int device = 0;
  /// Whether it waits for the default stream, and that for it.
  bool is_blocking = false;
  std::deque<Operation> queue;
  std::uint64_t finished = 0;
  Tick latest = 0;

  Mark end() { return {shared_from_this(), finished + queue.size(), latest}; }
};

struct CUevent_st {
  int device = 0;
  Mark mark{};
};

Stream* create_stream(bool is_blocking);
/// Runs its queued work first.
void destroy_stream(Stream* stream);
/// Null is the current device's default stream. Throws Misuse for a destroyed stream.
Stream& stream_of(cudaStream_t handle);
/// The same, and the stream must be on the current device.
Stream& local_stream_of(cudaStream_t handle);

void enqueue(Stream& stream, Operation operation);
/// Its end, after the streams that it waits for without being told to.
Mark end_of(Stream& stream);

/// Runs what the mark depends on, and nothing else. Returns false if that cannot finish.
bool run_until(const Mark& mark);
/// The same, and the host then knows that it is done.
bool synchronize(const Mark& mark);
bool synchronize_device(int device);
void synchronize_all_devices();

}  // namespace gradrig::emulator
