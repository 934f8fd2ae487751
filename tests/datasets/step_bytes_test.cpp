#include "datasets/formats/step_bytes.hpp"

#include "datasets/formats/counterexample.hpp"
#include "properties/bugs/catalogue.hpp"
#include "sim/subject/forwarding_subject.hpp"
#include "tests/support/subjects.hpp"

namespace gradrig::test {
namespace {

/// Its scenario and its steps travel as bytes, as they would to and from a worker process.
class ThroughBytes final : public ForwardingSubject {
 public:
  using ForwardingSubject::ForwardingSubject;

  [[nodiscard]] std::unique_ptr<Run> start(const Scenario& scenario,
                                           const RunOptions& options) const override {
    auto run = std::make_unique<Own>();
    run->scenario =
        parse_counterexample(counterexample_text({"", "", "", "", "", 0, scenario})).scenario;
    run->inner = ForwardingSubject::start(run->scenario, options);
    return run;
  }

 private:
  struct Own final : Run {
    Step next(const StepInput& input) override { return unpack_step(pack(inner->next(input))); }

    Scenario scenario;
    std::unique_ptr<Run> inner;
  };
};

std::vector<std::string> outcomes_of(const Scenario& scenario, const Subject& subject) {
  std::vector<std::string> all;
  for (const Finding& finding : examine(scenario, subject).findings) {
    all.push_back(std::to_string(finding.tally.checked));
    if (const std::optional<Failure>& failure = finding.failure) {
      all.emplace_back(failure->violation.what());
      all.insert(all.end(), failure->violation.details.begin(), failure->violation.details.end());
    }
  }
  return all;
}

TEST(StepBytes, HoldAllThatThePropertiesNeed) {
  for (const bugs::Bug& bug : bugs::catalogue()) {
    if (bug.plant && bug.scenario.model.size() < 10'000) {
      const HookSubject subject(bugs::backend(), HookSpec(bug.faulty_hook(), bugs::compressors()));
      EXPECT_EQ(outcomes_of(bug.scenario, ThroughBytes(subject)),
                outcomes_of(bug.scenario, subject))
          << bug.name;
    }
  }
}

TEST(StepBytes, LeaveLargeTensorsUncopied) {
  Step step;
  const Tensor large = Tensor::zeros(DType::float16, 100'000);
  step.ranks.emplace_back().buckets.push_back({Tensor::zeros(DType::float32, 3), large});
  const Packed packed = pack(step);
  EXPECT_LT(packed.bytes.size(), 1000);
  const BucketRecord back = unpack_step(packed).ranks[0].buckets[0];
  EXPECT_EQ(back.input.size(), 3);
  EXPECT_EQ(back.result.data(), large.data());
  EXPECT_EQ(back.result.dtype(), DType::float16);
}

TEST(StepBytes, ThatEndEarlyAreRefused) {
  const std::string bytes = pack(Step()).bytes;
  EXPECT_THROW(unpack_step({bytes.substr(0, bytes.size() - 1)}), std::runtime_error);
}

}  // namespace
}  // namespace gradrig::test
