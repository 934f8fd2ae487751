#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace gradrig {

enum class Verdict : std::uint8_t { pass, fail, not_applicable, unsupported, inconclusive };

inline std::string_view name_of(Verdict verdict) {
  constexpr std::array kNames{"pass", "fail", "not-applicable", "unsupported", "inconclusive"};
  return kNames[static_cast<std::size_t>(verdict)];
}

}  // namespace gradrig
