#pragma once

#include <gradrig/state.hpp>

#include "sim/scenario/scenario.hpp"

namespace gradrig {

/// A trace file's contents.
struct Recording {
  /// With the model, the ranks, the iterations and the trace filled in.
  Scenario scenario;
  /// What the reader had to assume, for the user.
  std::vector<std::string> notes;
};

/// Throws InputError.
void require_within_limits(std::int64_t iteration, std::int64_t rank, std::size_t parameters);

/// Collects the gradients of a trace in any format, and checks that they fit together.
/// Everything here throws InputError.
class RecordingBuilder {
 public:
  explicit RecordingBuilder(std::function<void()> evict = {}) { trace_.evict = std::move(evict); }

  /// Fixes the registration order. Otherwise parameters are numbered as they first appear.
  void declare(const std::vector<std::string>& names);
  void add(std::int64_t iteration, std::int64_t rank, const Parameter& parameter, Tensor gradient);
  /// With no ready order, the last parameter is ready first.
  Recording finish(const std::optional<std::vector<std::string>>& ready_order);

 private:
  int id_of(const std::string& name);

  bool declared_ = false;
  ByName<int> ids_;
  std::vector<std::optional<Parameter>> parameters_;
  Trace trace_;
};

}  // namespace gradrig
