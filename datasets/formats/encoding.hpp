#pragma once

#include <string>
#include <string_view>

namespace gradrig {

/// Decodes UTF-8, Windows-1252, or any Unicode encoding with a byte-order mark. Empty if the bytes
/// are none of those.
std::string to_utf8(std::string_view bytes);

}  // namespace gradrig
