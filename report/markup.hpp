#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <type_traits>

namespace gradrig::report {

/// HTML or XML. All inserted text is escaped, so a user's names cannot become markup.
class Markup {
 public:
  Markup() = default;
  /// `pattern` is markup, with fmt's fields. Each argument is a number, text, or other Markup.
  template <typename... Arguments>
  explicit Markup(const char* pattern, const Arguments&... arguments) {
    add(pattern, arguments...);
  }

  template <typename... Arguments>
  Markup& add(const char* pattern, const Arguments&... arguments) {
    text_ += fmt::format(fmt::runtime(pattern), field(arguments)...);
    return *this;
  }

  Markup& operator+=(const Markup& other) { return add("{}", other); }
  [[nodiscard]] bool empty() const { return text_.empty(); }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  static std::string escaped(std::string_view text);

  template <typename T>
  static auto field(const T& argument) {
    if constexpr (std::is_arithmetic_v<T>) {
      return argument;
    } else if constexpr (std::is_same_v<T, Markup>) {
      return std::string_view(argument.text_);
    } else {
      return escaped(argument);
    }
  }

  std::string text_;
};

}  // namespace gradrig::report
