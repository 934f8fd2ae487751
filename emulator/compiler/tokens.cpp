#include "emulator/compiler/tokens.hpp"

#include <algorithm>
#include <cctype>

namespace gradrig::compiler {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_in_word(char c) {
  const auto code = static_cast<unsigned char>(c);
  return std::isalnum(code) != 0 || c == '_' || c == '$' || code >= 0x80;
}

/// The position just after `needle`, or the end of `text`.
std::size_t after(std::string_view text, std::string_view needle, std::size_t from = 0) {
  const std::size_t found = text.find(needle, from);
  return found == std::string_view::npos ? text.size() : found + needle.size();
}

std::size_t space_length(std::string_view text) {
  std::size_t end = 0;
  while (end < text.size() &&
         (text[end] == '#' || std::isspace(static_cast<unsigned char>(text[end])) != 0)) {
    end = text[end] == '#' ? after(text, "\n", end) : end + 1;
  }
  return end;
}

std::size_t token_length(std::string_view text) {
  if (text.empty()) {
    return 0;
  }
  std::size_t end = 1;
  if (text[0] == '"' || text[0] == '\'') {
    while (end < text.size() && text[end] != text[0]) {
      end += text[end] == '\\' ? 2 : 1;
    }
    return std::min(end + 1, text.size());
  }
  while (is_in_word(text[0]) && end < text.size() &&
         (is_in_word(text[end]) || (is_digit(text[0]) && text[end] == '\''))) {
    ++end;
  }
  if (text[end - 1] == 'R' && end <= 3 && text.substr(end).starts_with('"')) {
    const std::size_t open = std::min(text.find('(', end), text.size());
    return after(text, ")" + std::string(text.substr(end + 1, open - end - 1)) + '"', open);
  }
  return end;
}

}  // namespace

bool Token::is_word() const { return !text.empty() && is_in_word(text[0]) && !is_digit(text[0]); }

std::vector<Token> tokenize(std::string_view source) {
  std::vector<Token> tokens;
  do {
    const std::string_view space = source.substr(0, space_length(source));
    source.remove_prefix(space.size());
    tokens.push_back({space, std::string(source.substr(0, token_length(source)))});
    source.remove_prefix(tokens.back().text.size());
  } while (!tokens.back().text.empty());
  return tokens;
}

}  // namespace gradrig::compiler
