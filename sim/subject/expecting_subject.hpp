#pragma once

#include "sim/subject/forwarding_subject.hpp"

namespace gradrig {

/// A black box that is held to more than was declared of it.
class ExpectingSubject final : public ForwardingSubject {
 public:
  ExpectingSubject(std::shared_ptr<const Subject> inner, const Expectations& more)
      : ForwardingSubject(*inner), owner_(std::move(inner)), more_(more) {}

  [[nodiscard]] Capabilities capabilities() const override {
    Capabilities all = ForwardingSubject::capabilities();
    all.expected.error_feedback |= more_.error_feedback;
    all.expected.lossless |= more_.lossless;
    return all;
  }

 private:
  std::shared_ptr<const Subject> owner_;
  Expectations more_;
};

}  // namespace gradrig
