#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <functional>
#include <gradrig/tensor.hpp>
#include <map>
#include <optional>
#include <set>

#include "sim/scenario/model.hpp"
#include "sim/base/text.hpp"

namespace gradrig {

struct DdpSettings {
  DdpVersion version = DdpVersion::v2;
  std::optional<double> bucket_cap_mb{};
  std::optional<double> first_bucket_mb{};
  bool static_graph = false;
  bool find_unused_parameters = false;

  bool operator==(const DdpSettings&) const = default;
};

/// Names one rank's gradient of one parameter in one iteration.
struct GradientKey {
  int iteration = 0;
  int rank = 0;
  int parameter = 0;

  auto operator<=>(const GradientKey&) const = default;
};

/// Recorded gradients. A missing key is a parameter that the rank did not use.
struct Trace : std::map<GradientKey, Tensor> {
  using map::map;

  /// If they are mapped from a large file: gives back the memory of those read so far.
  std::function<void()> evict;
};

enum class Pattern : std::uint8_t {
  normal,
  low_rank,  ///< Of rank 1 or 2, with factors that all ranks and iterations share.
  constant,  ///< One value throughout.
  tied,      ///< One magnitude, with random signs.
  one_hot,
  sparse,
  small_integers,  ///< From -4 to 4: their sums are exact in every dtype.
  tiny,            ///< Around the dtype's smallest normal value.
  huge,            ///< Up to the dtype's largest value.
  rank_offsets,    ///< Steady, and different on each rank.
};

/// In an event's place: every iteration, rank or parameter.
inline constexpr int kEvery = -1;

/// Something that happens to gradients.
struct Event {
  enum class Kind : std::uint8_t {
    unused,    ///< The rank's backward pass leaves the parameter out.
    zeros,     ///< The whole gradient.
    infinity,  ///< One element.
    nan,       ///< One element.
  };
  Kind kind = Kind::zeros;
  GradientKey where;

  [[nodiscard]] bool covers(const GradientKey& key) const;
  bool operator==(const Event&) const = default;
};

enum class Schedule : std::uint8_t {
  ordered,     ///< A rank's bucket runs to its end before the next begins.
  overlapped,  ///< Later buckets start while earlier ones wait, and continue on a pool of workers.
};

/// Plain data that, with a hook and a back end, fixes a run bit for bit.
struct Scenario {
  Model model;
  int ranks = 2;
  int iterations = 3;
  DdpSettings ddp{};

  /// Gradients come from the trace if there is one, and else from the pattern and the seed.
  std::shared_ptr<const Trace> trace{};
  Pattern pattern = Pattern::normal;
  /// Every iteration has the first one's gradients.
  bool steady = false;
  /// Backward passes under no_sync at the start of each iteration. They add up locally. Each takes
  /// one of a trace's iterations.
  int no_sync = 0;
  std::vector<Event> events{};
  /// Before these iterations the hooks are saved, and loaded into a fresh DDP.
  std::set<int> resumes{};

  Schedule schedule = Schedule::ordered;
  int workers = 2;  ///< Per rank, under the overlapped schedule. Gloo has 2.
  std::uint64_t seed = 0;
  /// Chooses another order of the ranks and buckets, with the same gradients.
  std::uint64_t interleaving = 0;
  /// Runs the buckets one after another, whatever the schedule, and changes nothing else.
  bool serialised = false;

  [[nodiscard]] Schedule bucket_order() const { return serialised ? Schedule::ordered : schedule; }

  /// The key in the trace, or in the seeded pattern, of one of an iteration's backward passes.
  [[nodiscard]] GradientKey source(GradientKey key, int pass) const;
  [[nodiscard]] bool uses(const GradientKey& key) const;
  /// DDP gives a parameter no gradient if no rank used it.
  [[nodiscard]] bool any_rank_uses(int iteration, int parameter) const;

  bool operator==(const Scenario&) const = default;
};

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
inline constexpr auto kWords<Pattern> =
    std::to_array<std::string_view>({"normal", "low-rank", "constant", "tied", "one-hot", "sparse",
                                     "small-integers", "tiny", "huge", "rank-offsets"});
template <>
inline constexpr auto kWords<Event::Kind> =
    std::to_array<std::string_view>({"unused", "zeros", "inf", "nan"});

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
