#include "report/markup.hpp"

#include <algorithm>

#include "report/json.hpp"
#include "sim/base/text.hpp"

namespace gradrig::report {

// XML forbids most control characters, U+FFFE and U+FFFF, even as references, and broken UTF-8.
std::string Markup::escaped(std::string_view text) {
  const bool ascii = std::ranges::all_of(text, [](unsigned char letter) { return letter < 0x80; });
  const std::string valid =
      ascii ? std::string(text) : Json::parse(json_text(text)).get<std::string>();
  std::string safe;
  for (const std::string_view line : split(valid, '\n')) {
    safe += line.data() == valid.data() ? "" : "&#10;";
    for (const char letter : printable(line)) {
      const bool special = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
      safe += special ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
    }
  }
  replace_all(safe, "\uFFFE", "\uFFFD");
  replace_all(safe, "\uFFFF", "\uFFFD");
  return safe;
}

}  // namespace gradrig::report
