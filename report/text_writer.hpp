#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gradrig::report {

inline constexpr std::size_t kPageWidth = 100;

enum class Tone : std::uint8_t { plain, strong, good, bad, doubtful };

/// Adds a terminal's colour codes. A TextWriter without colours takes them out again.
std::string paint(std::string_view text, Tone tone);
std::string without_colours(std::string text);

/// Aligned columns. The last one wraps.
struct Table {
  /// A title that starts with '>' aligns its column to the right. With no titles, there is no
  /// header.
  explicit Table(std::vector<std::string> titles = {});
  void add(std::vector<std::string> cells) { rows.push_back(std::move(cells)); }

  std::vector<bool> right_aligned;
  std::vector<std::vector<std::string>> rows;
};

/// Text for people.
class TextWriter {
 public:
  explicit TextWriter(bool colours) : colours_(colours) {}

  void line(std::string_view text = {});
  /// Prints an empty line and then the heading.
  void heading(std::string_view text);
  /// Wraps at the page's width. Later lines are indented as far as `lead` is long.
  void paragraph(std::string_view lead, std::string_view text);
  void table(const Table& table);

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  bool colours_;
  std::string text_;
};

}  // namespace gradrig::report
