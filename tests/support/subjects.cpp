#include "tests/support/subjects.hpp"

#include "sim/subject/host_cluster.hpp"

namespace gradrig::test {
namespace {

class BodyHook final : public Hook {
 public:
  BodyHook(const HookSetup& setup, Body body) : setup_(setup), body_(std::move(body)) {}
  Task reduce(Bucket& bucket, Group& group) override { return body_(bucket, group, setup_); }

 private:
  HookSetup setup_;
  Body body_;
};

}  // namespace

Scenario small_scenario(DType dtype) {
  return {
      .model = Model::sequential({{"a", {8, 8}, dtype}, {"b", {6, 10}, dtype}, {"c", {4}, dtype}}),
      .iterations = 4};
}

std::vector<Step> steps_of(const Scenario& scenario, const Subject& subject) {
  Simulation simulation(scenario, subject);
  std::vector<Step> steps;
  while (!simulation.done()) {
    steps.push_back(simulation.step());
  }
  return steps;
}

Tensor result_of(const Step& step, std::string_view parameter) {
  for (const BucketLayout& bucket : *step.layout) {
    for (const Slot& slot : bucket.slots) {
      if (slot.name == parameter) {
        return step.ranks[0].buckets[bucket.index].result.slice(slot.offset, slot.size);
      }
    }
  }
  throw std::out_of_range("no such parameter");
}

HookFactory hook_of(const Body& body) { return factory<BodyHook>(body); }

TestSubject::TestSubject(const Body& body, Contract contract, const Backend* host)
    : compressors_{{"test", "", {}, std::move(contract)}},
      backend_{
          "test", {{"test", hook_of(body)}}, {}, host == nullptr ? connect_host : host->connect} {}

}  // namespace gradrig::test
