// Pinned pages are protected while a stream uses them, so that even NumPy's reads are caught.
#pragma once

#include "memory.hpp"

namespace gradrig::device {

void watch_pinned(Allocation& allocation);
void forget_pinned(Allocation& allocation);

void close_busy_pinned_memory();
void open_pinned_memory();

}  // namespace gradrig::device
