// The kinds of event. Each file in events/ registers its own, with no change elsewhere: flags,
// Python's keywords, the search, shrinking and saved counterexamples all use this list.
#pragma once

#include <span>

#include "sim/base/rng.hpp"
#include "sim/scenario/scenario.hpp"

namespace gradrig {

struct EventType {
  /// What one event applies to. A scenario's events are sorted in this order.
  enum class Scope : std::uint8_t {
    gradient,   ///< `--NAME-at ITERATION/RANK/PARAMETER`
    rank,       ///< `--NAME-at ITERATION/RANK`
    iteration,  ///< `--NAME-at ITERATION`
    run,        ///< `--NAME VALUE`. There is at most one, and a value of 0 is none.
  };

  std::string name;
  Scope scope;
  int position;  ///< Types are generated and listed in this order.
  std::string help;
  std::string coverage_name;  ///< The name under which `check` counts the cases with such an event.

  // All of these are optional.
  /// Adds events to a generated case, whose hook starts to compress at `first_compressed`.
  void (*generate)(Rng& rng, Scenario& scenario, int first_compressed) = nullptr;
  /// Simpler events that shrinking may try, besides removing the event.
  std::vector<Event> (*simpler)(const Event& event) = nullptr;
  /// Changes a gradient that the event covers.
  void (*apply)(const Scenario& scenario, const Tensor& gradient) = nullptr;
  /// Throws InputError for an invalid scenario. Called even if it has no such event.
  void (*validate)(const Scenario& scenario) = nullptr;
  /// By default, the name and the place.
  std::string (*describe)(const Event& event) = nullptr;
  std::string hint{};      ///< What to look for when a failure needs such an event.
  bool lasts = false;      ///< Whether `apply` also changes the gradients of all later iterations.
  bool overflows = false;  ///< Whether it makes a gradient inf or NaN.
  bool needs_model = false;  ///< Whether it needs a real model, which only PyTorch code has.

  /// The command-line flag, without its leading dashes.
  [[nodiscard]] std::string flag() const { return scope == Scope::run ? name : name + "-at"; }
  [[nodiscard]] bool has_place() const { return scope == Scope::gradient || scope == Scope::rank; }
};

void register_all(std::vector<EventType>& all);

std::span<const EventType> event_types();
/// Throws InputError for an unknown kind.
const EventType& type_of(const Event& event);

/// Inserts the event in sorted order. A whole-run event replaces any other of its kind.
void add_event(Scenario& scenario, const Event& event);

bool has_overflow_event(const Scenario& scenario);

/// The value of the whole-run event of this kind. 0 if there is none.
double value_of(const Scenario& scenario, std::string_view kind);

std::string describe(const Event& event, const Model& model);

/// A shrinker: the same event one iteration earlier, but not before `First`.
template <int First>
std::vector<Event> one_iteration_earlier(const Event& event) {
  Event earlier = event;
  return --earlier.where.iteration >= First ? std::vector{earlier} : std::vector<Event>();
}

inline Event resume_event(int iteration) { return {"resume", {iteration, kEvery, kEvery}}; }
/// This iteration's loss scale divided by the previous one's.
double loss_scale_change(const Scenario& scenario, int iteration);
inline Event no_sync_event(int passes) { return {.kind = "no-sync", .value = 1.0 * passes}; }

}  // namespace gradrig
