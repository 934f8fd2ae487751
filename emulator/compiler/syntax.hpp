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
    std::size_t end;                     ///< The closing `;`, or the `{` of a function's body.
    std::vector<std::size_t> variables;  ///< The tokens of their names. Empty for a function.
  };

  explicit Syntax(std::string_view source) : tokens_(tokenize(source)) {}

  [[nodiscard]] std::size_t size() const { return tokens_.size() - 1; }
  /// Returns an empty token if `at` is out of range, so a scan of broken code just stops.
  [[nodiscard]] const Token& operator[](std::size_t at) const {
    return tokens_[std::min(at, size())];
  }

  [[nodiscard]] bool is(std::size_t at, std::initializer_list<std::string_view> any) const {
    return std::ranges::count(any, (*this)[at].text) > 0;
  }
  /// The first of these tokens from `at` on that is outside brackets, or size().
  [[nodiscard]] std::size_t find(std::size_t at, std::initializer_list<std::string_view> any) const;
  /// The matching closing bracket, or `at` itself for any other token.
  [[nodiscard]] std::size_t closing(std::size_t at) const;
  /// The opening bracket that matches a closing one, or `at` itself for any other token.
  [[nodiscard]] std::size_t opening(std::size_t at) const;
  [[nodiscard]] std::size_t closing_angle(std::size_t at) const;
  /// Whether the token takes brackets that are not a parameter list.
  [[nodiscard]] bool is_attribute(std::size_t at) const {
    return is(at, {"__attribute__", "alignas", "decltype", "__launch_bounds__"});
  }
  /// The text of the tokens, on one line.
  [[nodiscard]] std::string text(std::size_t begin, std::size_t end) const;
  /// The start of the postfix expression that ends at `last`. Empty if it is ambiguous.
  [[nodiscard]] std::optional<std::size_t> start_of_operand(std::size_t last) const;
  /// The declaration that has this specifier.
  [[nodiscard]] Declaration declaration_at(std::size_t specifier) const;
  [[nodiscard]] std::size_t start_of_statement(std::size_t at) const;

 private:
  std::vector<Token> tokens_;
};

}  // namespace gradrig::compiler
