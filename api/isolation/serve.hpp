#pragma once

#include <gradrig/subject.hpp>

#include "api/isolation/channel.hpp"

namespace gradrig::api {

/// The worker's side: runs the subject as the messages ask, until the channel is closed.
void serve(const Subject& subject, const Channel& channel);

}  // namespace gradrig::api
