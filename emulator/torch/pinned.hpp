// Pinned pages are closed to the host while a stream uses them, so that even NumPy's reads show.
#pragma once

#include "memory.hpp"

namespace gradrig::device {

void watch_pinned(Allocation& allocation);
void forget_pinned(Allocation& allocation);

void close_busy_pinned_memory();
void open_pinned_memory();

}  // namespace gradrig::device
