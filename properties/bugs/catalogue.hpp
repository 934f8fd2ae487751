#pragma once

#include "properties/examine.hpp"
#include "sim/subject/hook_spec.hpp"

namespace gradrig::bugs {

/// A reported bug: a correct compressor with that one fault, and a scenario that shows it.
struct Bug {
  std::string name;
  std::string summary;
  std::string report;               ///< Where it was reported. Empty if nowhere.
  std::vector<std::string> causes;  ///< One paragraph each.
  std::string remedy;

  /// The correct compressor, and the option values that the fault needs.
  std::string base;
  ByName<std::string> options;
  /// Makes the faulty hook from the correct one's factory. Empty if a GPU module holds the hook.
  std::function<HookFactory(const HookFactory& sound)> plant;

  Scenario scenario;
  /// The `--hook` value, if any, with which PyTorch's own hook shows the fault in that scenario.
  std::string pytorch_hook{};

  /// The name that the faulty hook is registered under.
  [[nodiscard]] std::string faulty_hook() const { return "bug-" + name; }
  /// The correct hook, `base`, with the same options.
  [[nodiscard]] std::string fixed_hook() const;
};

const std::vector<Bug>& catalogue();

/// The built-in compressors and the reference back end, each with the faulty variants added.
const std::vector<Compressor>& compressors();
const Backend& backend();

struct Reproduction {
  Examination faulty;
  std::optional<Examination> pytorch;
  Examination fixed;

  [[nodiscard]] bool reproduced() const {
    return faulty.failed() && (!pytorch || pytorch->failed());
  }
  [[nodiscard]] bool fix_passes() const { return !fixed.failed(); }
};

/// Runs the bug's scenario under the general properties.
Reproduction reproduce(const Bug& bug);

}  // namespace gradrig::bugs
