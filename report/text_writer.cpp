#include "report/text_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <cwchar>

#include "sim/base/text.hpp"

namespace gradrig::report {
namespace {

constexpr std::array kColourCodes{"\033[0m", "\033[1m", "\033[32m", "\033[1;31m", "\033[33m"};

/// Columns on the screen, not counting colour codes. A Chinese character takes two.
std::size_t visible_width(std::string_view text) {
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t previous = uselocale(utf8);
  std::size_t width = 0;
  bool in_code = false;
  while (!text.empty()) {
    wchar_t letter = 0;
    std::mbstate_t state{};
    // NOLINTNEXTLINE(concurrency-mt-unsafe): it is given a state of its own
    const std::size_t length = std::mbrtowc(&letter, text.data(), text.size(), &state);
    const bool valid = length >= 1 && length <= text.size();
    text.remove_prefix(valid ? length : 1);
    in_code = in_code || letter == L'\033';
    if (!in_code) {
      width += valid ? std::max(wcwidth(letter), 0) : 1;
    }
    in_code = in_code && letter != L'm';
  }
  uselocale(previous);
  return width;
}

}  // namespace

std::string paint(std::string_view text, Tone tone) {
  return tone == Tone::plain ? std::string(text)
                             : fmt::format("{}{}{}", kColourCodes[static_cast<std::size_t>(tone)],
                                           text, kColourCodes[0]);
}

std::string without_colours(std::string text) {
  for (const char* code : kColourCodes) {
    replace_all(text, code, "");
  }
  return text;
}

void TextWriter::line(std::string_view text) {
  const std::string shown(text.substr(0, text.find_last_not_of(' ') + 1));
  text_.append(colours_ ? shown : without_colours(shown)).push_back('\n');
}

void TextWriter::heading(std::string_view text) {
  line();
  line(paint(text, Tone::strong));
}

void TextWriter::paragraph(std::string_view lead, std::string_view text) {
  const std::size_t indent = visible_width(lead);
  const std::size_t limit = std::max(kPageWidth, indent + 30);
  std::string current(lead);
  bool line_is_new = true;
  for (const std::string_view word : split(text, ' ')) {
    if (!line_is_new && visible_width(current) + visible_width(word) > limit) {
      line(current);
      current.assign(indent, ' ');
    }
    current.append(word).push_back(' ');
    line_is_new = false;
  }
  line(current);
}

Table::Table(std::vector<std::string> titles) {
  for (std::string& title : titles) {
    right_aligned.push_back(title.starts_with('>'));
    title.erase(0, right_aligned.back() ? 1 : 0);
  }
  if (!titles.empty()) {
    add(std::move(titles));
  }
}

void TextWriter::table(const Table& table) {
  std::vector<std::size_t> widths;
  for (const auto& row : table.rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], visible_width(row[i]));
    }
  }
  for (const auto& row : table.rows) {
    std::string current = "  ";
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::size_t padding = widths[i] - visible_width(row[i]);
      const bool right = i < table.right_aligned.size() && table.right_aligned[i];
      current.append(right ? padding : 0, ' ');
      if (i + 1 == row.size()) {
        paragraph(current, row[i]);
      } else {
        current.append(row[i]).append((right ? 0 : padding) + 2, ' ');
      }
    }
  }
}

}  // namespace gradrig::report
