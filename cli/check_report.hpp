#pragma once

#include <map>

#include "cli/arguments.hpp"
#include "cli/json.hpp"
#include "cli/junit.hpp"
#include "properties/search/campaign.hpp"

namespace gradrig::cli {

/// A finished `check`, and its forms of output.
struct CheckReport {
  const Arguments& arguments;
  const Subject& subject;
  const Campaign& campaign;
  CampaignReport found;
  /// Where each failed property's counterexample was saved.
  std::map<const Property*, std::string> files{};

  /// How many cases ran, where, and how many compressed.
  [[nodiscard]] std::string extent() const;
  [[nodiscard]] std::string conclusion() const;
  /// What a pass must not hide.
  [[nodiscard]] std::string caveat() const;
  /// Empty if the property has no saved counterexample.
  [[nodiscard]] std::string replay_command(const Property* property) const;

  void print() const;
  [[nodiscard]] Json json() const;
  void add_to(Junit& junit) const;
};

std::string remark_on(const PropertyReport& row);

}  // namespace gradrig::cli
