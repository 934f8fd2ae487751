#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gradrig::compiler {

struct Token {
  std::string_view space;  ///< The blanks, line markers and pragmas before the token.
  std::string text;        ///< A word, a number, a literal, or one character.

  [[nodiscard]] bool is_word() const;
};

/// Splits preprocessed C++, which must outlive the result. The last token is empty.
std::vector<Token> tokenize(std::string_view source);

}  // namespace gradrig::compiler
