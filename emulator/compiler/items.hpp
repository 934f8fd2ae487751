#pragma once

#include "emulator/compiler/syntax.hpp"

namespace gradrig::compiler {

/// A declaration in a namespace or a class.
struct Item {
  enum class Kind : std::uint8_t { other, function, scope };

  std::size_t begin;
  std::size_t end;
  Kind kind = Kind::other;
  std::size_t body = 0;  ///< The `{` of a function or a scope.
  /// Only one item of each name can be kept. A function's name includes its parameters.
  std::string name{};
};

std::vector<Item> items_in(const Syntax& syntax, std::size_t begin, std::size_t end);

}  // namespace gradrig::compiler
