#include "api/isolation/fork_server.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <gradrig/error.hpp>

namespace gradrig::api {
namespace {

void require_process(bool succeeded) {
  if (!succeeded) {
    throw MachineError(
        "cannot start a worker process; check the limits on processes and open files");
  }
}

std::array<int, 2> socket_pair() {
  std::array<int, 2> ends{};
  require_process(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0);
  return ends;
}

/// The worker to end, or 0 with the socket for a new one.
struct ForkRequest {
  ForkRequest() = default;
  ForkRequest(const ForkRequest&) = delete;
  ForkRequest& operator=(const ForkRequest&) = delete;
  ~ForkRequest() = default;

  pid_t worker = 0;
  iovec data{&worker, sizeof worker};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{nullptr, 0, &data, 1, control.data(), control.size(), 0};
};

int reap(pid_t pid) {
  int status = 0;
  kill(pid, SIGKILL);
  kill(-pid, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
  return status;
}

pid_t fork_child(const Fork& fork) {
  const pid_t parent = getpid();
  std::fflush(nullptr);
  const pid_t pid = fork();
  if (pid == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) {
    _exit(1);
  }
  return pid;
}

[[noreturn]] void serve_forks(int control, const Fork& fork,
                              const std::function<void(int)>& work) noexcept {
  // The parent handles Ctrl-C and runs the exit handlers. Use an empty handler, since any program
  // that the hook starts would inherit SIG_IGN.
  for (const int signal : {SIGINT, SIGTERM}) {
    std::signal(signal, [](int /*signal*/) {});
  }
  std::signal(SIGCHLD, SIG_DFL);
  on_exit([](int status, void* /*unused*/) { _exit(status); }, nullptr);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  while (true) {
    ForkRequest request;
    if (TEMP_FAILURE_RETRY(recvmsg(control, &request.message, MSG_CMSG_CLOEXEC)) <= 0) {
      _exit(0);
    }
    int reply = 0;
    if (const cmsghdr* attached = CMSG_FIRSTHDR(&request.message)) {
      int socket = -1;
      std::memcpy(&socket, CMSG_DATA(attached), sizeof socket);
      if (reply = fork_child(fork); reply == 0) {
        close(control);
        setsid();  // So that what the hook starts is killed with it, and a debugger can still read.
        work(socket);
        _exit(0);
      }
      close(socket);
    } else if (request.worker > 0) {
      reply = reap(request.worker);
    }
    ::send(control, &reply, sizeof reply, MSG_NOSIGNAL);
  }
}

}  // namespace

ForkServer::ForkServer(const Fork& fork, const std::function<void(int)>& work) {
  const auto [own, other] = socket_pair();
  control_ = own;
  pid_ = fork_child(fork);
  if (pid_ == 0) {
    close(own);
    serve_forks(other, fork, work);
  }
  close(other);
  require_process(pid_ > 0);
}

ForkServer::~ForkServer() {
  close(control_);
  reap(pid_);
}

ForkServer::Child ForkServer::start_worker() {
  const auto [own, other] = socket_pair();
  const pid_t pid = ask(0, other);
  close(other);
  require_process(pid > 0);
  return {pid, own};
}

int ForkServer::end_worker(pid_t worker) { return ask(worker, -1); }

int ForkServer::ask(pid_t worker, int socket) {
  ForkRequest request;
  request.worker = worker;
  if (cmsghdr* attached = CMSG_FIRSTHDR(&request.message); socket >= 0) {
    attached->cmsg_len = CMSG_LEN(sizeof socket);
    attached->cmsg_level = SOL_SOCKET;
    attached->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(attached), &socket, sizeof socket);
  } else {
    request.message.msg_controllen = 0;
  }
  const std::scoped_lock lock(mutex_);
  int reply = -1;
  if (TEMP_FAILURE_RETRY(sendmsg(control_, &request.message, MSG_NOSIGNAL)) > 0) {
    TEMP_FAILURE_RETRY(read(control_, &reply, sizeof reply));
  }
  return reply;
}

}  // namespace gradrig::api
