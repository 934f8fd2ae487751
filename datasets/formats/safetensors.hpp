#pragma once

#include <gradrig/state.hpp>

#include "datasets/files.hpp"
#include "sim/scenario/model.hpp"

// The safetensors format: a header length, a JSON header, and the tensors' bytes.

namespace gradrig {

struct SafetensorsFile {
  struct Entry {
    Parameter description;  ///< Its name is the key.
    Tensor values;          ///< A read-only view of the file.
    /// The file's word for a dtype that no gradient has, such as I64. The values are then bytes.
    std::string other_dtype{};
  };
  /// Sees each tensor as it is read, and may throw InputError.
  using Screen = std::function<void(const Entry&)>;

  std::vector<Entry> entries;  ///< Sorted by key.
  ByName<std::string> metadata;
};

/// Whether the bytes start as a safetensors file does. Text never does.
bool looks_like_safetensors(std::string_view bytes);

/// Throws InputError.
SafetensorsFile parse_safetensors(
    const FileContents& contents,
    const SafetensorsFile::Screen& screen = [](const SafetensorsFile::Entry& /*entry*/) {});

/// Writes tensors that are described up front, in any order and without keeping them.
class SafetensorsWriter {
 public:
  SafetensorsWriter(const std::filesystem::path& path, std::vector<Parameter> entries,
                    const ByName<std::string>& metadata, const std::filesystem::path& source = {});

  void write(std::string_view key, const Tensor& values);
  void commit() { file_.commit(); }

 private:
  OutputFile file_;
  ByName<std::size_t> offsets_;
  std::size_t data_start_ = 0;
};

}  // namespace gradrig
