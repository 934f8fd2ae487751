#include "detector.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <utility>

#include "findings.hpp"

namespace gradrig::device {
namespace {

/// Code that touches new slices at every step would else grow the list for ever. The oldest goes.
constexpr std::size_t kMostAccesses = 1024;
/// PyTorch's allocator has one pool up to this size, and one above it.
constexpr std::size_t kMostSmallBytes = 1 << 20;
constexpr std::size_t kBlockMultiple = 512;

void join(Clock& clock, const Clock& other) {
  clock.resize(std::max(clock.size(), other.size()));
  for (std::size_t i = 0; i < other.size(); ++i) {
    clock[i] = std::max(clock[i], other[i]);
  }
}

bool fits(std::size_t size, std::size_t freed) {
  return size <= freed && (size <= kMostSmallBytes) == (freed <= kMostSmallBytes);
}

/// Whether each reuse that races with `other` also races with `access`.
bool outlasts(const Access& access, const Access& other) {
  return access.operation.stream == other.operation.stream &&
         access.operation.tick >= other.operation.tick && fits(other.span.end, access.span.end);
}

void mark_written(std::vector<Span>& unwritten, const Span& span) {
  std::vector<Span> left;
  for (const Span& part : unwritten) {
    if (part.begin < span.begin) {
      left.push_back({part.begin, std::min(part.end, span.begin)});
    }
    if (span.end < part.end) {
      left.push_back({std::max(part.begin, span.end), part.end});
    }
  }
  unwritten = std::move(left);
}

/// In one write, since all of a job's processes share the file.
void append(const std::string& log, const std::string& text) {
  std::ofstream(log, std::ios::app) << std::to_string(getpid()) + "\n" + text;
}

const char* place_of(const Operation& operation) {
  return operation.line == nullptr ? operation.name : operation.line;
}

}  // namespace

bool Block::is_unwritten(const Span& span) const {
  return std::ranges::any_of(unwritten, [&](const Span& part) { return part.covers(span); });
}

std::size_t Process::stream(int device, std::int64_t id) {
  const auto [found, is_first_use] = places_.try_emplace({device, id}, streams.size());
  if (is_first_use) {
    streams.push_back({device, id});
  }
  return found->second;
}

Clock& Process::now(std::size_t stream) {
  join(streams[stream].clock, host_);
  return streams[stream].clock;
}

void Process::wait(std::size_t stream, const Clock& event) { join(streams[stream].clock, event); }

void Process::host_waits(const Clock& event) { join(host_, event); }

bool Process::is_done(const Operation& operation) const { return precedes(operation, host_); }

Operation Process::launch(std::size_t stream, const char* name, const char* line) {
  if (!std::exchange(has_launched_, true) && !log.empty()) {
    append(log, "\n");
  }
  Clock& clock = now(stream);
  clock.resize(std::max(clock.size(), stream + 1));
  return {name, line, stream, ++clock[stream]};
}

void Process::access(Block& block, const Operation& operation, Span span, Use use) {
  if (use == Use::read) {
    check_written(block, operation, span);
  } else if (use == Use::write && !block.unwritten.empty()) {
    mark_written(block.unwritten, span);
  }
  if (use == Use::write && block.origin == nullptr) {
    block.origin = place_of(operation);
  }
  Access latest{operation, std::move(span), use == Use::write};
  const Clock& clock = streams[operation.stream].clock;
  std::erase_if(block.accesses, [&](const Access& earlier) {
    if (precedes(earlier.operation, clock)) {
      return is_done(earlier.operation) ||
             ((latest.writes || !earlier.writes) && latest.span.covers(earlier.span));
    }
    if (!(earlier.writes || latest.writes) || !earlier.span.overlaps(latest.span)) {
      return false;
    }
    if (is_new(place_of(earlier.operation), place_of(operation))) {
      report(earlier.is_of_freed_tensor ? reuse(*this, block, earlier, latest)
                                        : race(*this, earlier, latest));
    }
    // As if the missing wait were there, so that its other effects are not reported too.
    wait(operation.stream, streams[earlier.operation.stream].clock);
    return true;
  });
  if (block.accesses.size() >= kMostAccesses) {
    block.accesses.erase(block.accesses.begin());
  }
  block.accesses.push_back(std::move(latest));
}

void Process::allocate(Block& block) {
  Stream& owner = streams[block.stream];
  // Once the owner has waited for another stream, a reuse need only follow the owner.
  std::erase_if(owner.freed, [&](const Access& access) {
    return is_done(access.operation) ||
           (access.operation.stream != block.stream && precedes(access.operation, owner.clock));
  });
  for (const Access& access : owner.freed) {
    if (fits(block.size, access.span.end)) {
      block.accesses.push_back(
          {access.operation, {0, block.size}, access.writes, true, access.origin});
    }
  }
}

void Process::free(const Block& block) {
  Stream& owner = streams[block.stream];
  const std::size_t size = (block.size + kBlockMultiple - 1) / kBlockMultiple * kBlockMultiple;
  for (const Access& access : block.accesses) {
    const auto is_awaited = [&](std::size_t recorded) {
      return precedes(access.operation, streams[recorded].clock);
    };
    if (access.is_of_freed_tensor || is_done(access.operation) ||
        std::ranges::any_of(block.recorded_streams, is_awaited)) {
      continue;
    }
    const Access pending{access.operation, {0, size}, access.writes, false, block.origin};
    const auto is_outlasted_by = [&](const Access& other) { return outlasts(other, pending); };
    if (std::ranges::none_of(owner.freed, is_outlasted_by)) {
      std::erase_if(owner.freed, [&](const Access& other) { return outlasts(pending, other); });
      owner.freed.push_back(pending);
    }
  }
}

void Process::host_access(Block& block, std::size_t offset, bool writes, const char* line) {
  const auto pending = std::ranges::find_if(block.accesses, [&](const Access& access) {
    return (writes || access.writes) && access.span.overlaps({offset, offset + 1});
  });
  if (pending == block.accesses.end()) {
    return;
  }
  if (is_new(place_of(pending->operation), line)) {
    report(host_race(*this, *pending, line));
  }
  host_waits(streams[pending->operation.stream].clock);
}

void Process::forget_findings() {
  reported_.clear();
  for (const Stream& stream : streams) {
    host_waits(stream.clock);
  }
}

void Process::report(Finding finding) {
  if (log.empty()) {
    findings.push_back(std::move(finding));
  } else {
    append(log, finding.text());
  }
}

bool Process::is_new(const char* first, const char* second) {
  return reported_.emplace(first, second).second;
}

void Process::check_written(Block& block, const Operation& operation, const Span& span) {
  if (block.is_unwritten(span)) {
    if (is_new(block.line, place_of(operation))) {
      report(unwritten_read(*this, block, operation));
    }
    block.unwritten.clear();
  }
}

}  // namespace gradrig::device
