#pragma once

#include "properties/bugs/catalogue.hpp"

namespace gradrig::bugs {

/// A fault, written as a wrapper of a correct hook. It shares that hook's state.
class Variant : public Hook {
 public:
  Variant(const HookSetup& setup, const HookFactory& sound) : setup_(setup), sound_(sound(setup)) {}

 protected:
  [[nodiscard]] State& state() const { return setup_.state; }
  [[nodiscard]] Hook& sound() const { return *sound_; }
  [[nodiscard]] const Options& options() const { return setup_.options; }
  /// Whether PowerSGD's warm-up is over.
  [[nodiscard]] bool compressing() const {
    return state().counter("iteration") >= options().integer("start_iter");
  }

 private:
  HookSetup setup_;
  std::unique_ptr<Hook> sound_;
};

template <typename T>
HookFactory plant(const HookFactory& sound) {
  return factory<T>(sound);
}

/// A model of the given names and shapes, with the last ready first, on two ranks.
inline Scenario scenario_of(std::vector<Parameter> parameters, int iterations,
                            DdpSettings ddp = {}) {
  return {.model = Model::sequential(std::move(parameters)), .iterations = iterations, .ddp = ddp};
}

/// Two small matrices and a vector: one bucket, which the rebuild reverses.
inline std::vector<Parameter> small_model(DType dtype = DType::float32) {
  return {{"a", {8, 8}, dtype}, {"b", {6, 10}, dtype}, {"c", {4}, dtype}};
}

/// For a fault that is a whole new hook, or a subclass that overrides part of the correct one.
template <typename T, auto... Arguments>
HookFactory replace_by(const HookFactory& /*sound*/) {
  return factory<T>(Arguments...);
}

std::vector<Bug> rebuild_bugs();
std::vector<Bug> numerics_bugs();
std::vector<Bug> cast_bugs();
std::vector<Bug> callback_bugs();
std::vector<Bug> codec_bugs();
std::vector<Bug> large_job_bugs();

}  // namespace gradrig::bugs
