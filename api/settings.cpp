#include "api/settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

namespace gradrig::api {

void Settings::group(std::string heading, bool chooses_cases) {
  group_ = std::move(heading);
  chooses_cases_ = chooses_cases;
}

Setting& Settings::add(const std::string& name, const std::string& value_name,
                       const std::string& help, std::function<void(const std::string&)> parse) {
  return all_.emplace_back(Setting{name, value_name, help, group_, std::move(parse),
                                   value_name.empty(), chooses_cases_});
}

void Settings::repeated(const std::string& name, const std::string& value_name,
                        std::vector<std::string>& target, const std::string& help) {
  add(name, value_name, help, [&target](const std::string& text) {
    target.push_back(text);
  }).repeats = true;
}

void Settings::set(const std::string& name, const std::string& text) {
  const auto setting = std::ranges::find(all_, name, &Setting::name);
  if (setting == all_.end()) {
    throw InputError(
        fmt::format("there is no option {}{}", quote(name), suggestion(name, names_of(all_))));
  }
  if (!setting->repeats && !setting->given.empty()) {
    throw InputError(name + " is given more than once; keep one");
  }
  setting->parse(text);
  setting->given.push_back(text);
}

std::string Settings::choices() const {
  std::vector<std::string> words;
  for (const Setting& setting : all_) {
    for (const std::string& value : setting.given) {
      if (setting.chooses_cases) {
        words.push_back(fmt::format("{}={}", setting.name, value));
      }
    }
  }
  return fmt::format("{}", fmt::join(words, " "));
}

bool Settings::to_bool(const std::string& name, const std::string& text) {
  // The words that CLI11 takes for a switch.
  const std::set<std::string> yes{"true", "t", "yes", "y", "on", "enable", "+"};
  const std::set<std::string> no{"false", "f", "no", "n", "off", "disable", "-"};
  const std::string word = lowercase(text);
  if (const std::optional<std::int64_t> number = parse_integer(word)) {
    return *number > 0;
  }
  if (!yes.contains(word) && !no.contains(word)) {
    throw InputError(fmt::format("{} is {}, but must be true or false", name, quote(text)));
  }
  return yes.contains(word);
}

std::int64_t Settings::to_integer(const std::string& name, const std::string& text,
                                  std::int64_t least, std::int64_t most) {
  const std::int64_t value = parse_integer(text).value_or(least - 1);
  if (value < least || value > most) {
    throw InputError(fmt::format("{} is {}, but must be a whole number from {} to the limit of {}",
                                 name, quote(text), least, with_commas(most)));
  }
  return value;
}

double Settings::to_number(const std::string& name, const std::string& text, double least,
                           double most) {
  const double value = parse_number(text).value_or(std::nan(""));
  if (std::isnan(value) || value < least || value > most) {
    throw InputError(fmt::format("{} is {}, but must be a number such as 0.5, from {:g}{}", name,
                                 quote(text), least,
                                 std::isinf(most) ? " up" : fmt::format(" to {:g}", most)));
  }
  return value;
}

}  // namespace gradrig::api
