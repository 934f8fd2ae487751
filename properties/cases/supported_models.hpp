#pragma once

#include <gradrig/scenario.hpp>

namespace gradrig {

/// The models that a subject is meant for, as given by `--supports`.
struct SupportedModels {
  std::vector<DType> dtypes{};  ///< Empty for all.
  bool only_matrices = false;
  std::int64_t multiple = 1;  ///< Each parameter's last dimension must be a multiple of this.

  /// Each of `words` may be a list with commas. Throws InputError for an unknown one.
  static SupportedModels of(const std::vector<std::string>& words);

  /// The supported model that is closest to `model`.
  [[nodiscard]] Model narrowed(Model model) const;
  bool operator==(const SupportedModels&) const = default;
};

}  // namespace gradrig
