#pragma once

#include "api/settings.hpp"
#include "datasets/files.hpp"
#include "report/report.hpp"

namespace gradrig::report {

/// The forms in which the user wants a result.
class Outputs {
 public:
  /// Which options a command has, besides --json.
  struct Offer {
    bool html = false;
    bool timing = false;
    bool junit = false;
    bool verbose = false;
  };

  void add_settings(api::Settings& settings, const Offer& offer);

  /// Opens the files, so that a bad path fails before any long work. Throws InputError if one of
  /// them, or a command's own `out`, would replace an input or another output. A report quotes
  /// values from `source`, so it gets no wider permissions than that file.
  void open(std::vector<std::optional<std::string>> inputs, const std::string& source = {},
            const std::optional<std::string>& out = {});
  [[nodiscard]] bool has_html() const { return html_path_.has_value(); }
  [[nodiscard]] bool has_files() const { return html_path_ || junit_path_; }

  /// What goes to stdout.
  template <typename Result>
  [[nodiscard]] std::string render(Result& result) const {
    return as_json ? json(result, style) : text(result, style);
  }

  template <typename Result>
  void write_files(const Result& result) {
    if constexpr (requires { junit(result, style); }) {
      write(junit_, [&] { return junit(result, style); });
    }
    if constexpr (requires { html(result, style); }) {
      write(html_, [&] { return html(result, style); });
    }
  }

  bool as_json = false;
  Style style;

 private:
  static void write(std::optional<OutputFile>& file, const std::function<std::string()>& make);

  std::optional<std::string> junit_path_;
  std::optional<std::string> html_path_;
  std::optional<OutputFile> junit_;
  std::optional<OutputFile> html_;
};

}  // namespace gradrig::report
