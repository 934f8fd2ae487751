#include "datasets/formats/printed_values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "sim/base/dtypes.hpp"
#include "sim/base/text.hpp"

namespace gradrig {
namespace {

/// Takes the text before the first of `ends`.
std::string_view take_until(std::string_view& text, std::string_view ends) {
  const std::string_view word = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(word.size());
  return word;
}

/// Takes the rest of a call, such as "dtype=float32, size=(0, 3)".
std::string_view take_keywords(std::string_view& text) {
  std::size_t end = 0;
  for (int depth = 0; end < text.size() && (depth > 0 || text[end] != ')'); ++end) {
    depth += int{text[end] == '('} - int{text[end] == ')'};
  }
  const std::string_view keywords = text.substr(0, end);
  text.remove_prefix(end);
  return keywords;
}

/// Reads the name before a parenthesis: a container's, or a NumPy scalar's, as in np.float32(1.5).
void read_call(std::string_view name, PrintedValues& printed) {
  constexpr std::array kContainers{"tensor", "array", "matrix"};
  const std::string last = lowercase(name.substr(name.rfind('.') + 1));
  if (std::ranges::count(kContainers, last) == 0) {
    if (!parse_dtype(last)) {
      throw InputError(fmt::format("{} is no list, array or tensor of floats", quote(name)));
    }
    // Python's floats and NumPy's arrays are float64 without saying so, and count as the default.
    printed.dtype = last == "float64" ? printed.dtype : parse_dtype(last);
  }
}

}  // namespace

PrintedValues parse_printed_values(std::string_view text, int line, NumberReader& read_number) {
  constexpr std::string_view kParameter = "Parameter containing:";
  text = trim(text.substr(text.starts_with(kParameter) ? kParameter.size() : 0));
  // In Python's output, a comma is always a separator.
  const std::size_t open = text.find_first_of("[( ");
  const bool from_python = open != std::string_view::npos && text[open] != ' ' &&
                           (open == 0 || (std::isalpha(static_cast<unsigned char>(text[0])) != 0));
  bool in_call = false;
  const std::string_view ends = from_python ? " \n\t[](),=" : " \n\t";
  PrintedValues printed;
  for (; !text.empty(); text.remove_prefix(text.empty() ? 0 : 1)) {
    const std::string_view word = take_until(text, ends);
    if (in_call && text.starts_with('=')) {
      in_call = false;
      const std::string keywords = fmt::format("{}{}", word, take_keywords(text));
      if (const std::size_t at = keywords.find("dtype="); at != std::string::npos) {
        printed.dtype = require_dtype(split(std::string_view(keywords).substr(at + 6), ',')[0]);
      }
    } else if (const auto value = read_number(word, line)) {
      printed.values.push_back(*value);
    } else if (word == "...") {
      throw InputError("Python left values out where it printed '...'; write tensor.tolist()");
    } else if (!word.empty() && text.starts_with('(')) {
      read_call(word, printed);
      in_call = true;
    } else if (!word.empty()) {
      throw InputError(fmt::format("{} is not a number; separate values by spaces", quote(word)));
    }
  }
  return printed;
}

}  // namespace gradrig
