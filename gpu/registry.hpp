#pragma once

#include "sim/subject/backend.hpp"

namespace gradrig::gpu {

/// The GPU hooks, as the back end called `name`. `before_run` is given each run's seed and peers.
Backend make_backend(std::string name,
                     void (*before_run)(std::uint64_t seed, Communicator*) = nullptr);

}  // namespace gradrig::gpu
