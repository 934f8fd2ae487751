#pragma once

#include <gradrig/codec.hpp>

namespace gradrig::reference {

/// The options and the contract that follow from a design, which must outlive them.
Compressor compressor_of(const CodecSpec& spec);

}  // namespace gradrig::reference
