#pragma once

#include <gradrig/scenario.hpp>

namespace gradrig {

inline constexpr int kMaxRanks = 16'384;
inline constexpr int kMaxIterations = 1'000'000'000;
inline constexpr int kMaxNoSync = 4096;
inline constexpr int kMaxParameters = 100'000;
inline constexpr int kMaxDimensions = 8;
inline constexpr std::int64_t kMaxElements = std::int64_t{1} << 31U;

/// Each throws InputError for what is malformed or past a limit.
void validate(const Parameter& parameter);
void validate(const Model& model);

}  // namespace gradrig
