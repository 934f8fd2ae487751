// The inputs of a run: a model, a job and its gradients.
#pragma once

#include <compare>
#include <functional>
#include <gradrig/layout.hpp>
#include <gradrig/tensor.hpp>
#include <map>
#include <memory>
#include <optional>

namespace gradrig {

struct Parameter {
  std::string name;
  Shape shape;
  DType dtype = DType::float32;

  [[nodiscard]] std::int64_t size() const;
  [[nodiscard]] std::int64_t bytes() const { return size() * traits(dtype).bytes; }

  bool operator==(const Parameter&) const = default;
};

struct Model {
  /// In registration order. A parameter's id is its position here.
  std::vector<Parameter> parameters;
  /// The ids, in the order in which the backward pass finishes their gradients.
  std::vector<int> ready_order;

  /// A model whose backward pass runs from the last parameter to the first.
  static Model sequential(std::vector<Parameter> parameters);

  [[nodiscard]] std::int64_t size() const;
  [[nodiscard]] std::int64_t bytes() const;

  bool operator==(const Model&) const = default;
};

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

  /// Set if the tensors are mapped from a large file. Releases the pages read so far.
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
  exact_sums,      ///< Small integers on two ranks for each element, and zeros on all others.
  limits,          ///< The same on all ranks, and just below a limit of some dtype.
  heavy_tailed,    ///< Magnitudes spread evenly over 20 powers of two.
};

/// A wildcard in an event's position: every iteration, rank or parameter.
inline constexpr int kEvery = -1;

/// Something that happens during a run. `gradrig check --help` lists the kinds.
struct Event {
  std::string kind;  ///< Such as "resume", "no-sync", "unused", "zeros", "inf" or "nan".
  GradientKey where{kEvery, kEvery, kEvery};
  double value = 0;  ///< For "no-sync": the backward passes under no_sync in each iteration.

  [[nodiscard]] bool covers(const GradientKey& key) const;
  bool operator==(const Event&) const = default;
};

enum class Schedule : std::uint8_t {
  ordered,     ///< A rank's bucket runs to its end before the next begins.
  overlapped,  ///< Later buckets start while earlier ones wait, and continue on a pool of workers.
};

/// Plain data that, with a subject, fixes a run bit for bit.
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
  std::vector<Event> events{};

  Schedule schedule = Schedule::ordered;
  int workers = 2;  ///< Per rank, under the overlapped schedule. Gloo has 2.
  std::uint64_t seed = 0;
  /// Chooses another order of the ranks and buckets, with the same gradients.
  std::uint64_t interleaving = 0;
  /// Runs the buckets one after another, whatever the schedule, and changes nothing else.
  bool serialised = false;

  [[nodiscard]] Schedule bucket_order() const { return serialised ? Schedule::ordered : schedule; }

  [[nodiscard]] bool has(std::string_view event_kind) const;
  /// Whether the hooks are saved, and loaded into a fresh DDP, before this iteration.
  [[nodiscard]] bool resumes_at(int iteration) const;
  /// Backward passes under no_sync at the start of each iteration. They add up locally.
  [[nodiscard]] int no_sync() const;
  [[nodiscard]] bool uses(const GradientKey& key) const;
  /// DDP gives a parameter no gradient if no rank used it.
  [[nodiscard]] bool any_rank_uses(int iteration, int parameter) const;

  bool operator==(const Scenario&) const = default;
};

}  // namespace gradrig
