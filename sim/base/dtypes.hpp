#pragma once

#include <gradrig/dtype.hpp>
#include <optional>
#include <span>
#include <string_view>

namespace gradrig {

/// Reads the spellings of PyTorch, NumPy and safetensors, in any case.
std::optional<DType> parse_dtype(std::string_view text);

/// Whether every value of `narrow` is a value of `wide`.
bool holds(DType wide, DType narrow);

/// Rounds to nearest even. The 16-bit types are reached through float32, as in PyTorch.
void round_to(DType dtype, std::span<double> values);

}  // namespace gradrig
