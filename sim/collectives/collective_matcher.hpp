#pragma once

#include <gradrig/fault.hpp>
#include <optional>
#include <string>

#include "sim/collectives/communicator.hpp"
#include "sim/subject/backend.hpp"

namespace gradrig {

/// The scheduler's matching, for ranks in separate processes. Before each collective, and at the
/// end of each step, every rank announces what it is doing. So all ranks learn of a mismatch or a
/// failure together, and none is left waiting.
class CollectiveMatcher final : public Transport {
 public:
  CollectiveMatcher(Communicator& peers, Transport& inner) : peers_(peers), inner_(inner) {}

  [[nodiscard]] std::string_view name() const override { return inner_.name(); }
  /// Throws FaultError unless every rank makes the same call.
  void execute(const Call& call, std::span<const Operands> operands) override;
  /// Takes this rank's fault, and returns the job's.
  std::optional<Fault> end_step(const std::optional<Fault>& own, bool is_last);

 private:
  struct Status;
  void observe(Status own, const std::string& text);

  Communicator& peers_;
  Transport& inner_;
  std::size_t calls_ = 0;  ///< The calls so far in this step.
  std::optional<Fault> agreed_;
};

}  // namespace gradrig
