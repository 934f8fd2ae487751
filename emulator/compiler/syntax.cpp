#include "emulator/compiler/syntax.hpp"

#include <utility>

namespace gradrig::compiler {

std::size_t Syntax::closing(std::size_t at) const {
  for (int depth = 0; at < size(); ++at) {
    depth += (is(at, {"(", "[", "{"}) ? 1 : 0) - (is(at, {")", "]", "}"}) ? 1 : 0);
    if (depth <= 0) {
      return at;
    }
  }
  return size();
}

std::size_t Syntax::opening(std::size_t at) const {
  for (int depth = 0; at > 0; --at) {
    depth += (is(at, {")", "]", "}"}) ? 1 : 0) - (is(at, {"(", "[", "{"}) ? 1 : 0);
    if (depth <= 0) {
      break;
    }
  }
  return at;
}

std::string Syntax::text(std::size_t begin, std::size_t end) const {
  std::string all;
  for (std::size_t at = begin; at < end; ++at) {
    all += ((*this)[at].space.empty() || at == begin ? "" : " ") + (*this)[at].text;
  }
  return all;
}

std::optional<std::size_t> Syntax::start_of_operand(std::size_t last) const {
  for (std::size_t at = last; at > 1;) {
    if (is(at, {")", "]"})) {
      at = opening(at) - 1;
      continue;
    }
    if (!(*this)[at].is_word() || is(at, {"return", "else", "if", "while", "for", "sizeof"})) {
      return std::nullopt;  // Such as a cast, or a template's arguments.
    }
    if (is(at - 1, {"."})) {
      at -= 2;
    } else if (text(at - 2, at) == "->" || text(at - 2, at) == "::") {
      at -= 3;
    } else {
      return at;
    }
  }
  return std::nullopt;
}

std::size_t Syntax::find(std::size_t at, std::initializer_list<std::string_view> any) const {
  while (at < size() && !is(at, any)) {
    at = closing(at) + 1;
  }
  return std::min(at, size());
}

std::size_t Syntax::closing_angle(std::size_t at) const {
  for (int depth = 0; at < size() && !is(at, {";"}); at = closing(at) + 1) {
    if (is(at, {"<"}) && is(at + 1, {"<", "="})) {
      ++at;
    } else if (is(at, {"<"})) {
      ++depth;
    } else if (is(at, {">"}) && --depth == 0) {
      return at;
    }
  }
  return at - 1;
}

std::size_t Syntax::start_of_statement(std::size_t at) const {
  while (at > 0 && !is(at - 1, {";", "{", "}"})) {
    --at;
  }
  return at;
}

Syntax::Declaration Syntax::declaration_at(std::size_t specifier) const {
  Declaration found{start_of_statement(specifier), specifier, {}};
  std::size_t name = 0;
  bool awaits_body = false;  // Set if the declaration defines a type.
  for (std::size_t& at = ++found.end; at < size(); ++at) {
    if (is_attribute(at)) {
      at = closing(at + 1);
    } else if (is(at, {"<"})) {
      at = closing_angle(at);
    } else if (is(at, {"{"}) && std::exchange(awaits_body, false)) {
      at = closing(at);
    } else if (is(at, {"("}) && is(at + 1, {"*"})) {
      at = closing(at);  // A pointer to an array or to a function, whose parameters are skipped.
      name = at - 1;
      at = is(at + 1, {"("}) ? closing(at + 1) : at;
    } else if (is(at, {"(", "operator"}) || (is(at, {"{", ";"}) && name == 0)) {
      return {found.begin, find(at, {"{", ";"}), {}};
    } else if (is(at, {"[", "=", "{", ",", ";"}) && name != 0) {
      found.variables.push_back(name);
      if (at = find(at, {",", ";"}); !is(at, {","})) {
        return found;
      }
    } else {
      awaits_body = awaits_body || is(at, {"struct", "union", "class"});
      name = (*this)[at].is_word() ? at : name;
      at = closing(at);
    }
  }
  return {found.begin, size(), {}};
}

}  // namespace gradrig::compiler
