// Just enough of C++'s syntax to find the parts of a declaration.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include "emulator/compiler/tokens.hpp"

namespace gradrig::compiler {

class Syntax {
 public:
  struct Declaration {
    std::size_t begin;
    std::size_t end;  ///< The `;` of variables. A function's `;`, or the `{` of its body.
    std::vector<std::size_t> variables;  ///< Their names. A function has none.
  };

  explicit Syntax(std::string_view source) : tokens_(tokenize(source)) {}

  [[nodiscard]] std::size_t size() const { return tokens_.size() - 1; }
  /// Out of range it is empty, so a scan of broken code just stops.
  [[nodiscard]] const Token& operator[](std::size_t at) const {
    return tokens_[std::min(at, size())];
  }

  [[nodiscard]] bool is(std::size_t at, std::initializer_list<std::string_view> any) const {
    return std::ranges::count(any, (*this)[at].text) > 0;
  }
  /// The first of these from `at` on that is in no brackets, or size().
  [[nodiscard]] std::size_t find(std::size_t at, std::initializer_list<std::string_view> any) const;
  /// What closes the bracket. For any other token, itself.
  [[nodiscard]] std::size_t closing(std::size_t at) const;
  /// The other way: what opens it.
  [[nodiscard]] std::size_t opening(std::size_t at) const;
  [[nodiscard]] std::size_t closing_angle(std::size_t at) const;
  /// Whether the brackets that follow it hold no parameters.
  [[nodiscard]] bool is_attribute(std::size_t at) const {
    return is(at, {"__attribute__", "alignas", "decltype", "__launch_bounds__"});
  }
  /// On one line.
  [[nodiscard]] std::string text(std::size_t begin, std::size_t end) const;
  /// Where the postfix expression starts that ends with this token. Empty if that is unclear.
  [[nodiscard]] std::optional<std::size_t> start_of_operand(std::size_t last) const;
  /// The declaration that has this specifier.
  [[nodiscard]] Declaration declaration_at(std::size_t specifier) const;
  [[nodiscard]] std::size_t start_of_statement(std::size_t at) const;

 private:
  std::vector<Token> tokens_;
};

}  // namespace gradrig::compiler
