#pragma once

#include <gradrig/codec.hpp>

namespace gradrig::reference {

/// Gives a host codec padded copies of its buffers, so that an overrun throws an exception that
/// gives its size instead of crashing. A message starts as all ones, to expose unwritten bytes.
CodecFactory fenced(const CodecFactory& codec);

}  // namespace gradrig::reference
