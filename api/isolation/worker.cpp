#include "api/isolation/worker.hpp"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>

#include "sim/base/text.hpp"

namespace gradrig::api {
namespace {

constexpr const char* kPatience = "GRADRIG_PATIENCE";

struct Consumption {
  double seconds = 0;
  double bytes = 0;
};

Consumption consumption_of(pid_t pid) {
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid)), line);
  // The fields are counted from 1, and the second is a name in brackets.
  const std::vector<std::string_view> fields =
      split(std::string_view(line).substr(line.rfind(')') + 1), ' ');
  const auto field = [&](std::size_t number) {
    return number - 2 < fields.size() ? parse_number(fields[number - 2]).value_or(0) : 0;
  };
  return {(field(14) + field(15)) / static_cast<double>(sysconf(_SC_CLK_TCK)),
          field(24) * static_cast<double>(sysconf(_SC_PAGESIZE))};
}

/// Watches a worker from the time that it first keeps its parent waiting.
class WorkerWatch {
 public:
  WorkerWatch(pid_t pid, const WorkerLimits& limits) : pid_(pid), limits_(limits) {}

  bool within_limits() {
    const Consumption now = consumption_of(pid_);
    const auto time = std::chrono::steady_clock::now();
    const bool growing = now.bytes > latest_.bytes + 0x1p20;
    if (!first_ || now.seconds > latest_.seconds + 0.02) {
      latest_ = now;
      last_busy_ = time;
    }
    const Consumption first = first_.emplace(first_.value_or(now));
    const bool idle =
        std::chrono::duration<double>(time - last_busy_).count() > limits_.idle_seconds;
    if (now.bytes - first.bytes > limits_.more_bytes) {
      fault = {
          .kind = Fault::Kind::crash,
          .message = "the hook ran out of memory",
          .source_lines = {"it took more than " + byte_size(limits_.more_bytes) + " in one step"},
          .explained = true,
          .hung = true};
    } else if (idle || (!growing && now.seconds - first.seconds > limits_.busy_seconds)) {
      fault = {
          .kind = Fault::Kind::deadlock,
          .message =
              idle ? "the hook blocks, and never returns" : "the hook loops, and never returns",
          .source_lines = {fmt::format("if it is only slow, set {} to more seconds", kPatience)},
          .explained = true,
          .hung = true};
    }
    return !fault;
  }

  std::optional<Fault> fault;

 private:
  pid_t pid_;
  WorkerLimits limits_;
  std::optional<Consumption> first_;
  Consumption latest_;
  std::chrono::steady_clock::time_point last_busy_;
};

Fault fault_of_status(int status) {
  return {
      .kind = Fault::Kind::crash,
      .message =
          WIFSIGNALED(status)
              ? fmt::format(
                    "the hook crashed with signal {} ({})", WTERMSIG(status),
                    strsignal(WTERMSIG(status)))  // NOLINT(concurrency-mt-unsafe): glibc's is safe
              : fmt::format("the hook ended its process, with status {}", WEXITSTATUS(status)),
      .explained = true};
}

}  // namespace

double patience_seconds() {
  const char* text = std::getenv(kPatience);  // NOLINT(concurrency-mt-unsafe): it is settled by now
  const double seconds = text == nullptr ? 2 : parse_number(text).value_or(0);
  if (seconds >= 0.1 && seconds <= 1e6) {
    return seconds;
  }
  throw InputError(
      fmt::format("{} is {}, but must be seconds, from 0.1 to 1e6", kPatience, quote(text)));
}

Worker::~Worker() {
  if (!death_) {
    server_.end_worker(pid_);
  }
}

Message Worker::ask(Message request, const WorkerLimits& limits) {
  WorkerWatch watch(pid_, limits);
  const auto keeps_waiting = [&] { return watch.within_limits(); };
  std::optional<Message> reply = !death_ && channel_.send(request, keeps_waiting)
                                     ? channel_.receive(keeps_waiting)
                                     : std::nullopt;
  if (!reply) {
    if (!death_) {
      const int status = server_.end_worker(pid_);
      const bool killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
      death_ = killed && watch.fault ? *watch.fault : fault_of_status(status);
    }
    throw FaultError(*death_);
  }
  switch (reply->header.kind) {
    case Message::Kind::unsupported:
      throw UnsupportedError(reply->text);
    case Message::Kind::input_error:
      throw InputError(reply->text);
    case Message::Kind::machine_error:
      throw MachineError(reply->text);
    case Message::Kind::other_error:
      throw std::runtime_error(reply->text);
    default:
      return std::move(*reply);
  }
}

void Worker::tell(Message request) {
  if (!death_) {
    channel_.send(request, [] { return false; });
  }
}

}  // namespace gradrig::api
