#pragma once

#include "properties/search/search.hpp"

namespace gradrig {

/// The cases that a subject would not run, by the wording of its reason.
class Refusals {
 public:
  void add(const UnsupportedError& error, const Case* value = nullptr);
  void add(const Refusals& other);

  [[nodiscard]] std::int64_t count() const;
  /// The most frequent reason, since one case may be refused for its own, such as its dtype. Empty
  /// if none was refused.
  [[nodiscard]] std::string commonest() const;
  /// Reports the refusals. For those by the subject's own code, experiments find the cause.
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
