#pragma once

#include <unistd.h>

#include <gradrig/subject.hpp>

#include "api/isolation/fork_server.hpp"

namespace gradrig::api {

/// Wraps a subject so that it runs in worker processes, one for each thread. A crash, an endless
/// loop or exhausted memory then becomes a step's fault. Call it before any other thread has work.
std::shared_ptr<const Subject> isolated(const std::shared_ptr<const Subject>& subject,
                                        const Fork& fork = ::fork);

}  // namespace gradrig::api
