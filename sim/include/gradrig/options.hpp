#pragma once

#include <cstdint>
#include <gradrig/state.hpp>
#include <string>
#include <variant>
#include <vector>

namespace gradrig {

/// An exact number in (0, 1], so that 0.29 of 100 is 29.
struct Fraction {
  std::int64_t numerator = 1;
  std::int64_t denominator = 1;

  [[nodiscard]] std::int64_t floor_of(std::int64_t count) const;
  [[nodiscard]] std::int64_t ceiling_of(std::int64_t count) const;
  [[nodiscard]] double value() const {
    return static_cast<double>(numerator) / static_cast<double>(denominator);
  }
  [[nodiscard]] bool whole() const { return numerator == denominator; }
};

/// One option of a compressor.
struct Option {
  struct Integer {
    std::int64_t least;
    std::int64_t most;
    std::string word{};  ///< If not empty, a keyword for the value `least` - 1.
  };
  struct Number {
    double least;
    double most;
  };
  /// 0.01, 1e-2 or 1/100. A list has colons between its items, or is "none".
  struct Share {
    bool list = false;
  };
  struct Flag {};
  struct Choice {
    std::vector<std::string> words;
  };

  std::string name;
  std::variant<Integer, Number, Share, Flag, Choice> type;
  std::string fallback;  ///< The default, as a user would type it.
  std::string help;
  /// Values that generated cases draw from. If empty, the search does not vary the option.
  std::vector<std::string> samples{};
  std::string alias{};  ///< PyTorch's name for it.
};

/// The values of a compressor's options: the defaults, until set() replaces them.
class Options {
 public:
  Options() = default;
  explicit Options(const std::vector<Option>& declared);

  /// Throws InputError if `text` is not a valid value for the option.
  void set(const Option& option, std::string_view text);
  [[nodiscard]] bool given(std::string_view name) const { return entry(name).given; }

  [[nodiscard]] std::int64_t integer(std::string_view name) const;
  [[nodiscard]] double number(std::string_view name) const;
  [[nodiscard]] Fraction share(std::string_view name) const { return shares(name).front(); }
  [[nodiscard]] const std::vector<Fraction>& shares(std::string_view name) const;
  [[nodiscard]] bool flag(std::string_view name) const;
  [[nodiscard]] const std::string& choice(std::string_view name) const;

 private:
  struct Entry {
    std::variant<std::int64_t, double, std::vector<Fraction>, bool, std::string> value;
    bool given = false;
  };
  [[nodiscard]] const Entry& entry(std::string_view name) const;
  template <typename T>
  [[nodiscard]] const T& value(std::string_view name, const char* type) const;

  ByName<Entry> entries_;
};

}  // namespace gradrig
