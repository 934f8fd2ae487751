// The text of an `asm` statement, as instructions.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace gradrig::emulator::ptx {

/// Such as `u32`, `pred` or `f16x2`.
struct Type {
  enum class Kind : std::uint8_t { bits, signed_integer, f, bf, e4m3, e5m2 };

  Kind kind = Kind::bits;
  int bits = 32;  ///< The width of one element.
  bool is_pair = false;

  [[nodiscard]] bool is_float() const { return kind >= Kind::f; }
  [[nodiscard]] bool is_signed() const { return kind == Kind::signed_integer; }
  [[nodiscard]] int total_bits() const { return is_pair ? 2 * bits : bits; }
};

/// A register plus a constant, or a special register such as `%laneid`.
struct Value {
  std::optional<int> index{};
  std::optional<int> offset_index{};  ///< An address can have an "n" operand as its offset.
  std::uint64_t constant = 0;
  bool is_negated = false;
  std::string name{};  ///< Set if the value is not one of the statement's registers.
};

/// Several values are a vector in braces.
using Operand = std::vector<Value>;

struct Instruction {
  std::string text;  ///< Its name with all modifiers.
  std::string name;
  std::vector<std::string> modifiers{};
  std::vector<Type> types{};
  std::optional<Value> guard{};
  std::vector<Operand> operands{};

  [[nodiscard]] bool has(std::string_view modifier) const;
};

struct Program {
  std::vector<Instruction> instructions;
  std::map<std::string, std::size_t> labels;
  int registers = 0;
};

/// The first registers are the statement's `operands`.
Program parse(std::string_view text, int operands);

}  // namespace gradrig::emulator::ptx
