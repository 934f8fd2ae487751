#pragma once

#include <filesystem>
#include <functional>
#include <gradrig/error.hpp>
#include <memory>
#include <string_view>

namespace gradrig {

/// A file's bytes: mapped read-only if it is a regular file, and else read to its end.
struct FileContents {
  std::shared_ptr<std::byte> data;
  std::size_t size = 0;
  /// Set for a large mapped file: drops the pages that have been read from this process's memory.
  std::function<void()> evict{};

  [[nodiscard]] std::string_view text() const {
    return {reinterpret_cast<const char*>(data.get()), size};
  }
};

/// Throws InputError, with the cause but not the path. Rejects zip archives.
FileContents read_file(const std::filesystem::path& path);

/// Throws `error` again with `place` in front.
[[noreturn]] void rethrow_at(std::string_view place, const InputError& error);

/// Runs `read`, and puts `place` in front of its InputError.
template <typename Read>
auto at_place(std::string_view place, Read read) {
  try {
    return read();
  } catch (const InputError& error) {
    rethrow_at(place, error);
  }
}

/// Written under another name, and renamed by commit(), so that the path never holds half a file.
/// It takes the mode and the owner of the file that it replaces.
class OutputFile {
 public:
  /// `source` is a file whose data this one will hold. Nobody gets a permission here that they lack
  /// there. Throws InputError if the path cannot be written.
  explicit OutputFile(std::filesystem::path path, const std::filesystem::path& source = {});
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  /// These throw MachineError, as when the disk is full.
  void write_at(std::size_t offset, std::string_view bytes) const;
  void commit();

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  std::filesystem::path draft_;
  int descriptor_;
  bool nameless_;
};

/// Removes the unfinished files that have a name on disk. A signal handler may call it.
void remove_drafts();

/// Writes a whole file through an OutputFile.
void write_file(const std::filesystem::path& path, std::string_view bytes,
                const std::filesystem::path& source = {});

}  // namespace gradrig
