#pragma once

#include <cstdint>
#include <functional>
#include <gradrig/subject.hpp>
#include <optional>
#include <string>

#include "datasets/formats/step_bytes.hpp"

namespace gradrig::api {

/// A request to a worker process, or its reply.
struct Message {
  enum class Kind : std::uint8_t {
    start,
    next,
    load,
    close,
    done,
    unsupported,
    input_error,
    machine_error,
    other_error
  };
  struct Header {
    Kind kind;
    std::int64_t run = 0;
    int iteration = 0;
    // For `start`.
    RunOptions options{};
    bool of_reference = false;
  };

  Header header;
  std::string text{};
  Packed body{};
};

/// One end of a stream socket, which it owns.
class Channel {
 public:
  explicit Channel(int socket) : socket_(socket) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  /// Both give up if the other end is closed, or once `keeps_waiting` returns false. It is called
  /// after every 50 ms without progress.
  bool send(Message& message, const std::function<bool()>& keeps_waiting) const;
  [[nodiscard]] std::optional<Message> receive(const std::function<bool()>& keeps_waiting) const;

 private:
  bool transfer(Message& message, bool sends, const std::function<bool()>& keeps_waiting) const;

  int socket_;
};

}  // namespace gradrig::api
