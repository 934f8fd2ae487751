#include "cli/plugins.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <gradrig/plugin.hpp>

#include "datasets/files.hpp"
#include "properties/bugs/catalogue.hpp"
#include "reference/codecs/fenced.hpp"
#include "reference/contracts/pipeline_contract.hpp"
#include "sim/base/text.hpp"

namespace gradrig::cli {
namespace {

namespace fs = std::filesystem;

struct LoadedPlugin {
  fs::path path;
  Plugin declarations;
};

struct Library {
  std::deque<LoadedPlugin> plugins;
  std::vector<Compressor> compressors = bugs::compressors();
  ByName<Backend> backends;
};

Library& library() {
  static Library all;
  return all;
}

Plugin open_plugin(const fs::path& path) {
  const std::string name = quote(path.string());
  if (std::error_code absent; !fs::is_regular_file(path, absent)) {
    throw InputError(
        fmt::format("there is no plugin {}; give the .so that gradrig_add_plugin built", name));
  }
  // Without a slash, dlopen would search the system's folders.
  void* module = dlopen(fs::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (module == nullptr) {
    const char* cause = dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps it per thread
    throw InputError(
        fmt::format("the plugin {} cannot be loaded ({}); build it again", name, printable(cause)));
  }
  auto* const entry = reinterpret_cast<int (*)(int, Plugin*)>(dlsym(module, "gradrig_plugin"));
  if (entry == nullptr) {
    throw InputError(name + " is no gradrig plugin; its sources need a GRADRIG_PLUGIN");
  }
  Plugin plugin;
  if (const int interface = entry(kPluginInterface, &plugin); interface != kPluginInterface) {
    throw InputError(
        fmt::format("the plugin {} was built for interface version {}, and this gradrig has "
                    "version {}; build it again against this one",
                    name, interface, kPluginInterface));
  }
  return plugin;
}

void validate(const std::vector<Option>& declared) {
  for (const Option& option : declared) {
    if (std::ranges::count(declared, option.name, &Option::name) > 1) {
      throw InputError(fmt::format("it has two options named {}, of which one may be gradrig's own",
                                   quote(option.name)));
    }
  }
  Options options(declared);
  for (const Option& option : declared) {
    for (const std::string& sample : option.samples) {
      options.set(option, sample);
    }
  }
}

void declare(const fs::path& path, Compressor compressor) {
  const std::string& name = compressor.name;
  std::vector<Compressor>& known = library().compressors;
  if (name.empty() || name.find_first_of("+:/ ") != std::string::npos ||
      std::ranges::count(known, name, &Compressor::name) > 0) {
    throw InputError(fmt::format(
        "the plugin {} cannot name a hook {}; choose a new name, with no space, +, : or /",
        quote(path.string()), quote(name)));
  }
  at_place(fmt::format("the plugin {} declares {} wrongly", path.string(), name),
           [&] { validate(compressor.options); });
  known.push_back(std::move(compressor));
}

void implement(Backend& backend, const LoadedPlugin& plugin, const Plugin& code) {
  const std::string where = " in " + plugin.path.filename().string();
  for (const auto& [name, codec] : code.codecs) {
    backend.hooks[name] =
        backend.compose(find_named("design" + where, name, plugin.declarations.designs),
                        backend.name == "reference" ? reference::fenced(codec) : codec);
  }
  for (const auto& [name, hook] : code.hooks) {
    backend.hooks[find_named("compressor" + where, name, plugin.declarations.compressors).name] =
        hook;
  }
}

}  // namespace

void load_plugins(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    const Plugin& plugin =
        library().plugins.emplace_back(LoadedPlugin{path, open_plugin(path)}).declarations;
    if (plugin.designs.empty() && plugin.compressors.empty()) {
      throw InputError(
          fmt::format("the plugin {} declares no compressor; give NAME.so, and the files for the "
                      "GPU are found beside it",
                      quote(path)));
    }
    for (const CodecSpec& spec : plugin.designs) {
      declare(path, reference::compressor_of(spec));
    }
    for (const Compressor& compressor : plugin.compressors) {
      declare(path, compressor);
    }
  }
}

const std::vector<Compressor>& known_compressors() { return library().compressors; }

std::span<const Compressor> plugin_compressors() {
  return std::span(known_compressors()).subspan(bugs::compressors().size());
}

const Backend& with_plugins(const Backend& backend) {
  const auto [entry, is_new] = library().backends.try_emplace(backend.name, backend);
  if (!is_new) {
    return entry->second;
  }
  for (const LoadedPlugin& plugin : library().plugins) {
    const fs::path beside = fs::path(plugin.path).replace_extension("." + backend.name + ".so");
    if (backend.name == "reference") {
      implement(entry->second, plugin, plugin.declarations);
    } else if (std::error_code absent; fs::exists(beside, absent)) {
      implement(entry->second, plugin, open_plugin(beside));
    }
  }
  return entry->second;
}

}  // namespace gradrig::cli
