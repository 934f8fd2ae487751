#include "findings.hpp"

namespace gradrig::device {
namespace {

bool is_nccls(const Stream& stream) { return stream.id >= kFirstNcclStream; }

bool is_callbacks(const Stream& stream) {
  return stream.id >= kFirstCallbackStream && !is_nccls(stream);
}

std::string name_of(const Stream& stream) {
  if (is_nccls(stream)) {
    return "NCCL's stream";
  }
  if (is_callbacks(stream)) {
    return "the stream of a callback";
  }
  return stream.id == 0 ? "the default stream" : "stream " + std::to_string(stream.id);
}

std::string at(const char* line) { return line == nullptr ? "" : std::string(", at ") + line; }

std::string described(const Process& process, const Operation& operation, bool writes) {
  return std::string(operation.name) + (writes ? " writes it on " : " reads it on ") +
         name_of(process.streams[operation.stream]) + at(operation.line);
}

std::string described(const Process& process, const Access& access) {
  return described(process, access.operation, access.writes);
}

std::string missing_wait(const Stream& earlier, const Stream& later) {
  if (is_nccls(earlier)) {
    return "call wait() on the collective's Work, or on its future; value() does not wait";
  }
  if (is_callbacks(earlier)) {
    return "call wait() on the future that then() returned; value() does not wait";
  }
  const std::string waiting =
      is_nccls(later) ? "the stream that issues the collective" : name_of(later);
  return "make " + waiting + " wait for " + name_of(earlier) + ", with wait_stream or wait_event";
}

std::string to_order(const Access& earlier, const Access& later, const std::string& otherwise) {
  return earlier.operation.ignores_current_stream || later.operation.ignores_current_stream
             ? "to order them, launch on at::cuda::getCurrentCUDAStream(), and not on stream 0"
             : "to order them, " + otherwise;
}

}  // namespace

std::string Finding::text() const {
  std::string all = code + " " + excuse + "\n" + message + "\n";
  for (const std::string& line : lines) {
    all += line + "\n";
  }
  return all + "\n";
}

Finding race(const Process& process, const Access& earlier, const Access& later) {
  const Stream& first = process.streams[earlier.operation.stream];
  const Stream& second = process.streams[later.operation.stream];
  return {is_nccls(first) ? "collective-race" : "stream-race",
          is_nccls(first) ? "a tensor is used before its collective has finished"
                          : "two streams use a tensor, and neither waits for the other",
          {"first, " + described(process, earlier), "then " + described(process, later),
           to_order(earlier, later, missing_wait(first, second))}};
}

Finding reuse(const Process& process, const Block& block, const Access& earlier,
              const Access& later) {
  const Stream& owner = process.streams[block.stream];
  const Stream& first = process.streams[earlier.operation.stream];
  const Stream& second = process.streams[later.operation.stream];
  const std::string advice =
      &first == &owner
          ? "after the new tensor is allocated, " + missing_wait(first, second)
          : "call record_stream on the tensor that was used first, with " + name_of(first) +
                " (there, torch.cuda.current_stream()), or keep that tensor until " +
                name_of(owner) + " has waited for its use";
  const std::string origin =
      earlier.origin == nullptr ? "" : std::string(" (first written by ") + earlier.origin + ")";
  return {"reused-memory",
          "a freed tensor's memory can be reused while another stream still uses it",
          {"first, " + described(process, earlier),
           "that tensor" + origin + " is freed, and a new tensor of " + name_of(owner) +
               " can get its memory",
           "then " + described(process, later), to_order(earlier, later, advice)}};
}

Finding host_race(const Process& process, const Access& pending, const char* line) {
  return {"host-race",
          "the host uses pinned memory before a non_blocking copy has finished",
          {"first, " + described(process, pending), "then the host uses it" + at(line),
           "to order them, call synchronize() on that stream, or on an event after the copy"}};
}

Finding unwritten_read(const Process& process, const Block& block, const Operation& read) {
  return {
      "unwritten-read",
      "a tensor is read before anything has written it",
      {"it is allocated with no values" + at(block.line), "then " + described(process, read, false),
       "use torch.zeros in place of torch.empty, or write the tensor first"}};
}

Finding unordered_sum(const Operation& sum) {
  return {"unordered-sum",
          std::string(sum.name) + " adds in no fixed order on a GPU" + at(sum.line),
          {},
          "no collective follows it, so ranks that each compute it can drift apart, unless "
          "torch.use_deterministic_algorithms is on"};
}

}  // namespace gradrig::device
