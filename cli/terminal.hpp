#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Text for people. Results go to stdout and logs to stderr; colour appears only on a terminal.

namespace gradrig::cli {

inline constexpr std::size_t kPageWidth = 100;

enum class Tone : std::uint8_t { plain, strong, good, bad, doubtful };

std::string paint(std::string_view text, Tone tone);

/// Columns on the screen, not counting colour codes. A Chinese character takes two.
std::size_t visible_width(std::string_view text);

/// While this is set, results are appended to it, without colour, and do not go to stdout.
std::string*& captured_output();

/// From now on only results reach stdout. What a library or a plugin prints there, as NCCL does its
/// log until the process ends, goes to stderr.
void reserve_stdout();

/// Throws MachineError if some of the results could not be written.
void flush_results();

void print_line(std::string_view text = {});
/// After an empty line.
void print_heading(std::string_view text);
/// Wraps at the page's width. Later lines are indented as far as `lead` is long.
void print_paragraph(std::string_view lead, std::string_view text);
void log_line(std::string_view text);

/// Aligned columns. The last one wraps.
class Table {
 public:
  /// A title that starts with '>' aligns its column to the right. With no titles, no header is
  /// printed.
  explicit Table(std::vector<std::string> titles = {});

  void add(std::vector<std::string> cells) { rows_.push_back(std::move(cells)); }
  void print() const;

 private:
  std::vector<bool> right_aligned_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace gradrig::cli
