// Each finding's text names both lines, both streams, and the call that would order them.
#pragma once

#include "detector.hpp"

namespace gradrig::device {

Finding race(const Process& process, const Access& earlier, const Access& later);
/// `earlier` accessed a freed tensor, whose memory `block` may have reused.
Finding reuse(const Process& process, const Block& block, const Access& earlier,
              const Access& later);
Finding host_race(const Process& process, const Access& pending, const char* line);
Finding unwritten_read(const Process& process, const Block& block, const Operation& read);
Finding unordered_sum(const Operation& sum);

}  // namespace gradrig::device
