#pragma once

#include <gradrig/fault.hpp>

#include "api/isolation/channel.hpp"
#include "api/isolation/fork_server.hpp"

namespace gradrig::api {

/// What a worker may spend on one request.
struct WorkerLimits {
  double idle_seconds;
  double busy_seconds;  ///< CPU time, so that a loaded machine raises no false alarm.
  double more_bytes;
};

/// The seconds of GRADRIG_PATIENCE. Throws InputError.
double patience_seconds();

/// The parent's side of one worker process.
class Worker {
 public:
  /// The server must outlive this.
  explicit Worker(ForkServer& server) : Worker(server, server.start_worker()) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  /// Throws what the worker threw. Throws FaultError if it has died, or passed a limit.
  Message ask(Message request, const WorkerLimits& limits);
  /// For a request that has no reply.
  void tell(Message request);
  [[nodiscard]] bool alive() const { return !death_; }

 private:
  Worker(ForkServer& server, ForkServer::Child child)
      : server_(server), pid_(child.pid), channel_(child.socket) {}

  ForkServer& server_;
  pid_t pid_;
  Channel channel_;
  std::optional<Fault> death_;
};

}  // namespace gradrig::api
