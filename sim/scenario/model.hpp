#pragma once

#include <gradrig/layout.hpp>

namespace gradrig {

inline constexpr int kMaxRanks = 16'384;
inline constexpr int kMaxIterations = 1'000'000'000;
inline constexpr int kMaxNoSync = 4096;
inline constexpr int kMaxParameters = 100'000;
inline constexpr int kMaxDimensions = 8;
inline constexpr std::int64_t kMaxElements = std::int64_t{1} << 31U;

struct Parameter {
  std::string name;
  Shape shape;
  DType dtype = DType::float32;

  [[nodiscard]] std::int64_t size() const;
  [[nodiscard]] std::int64_t bytes() const { return size() * traits(dtype).bytes; }

  bool operator==(const Parameter&) const = default;
};

struct Model {
  /// In registration order. A parameter's id is its position here.
  std::vector<Parameter> parameters;
  /// The ids, in the order in which the backward pass finishes their gradients.
  std::vector<int> ready_order;

  /// A model whose backward pass runs from the last parameter to the first.
  static Model sequential(std::vector<Parameter> parameters);

  [[nodiscard]] std::int64_t size() const;
  [[nodiscard]] std::int64_t bytes() const;

  bool operator==(const Model&) const = default;
};

/// Each throws InputError for what is malformed or past a limit.
void validate(const Parameter& parameter);
void validate(const Model& model);

}  // namespace gradrig
