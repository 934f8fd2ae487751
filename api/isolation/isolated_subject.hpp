#pragma once

#include <unistd.h>

#include <gradrig/subject.hpp>

#include "api/isolation/fork_server.hpp"

namespace gradrig::api {

/// The same subject, with its runs in worker processes, one for each thread. A crash, a loop or
/// exhausted memory is then the fault of a step. Call it before any other thread has work.
std::shared_ptr<const Subject> isolated(const std::shared_ptr<const Subject>& subject,
                                        const Fork& fork = ::fork);

}  // namespace gradrig::api
