#pragma once

#include <gradrig/codec.hpp>

#include "sim/subject/backend.hpp"

namespace gradrig::gpu {

/// The GPU hooks, as the back end called `name`. `before_run` is given each run's seed and peers,
/// and each codec goes through `wrap_codec`.
Backend make_backend(
    std::string name, void (*before_run)(std::uint64_t seed, Communicator*) = nullptr,
    const std::function<CodecFactory(const CodecFactory&)>& wrap_codec = std::identity());

}  // namespace gradrig::gpu
