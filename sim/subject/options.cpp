#include <fmt/format.h>

#include <algorithm>
#include <gradrig/error.hpp>
#include <gradrig/options.hpp>

#include "sim/base/dtypes.hpp"
#include "sim/base/text.hpp"

namespace gradrig {
namespace {

[[noreturn]] void reject(const Option& option, std::string_view text, std::string_view wanted) {
  throw InputError(
      fmt::format("option {} is {}, but must be {}", option.name, quote(text), wanted));
}

std::int64_t parse(const Option& option, const Option::Integer& range, std::string_view text) {
  if (!range.word.empty() && text == range.word) {
    return range.least - 1;
  }
  const auto value = parse_integer(text);
  if (!value || *value < range.least || *value > range.most) {
    reject(option, text,
           fmt::format("a whole number from {} to {}{}{}", with_commas(range.least),
                       with_commas(range.most), range.word.empty() ? "" : ", or ", range.word));
  }
  return *value;
}

double parse(const Option& option, const Option::Number& range, std::string_view text) {
  const auto value = parse_number(text);
  const bool in_range = value && *value >= range.least && *value <= range.most;
  if (!in_range) {
    reject(option, text, fmt::format("a number from {:g} to {:g}", range.least, range.most));
  }
  return *value;
}

std::optional<Fraction> parse_decimal(std::string_view text) {
  constexpr std::int64_t kMostPlaces = 18;
  const std::size_t mark = text.find_first_of("eE");
  const auto exponent = mark == std::string_view::npos ? 0 : parse_integer(text.substr(mark + 1));
  std::string digits(text.substr(0, mark));
  std::int64_t places = 0;
  if (const std::size_t point = digits.find('.'); point != std::string::npos) {
    digits.erase(point, 1);
    places = static_cast<std::int64_t>(digits.size() - point);
  }
  const auto numerator = parse_integer(digits);
  if (!numerator || !exponent || *exponent > places || *exponent < places - kMostPlaces) {
    return std::nullopt;
  }
  Fraction fraction{*numerator, 1};
  for (places -= *exponent; places > 0; --places) {
    fraction.denominator *= 10;
  }
  return fraction;
}

std::vector<Fraction> parse(const Option& option, const Option::Share& share,
                            std::string_view text) {
  std::vector<Fraction> all;
  if (share.list && text == "none") {
    return all;
  }
  for (const std::string_view item : share.list ? split(text, ':') : std::vector{text}) {
    const std::vector<std::string_view> terms = split(item, '/');
    const Fraction fraction = terms.size() == 2 ? Fraction{parse_integer(terms[0]).value_or(0),
                                                           parse_integer(terms[1]).value_or(0)}
                                                : parse_decimal(item).value_or(Fraction{0});
    if (fraction.numerator <= 0 || fraction.numerator > fraction.denominator) {
      reject(option, text,
             share.list ? "none, or shares above 0 and up to 1, such as 0.25:1/16"
                        : "above 0 and at most 1, such as 0.01 or 1/100, with at most 18 decimals");
    }
    all.push_back(fraction);
  }
  return all;
}

bool parse(const Option& option, const Option::Flag& /*flag*/, std::string_view text) {
  const std::string word = lowercase(text);
  if (word != "true" && word != "false" && word != "1" && word != "0") {
    reject(option, text, "true or false");
  }
  return word == "true" || word == "1";
}

std::string parse(const Option& option, const Option::Choice& choice, std::string_view text) {
  const auto is_meant = [&](const std::string& word) {
    return word == text || (parse_dtype(word) && parse_dtype(word) == parse_dtype(text));
  };
  const auto found = std::ranges::find_if(choice.words, is_meant);
  if (found == choice.words.end()) {
    throw InputError(unknown_name(option.name, text, choice.words));
  }
  return *found;
}

}  // namespace

__extension__ using WideInteger = __int128;

std::int64_t Fraction::floor_of(std::int64_t count) const {
  return static_cast<std::int64_t>(WideInteger{numerator} * count / denominator);
}

std::int64_t Fraction::ceiling_of(std::int64_t count) const {
  return static_cast<std::int64_t>(((WideInteger{numerator} * count) + denominator - 1) /
                                   denominator);
}

Options::Options(const std::vector<Option>& declared) {
  for (const Option& option : declared) {
    set(option, option.fallback);
    entries_[option.name].given = false;
  }
}

void Options::set(const Option& option, std::string_view text) {
  std::visit([&](const auto& type) { entries_[option.name] = {parse(option, type, text), true}; },
             option.type);
}

const Options::Entry& Options::entry(std::string_view name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) {
    throw std::logic_error("the compressor declares no option " + quote(name));
  }
  return found->second;
}

template <typename T>
const T& Options::value(std::string_view name, const char* type) const {
  const T* found = std::get_if<T>(&entry(name).value);
  if (found == nullptr) {
    throw std::logic_error(
        fmt::format("the option {} is read as {}, but is not declared as one", quote(name), type));
  }
  return *found;
}

std::int64_t Options::integer(std::string_view name) const {
  return value<std::int64_t>(name, "an Integer");
}

double Options::number(std::string_view name) const { return value<double>(name, "a Number"); }

const std::vector<Fraction>& Options::shares(std::string_view name) const {
  return value<std::vector<Fraction>>(name, "a Share");
}

bool Options::flag(std::string_view name) const { return value<bool>(name, "a Flag"); }

const std::string& Options::choice(std::string_view name) const {
  return value<std::string>(name, "a Choice");
}

}  // namespace gradrig
