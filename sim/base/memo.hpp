#pragma once

#include <optional>
#include <tuple>

namespace gradrig {

/// Caches the latest result of a pure function, for calls that every rank repeats in turn.
template <typename Value, typename... Keys>
class Memo {
 public:
  template <typename Make>
  const Value& operator()(const Make& make, const Keys&... keys) {
    if (!keys_ || *keys_ != std::tie(keys...)) {
      value_ = make();
      keys_.emplace(keys...);
    }
    return value_;
  }

 private:
  std::optional<std::tuple<Keys...>> keys_;
  Value value_;
};

}  // namespace gradrig
