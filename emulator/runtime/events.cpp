// The CUDA runtime's streams, events and host functions.
#include <map>
#include <thread>

#include "emulator/detector/history.hpp"
#include "emulator/host_flags.hpp"
#include "emulator/machine.hpp"
#include "emulator/program.hpp"
#include "emulator/streams.hpp"

namespace gradrig::emulator {
namespace {

struct Event {
  int device = 0;
  Mark mark{};
};

auto& events() { return per_machine<std::map<cudaEvent_t, std::unique_ptr<Event>>>(); }

Event& event_of(cudaEvent_t handle) {
  const auto found = events().find(handle);
  require(found != events().end(), "the event has been destroyed, or was never created");
  return *found->second;
}

/// A poll is a kind of wait, so it runs the work too. But a program's first poll finds its work
/// unfinished, as it can on a GPU. Otherwise a program that ignores the answer would pass.
cudaError_t query(const std::function<Mark()>& mark_of,
                  const void* call_site = __builtin_return_address(0)) {
  bool finished = true;
  const auto body = [&] {
    count_wait();
    const Mark mark = mark_of();
    finished =
        !(is_whole_program() && history().note_poll(mark.operation)) && synchronize(mark, false);
  };
  const cudaError_t error = api(body, call_site);
  return error == cudaSuccess && !finished ? cudaErrorNotReady : error;
}

/// A program may wait for the function by its own means, so it runs as soon as it can.
void enqueue_host_function(cudaStream_t handle, const std::function<void()>& function) {
  Stream& stream = stream_of(handle);
  enqueue(stream, {"host function", [=] {
                     function();
                     is_whole_program() ? note_host_function(history().running()->id) : void();
                   }});
  // The emulator cannot see such a wait, on a mutex for example.
  if (is_whole_program() && run_until(stream.end(), false) && has_other_threads()) {
    observe_host_functions();
  }
}

}  // namespace

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return api([&] { *stream = create_stream(flags != cudaStreamNonBlocking); });
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return api([&] {
    *flags = stream == nullptr || stream_of(stream).is_blocking ? 0 : cudaStreamNonBlocking;
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return releasing_api([&] { destroy_stream(stream); });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return api([&] { require_finished(synchronize(end_of(stream_of(stream)))); });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return query([&] { return end_of(stream_of(stream)); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return api([&] { enqueue(stream_of(stream), {.after = {event_of(event).mark}}); });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return api([&] { enqueue_host_function(stream, [=] { function(data); }); });
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function, void* data,
                                  unsigned /*flags*/) {
  return api([&] { enqueue_host_function(stream, [=] { function(stream, cudaSuccess, data); }); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return api([&] {
    auto made = std::make_unique<Event>(Event{current_device()});
    *event = reinterpret_cast<cudaEvent_t>(made.get());
    events()[*event] = std::move(made);
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return releasing_api([&] {
    event_of(event);
    events().erase(event);
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return api([&] {
    Stream& source = stream_of(stream);
    Event& own = event_of(event);
    require(own.device == source.device, "an event of device {} is recorded on device {}",
            own.device, source.device);
    own.mark = end_of(source);
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return api([&] { require_finished(synchronize(Mark(event_of(event).mark))); });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return query([&] { return event_of(event).mark; });
}

}  // namespace gradrig::emulator

namespace gradrig::builtins {

cudaStream_t per_thread_stream() {
  using Key = std::pair<std::thread::id, int>;
  const emulator::MachineLock lock;
  cudaStream_t& stream = emulator::per_machine<std::map<Key, cudaStream_t>>()[{
      std::this_thread::get_id(), emulator::current_device()}];
  return stream = stream == nullptr ? emulator::create_stream(true) : stream;
}

// In a hook's callback the current stream is one of PyTorch's pool, so a launch that forgets it is
// a race. The copies of a test's own `main` stay ordered with it.
cudaStream_t pool_stream() {
  const emulator::MachineLock lock;
  cudaStream_t& stream =
      emulator::per_machine<std::map<int, cudaStream_t>>()[emulator::current_device()];
  if (stream == nullptr) {
    stream = emulator::create_stream(true);
    emulator::stream_of(stream).is_of_pool = true;
  }
  return stream;
}

}  // namespace gradrig::builtins
