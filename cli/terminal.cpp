#include "cli/terminal.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <cstdlib>
#include <cwchar>
#include <utility>

#include "sim/base/text.hpp"

namespace gradrig::cli {

namespace {

std::FILE* results = stdout;

}  // namespace

void reserve_stdout() {
  std::fflush(stdout);
  std::FILE* copy = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "w");
  if (copy == nullptr) {
    throw MachineError("cannot write the output");
  }
  results = copy;
  dup2(STDERR_FILENO, STDOUT_FILENO);
}

void flush_results() {
  if (std::fflush(results) != 0 || std::ferror(results) != 0) {
    throw MachineError("cannot write the output");
  }
}

std::string*& captured_output() {
  static std::string* text = nullptr;
  return text;
}

std::string paint(std::string_view text, Tone tone) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the environment is settled by now
  static const bool colours = isatty(fileno(results)) != 0 && std::getenv("NO_COLOR") == nullptr;
  constexpr std::array kCodes{"0", "1", "32", "1;31", "33"};
  return colours && captured_output() == nullptr && tone != Tone::plain
             ? fmt::format("\033[{}m{}\033[0m", kCodes[static_cast<std::size_t>(tone)], text)
             : std::string(text);
}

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

void print_line(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(' ') + 1);
  if (std::string* captured = captured_output()) {
    captured->append(text).push_back('\n');
  } else {
    std::fputs(fmt::format("{}\n", text).c_str(), results);
  }
}

void print_heading(std::string_view text) {
  print_line();
  print_line(paint(text, Tone::strong));
}

void print_paragraph(std::string_view lead, std::string_view text) {
  const std::size_t indent = visible_width(lead);
  const std::size_t limit = std::max(kPageWidth, indent + 30);
  std::string line(lead);
  bool line_is_new = true;
  for (const std::string_view word : split(text, ' ')) {
    if (!line_is_new && visible_width(line) + visible_width(word) > limit) {
      print_line(line);
      line.assign(indent, ' ');
    }
    line.append(word).push_back(' ');
    line_is_new = false;
  }
  print_line(line);
}

void log_line(std::string_view text) {
  std::fputs(fmt::format("{}{}\n", isatty(STDERR_FILENO) != 0 ? "\r\033[K" : "", text).c_str(),
             stderr);
}

Table::Table(std::vector<std::string> titles) {
  for (std::string& title : titles) {
    right_aligned_.push_back(title.starts_with('>'));
    title.erase(0, right_aligned_.back() ? 1 : 0);
  }
  if (!titles.empty()) {
    add(std::move(titles));
  }
}

void Table::print() const {
  std::vector<std::size_t> widths;
  for (const auto& row : rows_) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], visible_width(row[i]));
    }
  }
  for (const auto& row : rows_) {
    std::string line = "  ";
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::size_t padding = widths[i] - visible_width(row[i]);
      const bool right = i < right_aligned_.size() && right_aligned_[i];
      line.append(right ? padding : 0, ' ');
      if (i + 1 == row.size()) {
        print_paragraph(line, row[i]);
      } else {
        line.append(row[i]).append((right ? 0 : padding) + 2, ' ');
      }
    }
  }
}

}  // namespace gradrig::cli
