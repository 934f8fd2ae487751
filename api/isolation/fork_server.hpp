#pragma once

#include <sys/types.h>

#include <functional>
#include <mutex>

namespace gradrig::api {

/// Forks, and returns what fork() does. Python needs its own version.
using Fork = std::function<pid_t()>;

/// A copy of this process that does nothing but fork workers. A search has threads, and a fork from
/// there could inherit a lock that is held for ever. The server and its workers die with this
/// process.
class ForkServer {
 public:
  /// Each worker runs `work` with its end of a socket. Throws MachineError.
  ForkServer(const Fork& fork, const std::function<void(int socket)>& work);
  ForkServer(const ForkServer&) = delete;
  ForkServer& operator=(const ForkServer&) = delete;
  ~ForkServer();

  struct Child {
    pid_t pid;
    int socket;
  };
  Child start_worker();
  /// Kills the worker if it still runs, and returns its waitpid status.
  int end_worker(pid_t worker);

 private:
  int ask(pid_t worker, int socket);

  std::mutex mutex_;
  int control_ = -1;
  pid_t pid_ = -1;
};

}  // namespace gradrig::api
