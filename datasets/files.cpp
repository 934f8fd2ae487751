#include "datasets/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <system_error>
#include <tuple>

#include "sim/base/text.hpp"

namespace gradrig {
namespace {

constexpr std::size_t kLargeFileBytes = std::size_t{16} << 20U;
constexpr std::size_t kMostPipedBytes = std::size_t{256} << 20U;

/// The names of the open files' drafts. No command has this many at once.
std::array<std::atomic<const char*>, 8> drafts;

void replace_draft(const char* old_name, const char* new_name) {
  for (std::atomic<const char*>& draft : drafts) {
    if (const char* expected = old_name; draft.compare_exchange_strong(expected, new_name)) {
      return;
    }
  }
}

std::string last_error() { return std::generic_category().message(errno); }

FileContents refuse_archive(FileContents contents) {
  if (contents.text().starts_with("PK\3\4")) {
    throw InputError(
        "this is a zip archive, as torch.save, numpy.savez and Excel write; save gradients with "
        "safetensors.torch.save_file, and tables as CSV");
  }
  return contents;
}

FileContents read_stream(std::FILE* file) {
  const auto bytes = std::make_shared<std::string>();
  std::array<char, 1U << 16U> block{};
  while (std::feof(file) == 0) {
    bytes->append(block.data(), std::fread(block.data(), 1, block.size(), file));
    if (std::ferror(file) != 0) {
      throw InputError(last_error());
    }
    if (bytes->size() > kMostPipedBytes) {
      throw InputError(fmt::format("a stream may hold at most {}; save it as a file",
                                   byte_size(kMostPipedBytes)));
    }
  }
  return {{bytes, reinterpret_cast<std::byte*>(bytes->data())}, bytes->size()};
}

void limit_permissions(int descriptor, const struct stat& source) {
  if (struct stat own{}; fstat(descriptor, &own) == 0) {
    const mode_t others = source.st_mode & S_IRWXO;
    // If the groups differ, this file's group gets only the source's permissions for others.
    const mode_t group = own.st_gid == source.st_gid ? source.st_mode & S_IRWXG : others << 3U;
    fchmod(descriptor, own.st_mode & (S_IRWXU | group | others));
  }
}

}  // namespace

FileContents read_file(const std::filesystem::path& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"),
                                                             std::fclose);
  struct stat status{};
  if (!file || fstat(fileno(file.get()), &status) != 0) {
    throw InputError(last_error());
  }
  if (S_ISDIR(status.st_mode)) {
    throw InputError("this is a folder; name a file in it");
  }
  const auto size = static_cast<std::size_t>(status.st_size);
  if (!S_ISREG(status.st_mode) || size == 0) {
    return refuse_archive(read_stream(file.get()));
  }
  void* memory = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(file.get()), 0);
  if (memory == MAP_FAILED) {
    throw MachineError(fmt::format("cannot map {}: {}", quote(path.string()), last_error()));
  }
  FileContents contents{
      {static_cast<std::byte*>(memory), [size](std::byte* start) { munmap(start, size); }}, size};
  if (size > kLargeFileBytes) {
    contents.evict = [data = contents.data, size] { madvise(data.get(), size, MADV_DONTNEED); };
  }
  return refuse_archive(std::move(contents));
}

void rethrow_at(std::string_view place, const InputError& error) {
  throw InputError(fmt::format("{}: {}", printable(place), error.what()));
}

OutputFile::OutputFile(std::filesystem::path path, const std::filesystem::path& source)
    : path_(std::move(path)) {
  if (!path_.has_filename()) {
    throw InputError(
        fmt::format("cannot write {}: it is not a regular file's name", quote(path_.string())));
  }
  std::error_code ignored;
  if (std::filesystem::exists(path_, ignored)) {
    // A rename would replace a link or a device, and not write through it.
    if (!std::filesystem::is_regular_file(path_, ignored)) {
      throw InputError(
          fmt::format("cannot write {}: it is not a regular file", quote(path_.string())));
    }
    path_ = std::filesystem::canonical(path_);
  }
  draft_ = fmt::format("{}.{}.part", path_.string(), getpid());
  struct stat of_source{};
  const bool has_source = stat(source.c_str(), &of_source) == 0;
  const mode_t mode = has_source ? (of_source.st_mode | S_IRWXU) & DEFFILEMODE : DEFFILEMODE;
  // An unnamed file vanishes however the process ends. Not every system supports O_TMPFILE.
  const std::filesystem::path folder = std::filesystem::absolute(path_).parent_path();
  nameless_ = std::filesystem::exists("/proc/self/fd", ignored);
  descriptor_ = nameless_ ? open(folder.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, mode) : -1;
  if (descriptor_ < 0) {
    nameless_ = false;
    descriptor_ = open(draft_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);
  }
  if (descriptor_ < 0) {
    throw InputError(fmt::format("cannot write {}: {}", quote(path_.string()), last_error()));
  }
  replace_draft(nullptr, draft_.c_str());
  if (struct stat old{}; stat(path_.c_str(), &old) == 0) {
    // Ignore errors: only root may change the owner, and some file systems have no modes.
    std::ignore = fchown(descriptor_, geteuid() == 0 ? old.st_uid : geteuid(), old.st_gid);
    fchmod(descriptor_, old.st_mode & ACCESSPERMS);
  }
  if (has_source) {
    limit_permissions(descriptor_, of_source);
  }
}

OutputFile::~OutputFile() {
  close(descriptor_);
  unlink(draft_.c_str());
  replace_draft(draft_.c_str(), nullptr);
}

void remove_drafts() {
  for (const char* name : drafts) {
    if (name != nullptr) {
      unlink(name);
    }
  }
}

void OutputFile::fail() const {
  throw MachineError(fmt::format("cannot write {}: {}", quote(path_.string()), last_error()));
}

void OutputFile::write_at(std::size_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written =
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0) {
      fail();
    }
    bytes.remove_prefix(written);
    offset += written;
  }
}

void OutputFile::commit() {
  const std::string self = fmt::format("/proc/self/fd/{}", descriptor_);
  if (fsync(descriptor_) != 0 ||
      (nameless_ &&
       linkat(AT_FDCWD, self.c_str(), AT_FDCWD, draft_.c_str(), AT_SYMLINK_FOLLOW) != 0) ||
      std::rename(draft_.c_str(), path_.c_str()) != 0) {
    fail();
  }
}

void write_file(const std::filesystem::path& path, std::string_view bytes,
                const std::filesystem::path& source) {
  OutputFile file(path, source);
  file.write_at(0, bytes);
  file.commit();
}

}  // namespace gradrig
