#include "emulator/streams.hpp"

#include <map>
#include <set>

#include "emulator/detector/findings.hpp"
#include "emulator/detector/history.hpp"
#include "emulator/machine.hpp"
#include "emulator/memory.hpp"

namespace gradrig::emulator {
namespace {

struct Streams {
  std::map<const Stream*, std::shared_ptr<Stream>> by_handle;
  /// In order of creation, so that no result depends on addresses.
  std::map<int, std::vector<std::weak_ptr<Stream>>> by_device;
  std::map<int, Stream*> defaults;
  /// Kept until their device is next synchronised, which still waits for them.
  std::set<std::shared_ptr<Stream>> destroyed;
};

Streams& streams() { return per_thread<Streams>(); }

std::vector<std::shared_ptr<Stream>> streams_of(int device) {
  std::vector<std::shared_ptr<Stream>> alive;
  for (const std::weak_ptr<Stream>& entry : streams().by_device[device]) {
    if (std::shared_ptr<Stream> stream = entry.lock()) {
      alive.push_back(std::move(stream));
    }
  }
  return alive;
}

bool reached(const Mark& mark) { return !mark.stream || mark.stream->finished >= mark.position; }

void run_next(Stream& stream) {
  const Operation operation = std::move(stream.queue.front());
  stream.queue.pop_front();
  ++stream.finished;
  history().begin(operation.id);
  if (operation.run && !attempt(operation.run)) {
    report_invalid_call(history().running()->call_site);
    machine().fault(machine().message);
  }
  history().end();
}

}  // namespace

Stream* create_stream(bool is_blocking) {
  const auto stream = std::make_shared<Stream>();
  stream->device = machine().device;
  stream->is_blocking = is_blocking;
  auto& siblings = streams().by_device[stream->device];
  std::erase_if(siblings, std::mem_fn(&std::weak_ptr<Stream>::expired));
  siblings.push_back(stream);
  streams().by_handle[stream.get()] = stream;
  return stream.get();
}

void destroy_stream(Stream* stream) {
  require(stream != nullptr, "the default stream cannot be destroyed");
  run_until(stream_of(stream).end());
  if (!history().is_synchronized(stream->latest)) {
    streams().destroyed.insert(stream->shared_from_this());
  }
  streams().by_handle.erase(stream);
}

Stream& stream_of(cudaStream_t handle) {
  if (handle == nullptr) {
    Stream*& stream = streams().defaults[machine().device];
    stream = stream == nullptr ? create_stream(false) : stream;
    return *stream;
  }
  require(streams().by_handle.contains(handle), "the stream has been destroyed");
  return *handle;
}

Stream& local_stream_of(cudaStream_t handle) {
  Stream& stream = stream_of(handle);
  require(stream.device == machine().device, "the stream is on device {}, but device {} is current",
          stream.device, machine().device);
  return stream;
}

void enqueue(Stream& stream, Operation operation) {
  if (Stream* legacy = streams().defaults[stream.device]; &stream == legacy) {
    for (const std::shared_ptr<Stream>& other : streams_of(stream.device)) {
      operation.after.push_back(other->is_blocking ? other->end() : Mark{});
    }
  } else if (stream.is_blocking && legacy != nullptr) {
    operation.after.push_back(legacy->end());
  }
  std::vector<Tick> earlier{stream.latest};
  std::ranges::transform(operation.after, std::back_inserter(earlier), &Mark::operation);
  operation.id = stream.latest =
      history().enqueue(operation.name, machine().call_site, stream.device, std::move(earlier));
  stream.queue.push_back(std::move(operation));
}

Mark end_of(Stream& stream) {
  if (stream.is_blocking || &stream == streams().defaults[stream.device]) {
    enqueue(stream, {});
  }
  return stream.end();
}

bool run_until(const Mark& mark) {
  std::vector<Mark> goals{mark};
  int exposed_device = -1;
  while (!goals.empty()) {
    if (reached(goals.back())) {
      goals.pop_back();
      continue;
    }
    Stream& stream = *goals.back().stream;
    Operation& next = stream.queue.front();
    while (!next.after.empty() && reached(next.after.back())) {
      next.after.pop_back();
    }
    if (!next.after.empty()) {
      goals.push_back(next.after.back());
    } else if (next.stalled && *next.stalled) {
      break;
    } else {
      if (std::exchange(exposed_device, stream.device) != stream.device) {
        conceal();
      }
      run_next(stream);
    }
  }
  conceal();
  return goals.empty();
}

bool synchronize(const Mark& mark) {
  const bool finished = run_until(mark);
  if (finished) {
    history().synchronize(mark.operation);
  }
  return finished;
}

bool synchronize_device(int device) {
  bool finished = true;
  for (const std::shared_ptr<Stream>& stream : streams_of(device)) {
    finished = synchronize(stream->end()) && finished;
    streams().destroyed.erase(stream);
  }
  return finished;
}

void synchronize_all_devices() {
  for (const auto& [device, list] : streams().by_device) {
    synchronize_device(device);
  }
}

}  // namespace gradrig::emulator
