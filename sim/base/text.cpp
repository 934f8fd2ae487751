#include "sim/base/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string.hpp>
#include <cctype>
#include <charconv>
#include <mutex>
#include <numeric>
#include <set>
#include <span>

namespace gradrig {
namespace {

template <typename T>
std::optional<T> parse_whole(std::string_view text) {
  text = trim(text);
  text.remove_prefix(text.starts_with('+') && !text.starts_with("+-") ? 1 : 0);
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc{} && end == text.end() ? std::optional(value) : std::nullopt;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  return boost::trim_copy_if(text, boost::is_any_of(" \t\r\n"));
}

std::string lowercase(std::string_view text) {
  return boost::to_lower_copy(std::string(text), std::locale::classic());
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  boost::replace_all(text, from, to);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  return boost::split(parts, text, [=](char letter) { return letter == separator; });
}

std::string_view interned(const std::string& text) {
  static std::mutex mutex;
  static std::set<std::string> all;
  const std::scoped_lock lock(mutex);
  return *all.insert(text).first;
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  return parse_whole<std::int64_t>(text);
}

std::optional<double> parse_number(std::string_view text) { return parse_whole<double>(text); }

std::string with_commas(std::int64_t number) {
  return fmt::format("{}{}", number < 0 ? "-" : "", fmt::group_digits(std::abs(number)));
}

std::string counted(std::int64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(number), noun, number == 1 ? "" : "s");
}

std::string byte_size(double bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) {
    bytes /= 1024;
  }
  return fmt::format("{:.{}f} {}", bytes, unit == 0 ? 0 : 1, kUnits[unit]);
}

std::string shape_text(const Shape& shape) {
  return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, "x"));
}

std::string printable(std::string_view text) {
  std::string shown;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    shown += std::iscntrl(code) != 0 ? fmt::format("\\x{:02x}", code) : std::string(1, letter);
  }
  return shown;
}

std::string quote(std::string_view text) {
  std::size_t length = std::min<std::size_t>(text.size(), 120);
  const auto inside_character = [&] {
    return (static_cast<unsigned char>(text[length]) & 0xC0U) == 0x80U;
  };
  while (length > 0 && length < text.size() && inside_character()) {
    --length;
  }
  return fmt::format("'{}{}'", printable(text.substr(0, length)),
                     length < text.size() ? "..." : "");
}

std::string suggestion(std::string_view word, const std::vector<std::string>& known) {
  const std::string lower = lowercase(word);
  // A truncated or overlong word counts as one or two typos.
  const auto distance = [&](const std::string& name) {
    const std::size_t cut = lower.size() >= 4 && name.starts_with(lower) ? 1 : SIZE_MAX;
    const std::size_t runs_on = name.size() >= 4 && lower.starts_with(name) ? 2 : SIZE_MAX;
    // Skip very long texts: they are no typos, and the edit distance is quadratic.
    const bool long_text = std::max(lower.size(), name.size()) > 1000;
    return std::min({long_text ? SIZE_MAX : edit_distance(lower, name), cut, runs_on});
  };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  const bool near = nearest != known.end() && distance(*nearest) <= (nearest->size() + 2) / 3;
  return near ? fmt::format(" (did you mean {}?)", *nearest) : "";
}

std::string unknown_name(std::string_view kind, std::string_view word,
                         const std::vector<std::string>& known) {
  const auto shown = std::span(known).first(std::min<std::size_t>(known.size(), 12));
  return fmt::format("unknown {} {}{}; choose from {}{}", kind, quote(word),
                     suggestion(word, known), fmt::join(shown, ", "),
                     shown.size() < known.size() ? " and others in `gradrig list`" : "");
}

}  // namespace gradrig
