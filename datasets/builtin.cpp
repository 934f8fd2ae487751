#include "datasets/builtin.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "datasets/formats/layout_csv.hpp"
#include "datasets/formats/layout_safetensors.hpp"
#include "datasets/formats/trace_csv.hpp"
#include "datasets/formats/trace_safetensors.hpp"
#include "sim/base/text.hpp"
#include "sim/subject/installation.hpp"

namespace gradrig {
namespace {

namespace fs = std::filesystem;

ByName<fs::path> builtins(const std::vector<std::string_view>& folders) {
  ByName<fs::path> files;
  for (const std::string_view folder : folders) {
    std::error_code absent;
    for (const auto& entry :
         fs::directory_iterator(installation_root() / "share/gradrig" / folder, absent)) {
      files[entry.path().stem().string()] = entry.path();
    }
  }
  return files;
}

std::vector<std::string> names(const ByName<fs::path>& files) {
  std::vector<std::string> all;
  all.reserve(files.size());
  for (const auto& [name, path] : files) {
    all.push_back(name);
  }
  return all;
}

fs::path locate(std::string_view kind, const std::string& name, const ByName<fs::path>& known) {
  std::error_code error;
  const fs::file_status status = fs::status(name, error);
  const bool absent = status.type() == fs::file_type::not_found;
  if (const auto found = known.find(name);
      found != known.end() && (absent || fs::is_directory(status))) {
    return found->second;
  }
  if (absent && name.find_first_of("/.") == std::string::npos) {
    throw InputError(unknown_name(kind, name, names(known)) + ", or give a file's path");
  }
  if (absent) {
    throw InputError(fmt::format("there is no file {}; check the path, or use a built-in {}: {}",
                                 quote(name), kind, fmt::join(names(known), ", ")));
  }
  return name;
}

bool is_safetensors(const fs::path& path, const FileContents& contents) {
  return path.extension() == ".safetensors" || looks_like_safetensors(contents.text());
}

}  // namespace

std::vector<std::string> builtin_models() { return names(builtins({"models", "traces"})); }

std::vector<std::string> builtin_traces() { return names(builtins({"traces"})); }

std::vector<std::string> builtin_tables() { return names(builtins({"tables"})); }

Samples load_samples(const std::string& name_or_path, const std::string& label_column) {
  const fs::path path = locate("data set", name_or_path, builtins({"tables"}));
  return at_place(name_or_path,
                  [&] { return parse_samples_csv(read_file(path).text(), label_column); });
}

Model load_model(const std::string& name_or_path, std::vector<std::string>* notes) {
  const fs::path path = locate("model", name_or_path, builtins({"models", "traces"}));
  return at_place(name_or_path, [&] {
    const FileContents contents = read_file(path);
    return is_safetensors(path, contents) ? parse_layout_safetensors(contents, notes)
                                          : parse_layout_csv(contents.text(), notes);
  });
}

Recording load_trace(const std::string& name_or_path) {
  if (std::error_code error;
      builtins({"models"}).contains(name_or_path) && !fs::exists(name_or_path, error)) {
    throw InputError(quote(name_or_path) + " is a layout with no gradients; give it as --model");
  }
  const fs::path path = locate("trace", name_or_path, builtins({"traces"}));
  return at_place(name_or_path, [&] {
    const FileContents contents = read_file(path);
    return is_safetensors(path, contents) ? parse_trace_safetensors(contents)
                                          : parse_trace_csv(contents.text());
  });
}

}  // namespace gradrig
