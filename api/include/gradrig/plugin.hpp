// A user's compressors, subjects and properties, for `--plugin`. docs/writing-a-compressor.md is
// the guide.
#pragma once

#include <gradrig/codec.hpp>
#include <gradrig/contract.hpp>
#include <gradrig/custom_property.hpp>
#include <gradrig/setup.hpp>
#include <gradrig/subject.hpp>
#include <vector>

namespace gradrig {

/// Changes whenever plugins have to be rebuilt.
inline constexpr int kPluginInterface = 8;

/// The contents of a plugin's library for one back end.
struct Plugin {
  // Declarations. Only the reference back end's library provides them.
  std::vector<CodecSpec> designs;
  std::vector<Compressor> compressors;  ///< For hooks that are not made of a codec.

  // Implementations, keyed by the names declared above.
  ByName<CodecFactory> codecs;
  ByName<HookFactory> hooks;

  // Also read only from the reference back end's library.
  std::vector<std::shared_ptr<const Subject>> subjects;
  std::vector<CustomProperty> properties;
};

}  // namespace gradrig

/// Begins the function that fills `plugin` in. Each back end's sources have one.
// NOLINTBEGIN(bugprone-macro-parentheses): it names a parameter
#define GRADRIG_PLUGIN(plugin)                                                                   \
  static void gradrig_fill_plugin(gradrig::Plugin& plugin);                                      \
  extern "C" __attribute__((visibility("default"))) int gradrig_plugin(int interface,            \
                                                                       gradrig::Plugin* empty) { \
    if (interface == gradrig::kPluginInterface) {                                                \
      gradrig_fill_plugin(*empty);                                                               \
    }                                                                                            \
    return gradrig::kPluginInterface;                                                            \
  }                                                                                              \
  static void gradrig_fill_plugin(gradrig::Plugin& plugin)
// NOLINTEND(bugprone-macro-parentheses)
