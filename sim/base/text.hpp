#pragma once

#include <cstdint>
#include <gradrig/error.hpp>
#include <gradrig/layout.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Small pieces of parsing and wording that messages and readers share. Boost does the first
// four, behind these names so that only one file compiles it.

namespace gradrig {

std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);
void replace_all(std::string& text, std::string_view from, std::string_view to);
/// Keeps empty parts.
std::vector<std::string_view> split(std::string_view text, char separator);

/// A copy that lasts as long as the process, for a Call, which keeps only views of its texts.
std::string_view interned(const std::string& text);

/// The whole text must be the number.
std::optional<std::int64_t> parse_integer(std::string_view text);
std::optional<double> parse_number(std::string_view text);

/// "262,144"
std::string with_commas(std::int64_t number);
/// "1 bucket", "2 buckets"
std::string counted(std::int64_t number, std::string_view noun);
/// "1.5 MiB"
std::string byte_size(double bytes);
/// "64x3x7x7", or "scalar"
std::string shape_text(const Shape& shape);
/// Control characters become escapes, so that a user's text stays on its line.
std::string printable(std::string_view text);
/// Printable, cut short if it is long, and in quotes.
std::string quote(std::string_view text);

/// " (did you mean NAME?)" if one of `known` is near the word, and else nothing.
std::string suggestion(std::string_view word, const std::vector<std::string>& known);
/// "unknown KIND 'word'", then a suggestion, and the first dozen of `known`.
std::string unknown_name(std::string_view kind, std::string_view word,
                         const std::vector<std::string>& known);

/// The `name` member of each item.
template <typename Range>
std::vector<std::string> names_of(const Range& items) {
  std::vector<std::string> names;
  names.reserve(std::size(items));
  for (const auto& item : items) {
    names.emplace_back(item.name);
  }
  return names;
}

/// The item whose `name` is `word`. Throws InputError if there is none.
template <typename Range>
const auto& find_named(std::string_view kind, std::string_view word, const Range& items) {
  for (const auto& item : items) {
    if (item.name == word) {
      return item;
    }
  }
  throw InputError(unknown_name(kind, word, names_of(items)));
}

}  // namespace gradrig
