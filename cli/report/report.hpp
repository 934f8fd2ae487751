#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cli/markup.hpp"
#include "datasets/files.hpp"

namespace gradrig::cli {

struct Page {
  std::string command;
  std::string title;
  Markup summary;
  Markup sections;
};

/// The file of `--report`: one page that holds all it needs, and runs no script.
class Report {
 public:
  /// Throws InputError at once if the path cannot be written, before any long work.
  explicit Report(const std::optional<std::string>& path);

  explicit operator bool() const { return file_.has_value(); }
  void write(const Page& page);

 private:
  std::optional<OutputFile> file_;
};

}  // namespace gradrig::cli
