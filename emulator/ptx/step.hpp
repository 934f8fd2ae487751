// One instruction, as the running thread carries it out.
#pragma once

#include <builtins/rounding.h>

#include <span>

#include "emulator/ptx/parser.hpp"

namespace gradrig::emulator::ptx {

inline std::uint64_t low_bits(std::uint64_t bits, int count) {
  return count >= 64 ? bits : bits & ((1ULL << count) - 1);
}

/// Sign-extends or zero-extends, according to the type.
inline std::uint64_t extended(std::uint64_t bits, Type type) {
  const int unused = 64 - type.total_bits();
  return type.is_signed() ? static_cast<std::int64_t>(bits << unused) >> unused
                          : low_bits(bits, type.total_bits());
}

double to_real(std::uint64_t bits, Type type);
std::uint64_t from_real(double value, Type type,
                        builtins::Rounding rounding = builtins::Rounding::rn,
                        bool saturates = false);

struct Step {
  const Instruction& instruction;
  std::span<std::uint64_t> registers;
  const void* pc;

  [[nodiscard]] bool has(std::string_view modifier) const { return instruction.has(modifier); }
  [[nodiscard]] Type type() const { return instruction.types.front(); }
  [[nodiscard]] std::size_t count() const { return instruction.operands.size(); }
  [[nodiscard]] const Operand& operand(std::size_t place) const;
  [[nodiscard]] builtins::Rounding rounding() const;

  [[nodiscard]] std::uint64_t get(const Value& value) const;
  [[nodiscard]] std::uint64_t bits(std::size_t place) const { return get(operand(place).front()); }
  /// The operand, extended according to the instruction's last type.
  [[nodiscard]] std::uint64_t integer(std::size_t place) const {
    return extended(bits(place), instruction.types.back());
  }
  void set(const Value& value, std::uint64_t bits) const;
  void give(std::uint64_t bits) const { set(operand(0).front(), extended(bits, type())); }

  [[noreturn]] void refuse() const;
};

struct Meaning {
  void (*run)(const Step& step);
  /// The supported modifiers, with a blank before and after each.
  std::string_view modifiers{};
};

using Meanings = std::map<std::string_view, Meaning>;

Meanings arithmetic_meanings();
Meanings memory_meanings();

}  // namespace gradrig::emulator::ptx
