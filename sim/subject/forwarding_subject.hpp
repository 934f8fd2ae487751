#pragma once

#include <gradrig/subject.hpp>

namespace gradrig {

/// The base of a subject that wraps another, and changes only some of what it does.
class ForwardingSubject : public Subject {
 public:
  explicit ForwardingSubject(const Subject& inner) : inner_(inner) {}

  [[nodiscard]] std::string name() const override { return inner_.name(); }
  [[nodiscard]] std::string backend() const override { return inner_.backend(); }
  [[nodiscard]] Capabilities capabilities() const override { return inner_.capabilities(); }
  [[nodiscard]] std::unique_ptr<Run> start(const Scenario& scenario,
                                           const RunOptions& options) const override {
    return inner_.start(scenario, options);
  }
  [[nodiscard]] Guarantees guarantees(const Scenario& scenario, const BucketLayout& bucket,
                                      int iteration) const override {
    return inner_.guarantees(scenario, bucket, iteration);
  }
  [[nodiscard]] std::vector<Option> open_options() const override { return inner_.open_options(); }
  [[nodiscard]] std::shared_ptr<const Subject> with_options(
      const std::string& name) const override {
    return inner_.with_options(name);
  }
  [[nodiscard]] std::set<std::int64_t> constants() const override { return inner_.constants(); }
  [[nodiscard]] UnreachedCode unreached() const override { return inner_.unreached(); }
  [[nodiscard]] std::shared_ptr<const Subject> reference() const override {
    return inner_.reference();
  }

 private:
  const Subject& inner_;
};

}  // namespace gradrig
