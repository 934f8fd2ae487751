// Options by name. The command line's flags and Python's keywords are both made from these lists.
#pragma once

#include <functional>

#include "api/api.hpp"

namespace gradrig::api {

struct Setting {
  std::string name;        ///< Such as "--cases".
  std::string value_name;  ///< Such as "N". Empty for a switch, whose value is true or false.
  std::string help;
  std::string group;
  std::function<void(const std::string&)> parse;
  bool repeats = false;
  bool chooses_cases = false;
  std::vector<std::string> given{};
};

/// Each setting writes to a member of some options, which must outlive this.
class Settings {
 public:
  /// The settings that follow go under this heading.
  void group(std::string heading, bool chooses_cases = false);

  Setting& add(const std::string& name, const std::string& value_name, const std::string& help,
               std::function<void(const std::string&)> parse);
  void repeated(const std::string& name, const std::string& value_name,
                std::vector<std::string>& target, const std::string& help);

  template <typename Target>
  Setting& text(const std::string& name, const std::string& value_name, Target& target,
                const std::string& help) {
    return add(name, value_name, help, [&target](const std::string& text) { target = text; });
  }

  template <typename Target>
  void toggle(const std::string& name, Target& target, const std::string& help) {
    add(name, "", help, [=, &target](const std::string& text) { target = to_bool(name, text); });
  }

  template <typename Target>
  void integer(const std::string& name, Target& target, std::int64_t least, std::int64_t most,
               const std::string& help) {
    add(name, "N", help,
        [=, &target](const std::string& text) { target = to_integer(name, text, least, most); });
  }

  template <typename Target>
  void number(const std::string& name, Target& target, double least, double most,
              const std::string& help) {
    add(name, "X", help,
        [=, &target](const std::string& text) { target = to_number(name, text, least, most); });
  }

  [[nodiscard]] const std::vector<Setting>& all() const { return all_; }
  /// Throws InputError for an unknown name, a bad value, or a second value.
  void set(const std::string& name, const std::string& text);
  /// The settings that chose the cases, such as "--shard=1/2 --ranks=4".
  [[nodiscard]] std::string choices() const;

 private:
  static bool to_bool(const std::string& name, const std::string& text);
  static std::int64_t to_integer(const std::string& name, const std::string& text,
                                 std::int64_t least, std::int64_t most);
  static double to_number(const std::string& name, const std::string& text, double least,
                          double most);

  std::vector<Setting> all_;
  std::string group_;
  bool chooses_cases_ = false;
};

/// If `hooks` is given, --hook may be repeated, and its values go there.
void add_settings(Settings& settings, Target& to, std::vector<std::string>* hooks = nullptr);
void add_settings(Settings& settings, ScenarioOptions& to);
void add_settings(Settings& settings, CheckOptions& to);
void add_settings(Settings& settings, RunCommandOptions& to);
void add_settings(Settings& settings, TrainOptions& to);

}  // namespace gradrig::api
