#pragma once

#include <gradrig/subject.hpp>

#include "sim/subject/hook_spec.hpp"

namespace gradrig {

/// A C++ hook on a back end, under gradrig's simulation of DistributedDataParallel.
class HookSubject final : public Subject {
 public:
  struct Placement {
    std::string transport{};  ///< Empty for the back end's own choice.
    /// If set, this process runs only its own rank, whose records stand in rank 0's place.
    Communicator* peers = nullptr;
    const Backend* reference = nullptr;  ///< Where the hook's other implementation may be.
    RaceDetection race_detection = RaceDetection::every_launch;
  };

  HookSubject(const Backend& backend, HookSpec spec) : backend_(backend), spec_(std::move(spec)) {}
  HookSubject(const Backend& backend, HookSpec spec, Placement placement)
      : backend_(backend), spec_(std::move(spec)), placement_(std::move(placement)) {}

  [[nodiscard]] std::string name() const override { return spec_.text(); }
  [[nodiscard]] std::string backend() const override { return backend_.name; }
  [[nodiscard]] Capabilities capabilities() const override;
  [[nodiscard]] std::unique_ptr<Run> start(const Scenario& scenario,
                                           const RunOptions& options) const override;
  [[nodiscard]] Guarantees guarantees(const Scenario& scenario, const BucketLayout& bucket,
                                      int iteration) const override;
  [[nodiscard]] std::vector<Option> open_options() const override;
  [[nodiscard]] std::shared_ptr<const Subject> with_options(const std::string& name) const override;
  [[nodiscard]] std::set<std::int64_t> constants() const override;
  [[nodiscard]] std::shared_ptr<const Subject> reference() const override;

 private:
  const Backend& backend_;
  HookSpec spec_;
  Placement placement_;
};

}  // namespace gradrig
