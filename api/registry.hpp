#pragma once

#include <deque>
#include <gradrig/check_options.hpp>
#include <gradrig/plugin.hpp>

#include "properties/property.hpp"
#include "sim/subject/hook_subject.hpp"

namespace gradrig::api {

/// All that a command can name: what is built in, and what its target adds.
class Registry {
 public:
  /// Loads the target's plugins, whose code stays in the process for good. Throws InputError.
  explicit Registry(const Target& target);
  Registry(const Registry&) = delete;
  Registry& operator=(const Registry&) = delete;

  /// The built-in compressors, the catalogue's variants, and the plugins'.
  [[nodiscard]] const std::vector<Compressor>& compressors() const { return compressors_; }
  [[nodiscard]] std::span<const Compressor> plugin_compressors() const;
  [[nodiscard]] const ByName<std::shared_ptr<const Subject>>& subjects() const { return subjects_; }
  [[nodiscard]] const Selection& properties() const { return properties_; }
  /// Throws InputError for an unknown name.
  [[nodiscard]] const Property& property(std::string_view name) const;

  /// The back end, with the hooks of plugins that were built for it. Throws as open_backend() does.
  const Backend& backend(std::string_view name);

 private:
  struct LoadedPlugin {
    std::filesystem::path path;
    Plugin declarations;
  };

  void load(const std::string& path);
  void claim_name(const std::filesystem::path& path, const std::string& name);
  void declare(const std::filesystem::path& path, Compressor compressor);
  void add(const CustomProperty& property);
  static void implement(Backend& backend, const LoadedPlugin& plugin, const Plugin& code);

  std::deque<LoadedPlugin> plugins_;
  std::vector<Compressor> compressors_;
  ByName<std::shared_ptr<const Subject>> subjects_;
  std::deque<Property> custom_properties_;
  Selection properties_ = all_properties();
  ByName<Backend> backends_;
};

}  // namespace gradrig::api
