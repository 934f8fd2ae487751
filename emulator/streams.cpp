#include "emulator/streams.hpp"

#include <map>
#include <set>

#include "emulator/detector/history.hpp"
#include "emulator/detector/releases.hpp"
#include "emulator/extension.hpp"
#include "emulator/machine.hpp"

namespace gradrig::emulator {
namespace {

struct Streams {
  std::map<cudaStream_t, std::shared_ptr<Stream>> by_handle;
  /// In an extension a handle is a stream's id, as in Python, and each device has them all.
  std::map<std::pair<int, std::int64_t>, std::shared_ptr<Stream>> by_id;
  std::int64_t ids_given = 0;
  std::map<int, std::vector<std::weak_ptr<Stream>>> by_device;
  /// Each default stream's latest operation that is not a kernel.
  std::map<int, Mark> before_kernels;
  /// Kept until their device is next synchronised, which still waits for them.
  std::set<std::shared_ptr<Stream>> destroyed;
};

Streams& streams() { return per_machine<Streams>(); }

std::shared_ptr<Stream> new_stream(int device) {
  auto stream = std::make_shared<Stream>();
  stream->device = device;
  auto& siblings = streams().by_device[device];
  std::erase_if(siblings, std::mem_fn(&std::weak_ptr<Stream>::expired));
  siblings.push_back(stream);
  return stream;
}

Stream& stream_with_id(int device, std::int64_t id) {
  std::shared_ptr<Stream>& stream = streams().by_id[{device, id}];
  if (!stream) {
    stream = new_stream(device);
    stream->framework_id = id;
  }
  return *stream;
}

Stream* existing_default_stream(int device) {
  const auto found = streams().by_id.find({device, 0});
  return found == streams().by_id.end() ? nullptr : found->second.get();
}

void add_implicit_waits(Stream& stream, Operation& operation) {
  if (Stream* legacy = existing_default_stream(stream.device); &stream == legacy) {
    for (const std::shared_ptr<Stream>& other : streams_of(stream.device)) {
      if (other->is_blocking && !(other->is_of_pool && operation.launch)) {
        operation.after.push_back(other->end());
      }
    }
  } else if (stream.is_blocking && legacy != nullptr) {
    operation.after.push_back(stream.is_of_pool ? streams().before_kernels[stream.device]
                                                : legacy->end());
  }
}

}  // namespace

Mark Stream::end() {
  return {shared_from_this(), finished + queue.size(), latest,
          framework() == nullptr ? nullptr : framework()->record({device, framework_id})};
}

cudaStream_t create_stream(bool is_blocking) {
  if (framework() != nullptr) {
    const std::int64_t id =
        Framework::kFirstOwnStream + (streams().ids_given++ % Framework::kOwnStreams);
    default_stream(current_device());
    stream_with_id(current_device(), id).is_blocking = is_blocking;
    return reinterpret_cast<cudaStream_t>(id);  // NOLINT(performance-no-int-to-ptr)
  }
  const std::shared_ptr<Stream> stream = new_stream(current_device());
  stream->is_blocking = is_blocking;
  return streams()
      .by_handle.emplace(reinterpret_cast<cudaStream_t>(stream.get()), stream)
      .first->first;
}

void destroy_stream(cudaStream_t handle) {
  require(handle != nullptr, "the default stream cannot be destroyed");
  Stream& stream = stream_of(handle);
  run_until(stream.end(), false);
  if (!history().is_synchronized(stream.latest)) {
    streams().destroyed.insert(stream.shared_from_this());
  }
  streams().by_handle.erase(handle);
}

Stream& default_stream(int device) { return stream_with_id(device, 0); }

Stream& stream_of(cudaStream_t handle, int device) {
  if (handle == nullptr || framework() != nullptr) {
    return stream_with_id(device, reinterpret_cast<std::int64_t>(handle));
  }
  const auto found = streams().by_handle.find(handle);
  require(found != streams().by_handle.end(), "the stream has been destroyed");
  return *found->second;
}

Stream& stream_of(cudaStream_t handle) { return stream_of(handle, current_device()); }

Stream& local_stream_of(cudaStream_t handle) {
  Stream& stream = stream_of(handle);
  require(stream.device == current_device(), "the stream is on device {}, but device {} is current",
          stream.device, current_device());
  return stream;
}

std::vector<std::shared_ptr<Stream>> streams_of(int device) {
  std::vector<std::shared_ptr<Stream>> alive;
  for (const std::weak_ptr<Stream>& entry : streams().by_device[device]) {
    if (std::shared_ptr<Stream> stream = entry.lock()) {
      alive.push_back(std::move(stream));
    }
  }
  return alive;
}

std::vector<std::shared_ptr<Stream>> all_streams() {
  std::vector<std::shared_ptr<Stream>> all;
  for (const auto& [device, list] : streams().by_device) {
    std::ranges::move(streams_of(device), std::back_inserter(all));
  }
  return all;
}

void enqueue(Stream& stream, Operation operation) {
  add_implicit_waits(stream, operation);
  std::vector<Tick> earlier{stream.latest};
  std::ranges::transform(operation.after, std::back_inserter(earlier), &Mark::operation);
  History::Record& record =
      history().enqueue(operation.name, caller.call_site, stream.device, std::move(earlier));
  record.acquired = releases().of_host();
  operation.id = stream.latest = record.id;
  const Operation& queued = stream.queue.emplace_back(std::move(operation));
  if (framework() != nullptr) {
    run_for_framework(stream, queued.after);
  } else if (!queued.launch && &stream == existing_default_stream(stream.device)) {
    streams().before_kernels[stream.device] = stream.end();
  }
}

Mark end_of(Stream& stream) {
  if (stream.is_blocking || &stream == existing_default_stream(stream.device)) {
    enqueue(stream, {});
  }
  return stream.end();
}

bool synchronize(const Mark& mark, bool blocks) {
  if (mark.event) {
    framework()->synchronize(mark.event);
  }
  const bool finished = run_until(mark, blocks);
  if (finished) {
    releases().synchronize(mark.operation);
  }
  return finished;
}

bool synchronize_device(int device) {
  if (framework() != nullptr) {
    framework()->synchronize_device(device);
  }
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
