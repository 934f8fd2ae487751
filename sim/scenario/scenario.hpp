#pragma once

#include <algorithm>
#include <array>
#include <gradrig/scenario.hpp>

#include "sim/base/text.hpp"
#include "sim/scenario/model.hpp"

namespace gradrig {

/// The key in the trace, or in the seeded pattern, of one of an iteration's backward passes. Each
/// pass under no_sync takes one of a trace's iterations.
GradientKey source_of(const Scenario& scenario, GradientKey key, int pass);

/// The backward passes that a trace holds.
int passes_in(const Trace& trace);

/// The words for an enum's values, in flags and in files.
template <typename Enum>
inline constexpr std::array<std::string_view, 0> kWords{};
template <>
inline constexpr auto kWords<DdpVersion> = std::to_array<std::string_view>({"2.x", "1.8"});
template <>
inline constexpr auto kWords<Schedule> = std::to_array<std::string_view>({"ordered", "overlapped"});
template <>
inline constexpr auto kWords<Pattern> = std::to_array<std::string_view>(
    {"normal", "low-rank", "constant", "tied", "one-hot", "sparse", "small-integers", "tiny",
     "huge", "rank-offsets", "exact-sums", "limits", "heavy-tailed"});

template <typename Enum>
  requires(!kWords<Enum>.empty())
std::string_view name_of(Enum value) {
  return kWords<Enum>[static_cast<std::size_t>(value)];
}

/// Throws InputError, which calls the word an unknown `kind`.
template <typename Enum>
Enum parse_word(std::string_view kind, std::string_view word) {
  const auto& words = kWords<Enum>;
  const auto found = std::ranges::find(words, word);
  if (found == words.end()) {
    throw InputError(unknown_name(kind, word, {words.begin(), words.end()}));
  }
  return static_cast<Enum>(found - words.begin());
}

/// Throws InputError for a scenario past a limit, or one that real DDP would reject.
void validate(const Scenario& scenario);
bool is_valid(const Scenario& scenario);

}  // namespace gradrig
