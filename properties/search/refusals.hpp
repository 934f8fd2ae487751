#pragma once

#include "properties/search/search.hpp"

namespace gradrig {

/// The cases that a subject would not run, by the wording of its reason.
class Refusals {
 public:
  void add(const UnsupportedError& error, const Case* value = nullptr);
  void add(const Refusals& other);

  [[nodiscard]] std::int64_t count() const;
  /// One case may be refused for a reason of its own, such as its dtype. Empty if there is none.
  [[nodiscard]] std::string commonest() const;
  /// Where the subject's own code has refused, experiments show what it cannot take.
  void report_to(Search& search) const;

 private:
  struct Entry {
    std::string text;
    std::optional<Case> value;  ///< If the subject's own code refused it.
    std::int64_t count = 0;
  };

  std::map<std::string, Entry> entries_;
};

}  // namespace gradrig
