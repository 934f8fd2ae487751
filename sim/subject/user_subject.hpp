#pragma once

#include <memory>

#include "sim/subject/forwarding_subject.hpp"

namespace gradrig {

/// A user's own subject, whose steps are not trusted. A malformed step becomes a fault, and each
/// bucket's input is made again from the scenario, in case the subject has written over it.
class UserSubject final : public ForwardingSubject {
 public:
  explicit UserSubject(std::shared_ptr<const Subject> inner)
      : ForwardingSubject(*inner), owner_(std::move(inner)) {}

  [[nodiscard]] std::unique_ptr<Run> start(const Scenario& scenario,
                                           const RunOptions& options) const override;
  [[nodiscard]] std::shared_ptr<const Subject> with_options(const std::string& name) const override;

 private:
  std::shared_ptr<const Subject> owner_;
};

}  // namespace gradrig
