#include "api/isolation/channel.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

namespace gradrig::api {

Channel::~Channel() { close(socket_); }

bool Channel::send(Message& message, const std::function<bool()>& keeps_waiting) const {
  return transfer(message, true, keeps_waiting);
}

std::optional<Message> Channel::receive(const std::function<bool()>& keeps_waiting) const {
  Message message{};
  return transfer(message, false, keeps_waiting) ? std::optional(std::move(message)) : std::nullopt;
}

bool Channel::transfer(Message& message, bool sends,
                       const std::function<bool()>& keeps_waiting) const {
  const auto move = [&](void* data, std::size_t size) {
    for (std::size_t done = 0; done < size;) {
      char* next = static_cast<char*>(data) + done;
      const ssize_t moved = sends ? ::send(socket_, next, size - done, MSG_DONTWAIT | MSG_NOSIGNAL)
                                  : recv(socket_, next, size - done, MSG_DONTWAIT);
      pollfd ready{socket_, static_cast<std::int16_t>(sends ? POLLOUT : POLLIN), 0};
      if (moved > 0) {
        done += moved;
      } else if (moved == 0 || errno != EAGAIN || (poll(&ready, 1, 50) == 0 && !keeps_waiting())) {
        return false;
      }
    }
    return true;
  };
  Packed& body = message.body;
  struct {
    Message::Header header;
    std::size_t text;
    std::size_t bytes;
    std::size_t tensors;
  } frame{message.header, message.text.size(), body.bytes.size(), body.tensors.size()};
  if (!move(&frame, sizeof frame)) {
    return false;
  }
  message.header = frame.header;
  message.text.resize(frame.text);
  body.bytes.resize(frame.bytes);
  body.tensors.resize(frame.tensors);
  const auto move_tensor = [&](Tensor& tensor) {
    std::size_t bytes = tensor.bytes();
    if (!move(&bytes, sizeof bytes)) {
      return false;
    }
    // What has been sent is freed at once, so that a step is not held twice.
    const Tensor sent = std::exchange(
        tensor,
        sends ? Tensor() : Tensor::uninitialized(DType::uint8, static_cast<std::int64_t>(bytes)));
    return move((sends ? sent : tensor).data(), bytes);
  };
  return move(message.text.data(), frame.text) && move(body.bytes.data(), frame.bytes) &&
         std::ranges::all_of(body.tensors, move_tensor);
}

}  // namespace gradrig::api
