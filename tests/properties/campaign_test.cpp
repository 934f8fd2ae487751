#include "properties/search/campaign.hpp"

#include "properties/bugs/catalogue.hpp"
#include "properties/search/budget.hpp"
#include "properties/search/coverage.hpp"
#include "sim/scenario/gradients.hpp"
#include "sim/subject/installation.hpp"
#include "tests/properties/planted.hpp"
#include "tests/support/suites.hpp"

namespace gradrig::test {
namespace {

CampaignReport search(const std::string& hook, const Campaign& asked) {
  HookSpec hook_spec(hook, bugs::compressors());
  const bool in_reference = bugs::backend().hooks.contains(hook_spec.compressor().name);
  const HookSubject subject{in_reference ? bugs::backend() : load_backend("cuda-emulated"),
                            std::move(hook_spec)};
  Campaign campaign = asked;
  campaign.cases = campaign.cases == 0 ? usual_cases(subject, campaign.overrides) : campaign.cases;
  return run_campaign(subject, campaign);
}

Counterexample counterexample_of(const PropertyReport& report) {
  if (!report.counterexample) {
    throw std::runtime_error(std::string(report.property->name) + " did not fail");
  }
  return *report.counterexample;
}

class Catalogue : public testing::TestWithParam<std::string> {};

TEST_P(Catalogue, ReproducesAndItsFixPasses) {
  const bugs::Reproduction result = reproduce(find_named("bug", GetParam(), bugs::catalogue()));
  EXPECT_TRUE(result.reproduced());
  EXPECT_TRUE(result.fix_passes());
}

TEST_P(Catalogue, IsFoundBlind) {
  EXPECT_EQ(search("bug-" + GetParam(), {.cases = 0, .fail_fast = true}).verdict(), Verdict::fail);
}

INSTANTIATE_TEST_SUITE_P(Bugs, Catalogue, testing::ValuesIn(names_of(bugs::catalogue())),
                         [](const auto& test) { return as_test_name(test.param); });

TEST(Shrinking, BringsAScrambledResidualDownToTheRebuildAlone) {
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    const Scenario found =
        counterexample_of(
            search("bug-rebuild-scrambles-residual",
                   {.seed = seed, .properties = {&property_named("conservation")}})["conservation"])
            .smallest.scenario;
    EXPECT_LE(found.ranks, 2) << seed;
    EXPECT_LE(found.model.parameters.size(), 2) << seed;
    EXPECT_LE(found.iterations, 3) << seed;
  }
}

TEST(Shrinking, KeepsTheSameFailure) {
  EXPECT_TRUE(same_failure(Violation(Symptom{"lost", "one"}), Violation(Symptom{"lost", "other"})));
  EXPECT_FALSE(same_failure(Violation(Symptom{"lost", "one"}), Violation(Symptom{"late", "one"})));
  // With no code, the words decide.
  EXPECT_TRUE(same_failure(Violation("rank 0's 'w' has 1,024 elements"),
                           Violation("rank 12's 'b.x' has 3 elements")));
  EXPECT_FALSE(same_failure(Violation("rank 0's calls differ in count"),
                            Violation("rank 0's calls differ in bucket")));

  // The smaller fault would take over if any failure would do.
  const Plant two_faults = afterwards([](Bucket&, Group& group, State&) {
    throw std::runtime_error(group.size() > 4 ? "many" : "few");
  });
  const Backend backend = planted(two_faults);
  std::set<int> ranks;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    // Only the second case, which is drawn at random.
    const Campaign campaign{.cases = 2, .seed = seed, .shard = {1, 2}};
    const Counterexample found =
        counterexample_of(run_campaign(subject_of(backend, "allreduce"), campaign)["shapes"]);
    ranks.insert(found.smallest.scenario.ranks);
    EXPECT_EQ(found.smallest.scenario.iterations, 1);
  }
  EXPECT_THAT(ranks, ElementsAre(1, 5));
}

TEST(Shrinking, CutsARecordedTrace) {
  Scenario whole = small_scenario();
  Trace trace;
  for (int iteration = 0; iteration < 6; ++iteration) {
    for (int rank = 0; rank < 4; ++rank) {
      for (int id = 0; id < std::ssize(whole.model.parameters); ++id) {
        const GradientKey key{iteration, rank, id};
        trace[key] = Tensor::zeros(DType::float32, whole.model.parameters[id].size());
        fill_gradient(whole, key, trace[key]);
      }
    }
  }
  const Backend backend = planted(results_times(0.5));
  const ScenarioOverrides recorded{
      .model = whole.model, .trace = std::make_shared<const Trace>(trace), .ranks = 4};
  const Scenario found =
      counterexample_of(run_campaign(subject_of(backend, "allreduce"),
                                     {.cases = 2, .overrides = recorded})["exactness"])
          .smallest.scenario;
  EXPECT_EQ(found.iterations, 1);
  EXPECT_EQ(found.model.parameters.size(), 1);
  EXPECT_EQ(found.trace->size(), found.ranks);
}

TEST(Diagnosis, NamesWhatTheFailureNeedsAndGroupsItsSymptoms) {
  const Backend backend = planted(afterwards([](Bucket& bucket, Group&, State&) {
    scale(bucket.buffer, bucket.buffer.dtype() == DType::bfloat16 ? 0.5 : 1);
  }));
  const CampaignReport report = run_campaign(subject_of(backend, "topk"), {.cases = 50});
  const std::vector<const PropertyReport*> failures = report.failures();
  ASSERT_GT(failures.size(), 1);
  EXPECT_THAT(counterexample_of(*failures.front()).needs, ElementsAre("bfloat16"));
  EXPECT_EQ(counterexample_of(*failures.front()).same_cause_as, nullptr);
  EXPECT_EQ(counterexample_of(report["formula"]).same_cause_as, failures.front()->property);
}

TEST(Diagnosis, SaysWhetherTwoRanksAreEnough) {
  const auto needs = [](int fewest, std::optional<int> ranks = {}) {
    const Backend backend = planted(afterwards([=](Bucket& bucket, Group& group, State&) {
      scale(bucket.buffer, group.size() >= fewest ? 0.5 : 1);
    }));
    return counterexample_of(
               run_campaign(subject_of(backend, "allreduce"),
                            {.cases = 20, .overrides = {.ranks = ranks}})["exactness"])
        .needs;
  };
  EXPECT_THAT(needs(2), ElementsAre("a second rank"));
  EXPECT_THAT(needs(2, 6), ElementsAre("a second rank"));
  EXPECT_THAT(needs(5), ElementsAre("so many ranks"));
}

TEST(Search, GivesOneReportWhateverTheThreads) {
  const CampaignReport one =
      search("torch-powersgd:guard=false", {.cases = 300, .seed = 5, .threads = 1});
  const CampaignReport many =
      search("torch-powersgd:guard=false", {.cases = 300, .seed = 5, .threads = 4});
  EXPECT_EQ(one.met, many.met);
  for (const PropertyReport& row : one.properties) {
    const PropertyReport& other = many[row.property->name];
    EXPECT_EQ(row.cases, other.cases);
    EXPECT_TRUE(!row.counterexample || counterexample_of(row).smallest.scenario ==
                                           counterexample_of(other).smallest.scenario);
  }
  EXPECT_NE(one.met, search("torch-powersgd:guard=false", {.cases = 300, .seed = 6}).met);
}

TEST(Search, MeetsEveryCoveragePoint) {
  const CampaignReport report = search(
      "allreduce",
      {.cases = 2000, .properties = {&property_named("shapes")}, .overrides = {.steady = true}});
  for (std::size_t i = 0; i < report.met.size(); ++i) {
    EXPECT_GT(report.met[i], 0) << coverage_points()[i].name;
  }
  EXPECT_EQ(report.compressed, 0);
}

TEST(Search, KeepsThePinsInEveryCaseAndWhileShrinking) {
  const ScenarioOverrides overrides{.dtype = DType::bfloat16,
                                    .ranks = 5,
                                    .ddp = DdpVersion::v1_8,
                                    .events = {resume_event(3)},
                                    .schedule = Schedule::ordered};
  const CampaignReport report =
      search("bug-resume-from-rank0", {.cases = 50, .overrides = overrides});
  EXPECT_TRUE(overrides.hold_in(counterexample_of(report["conservation"]).smallest.scenario));
  for (const auto& [name, count] :
       {std::pair("resume", 50), {"overlapped", 0}, {"float32", 0}, {"ddp-1.8", 50}}) {
    EXPECT_EQ(report.met[&find_named("", name, coverage_points()) - coverage_points().data()],
              count)
        << name;
  }
}

TEST(Search, WaitsForAWarmUpAndRefusesTheHookAsGiven) {
  EXPECT_GT(search("powersgd:start_iter=20", {.cases = 20}).compressed, 10);
  const CampaignReport refused = search("torch-powersgd:start_iter=1", {.cases = 20});
  EXPECT_EQ(refused.verdict(), Verdict::unsupported);
  EXPECT_THAT(refused.refusal, HasSubstr("start_powerSGD_iter > 1"));
}

TEST(Sharpness, ALeakOfATenthOfAPerCentInFloat32IsFound) {
  const Backend backend = planted(leak(0.001));
  const CampaignReport report = run_campaign(
      subject_of(backend, "powersgd"), {.fail_fast = true, .overrides = {.dtype = DType::float32}});
  EXPECT_EQ(report["conservation"].verdict(), Verdict::fail);
}

TEST(Sharpness, OneDroppedRankOf64InBfloat16IsFoundWithNoPins) {
  const Backend backend = planted([](Hook& sound, Bucket& bucket, Group& group, State&) {
    if (group.size() == 64 && group.rank() == 41 && bucket.buffer.dtype() == DType::bfloat16) {
      bucket.buffer.fill(0);
    }
    return sound.reduce(bucket, group);
  });
  const HookSubject subject = subject_of(backend, "allreduce");
  EXPECT_EQ(
      run_campaign(subject, {.cases = usual_cases(subject, {}), .fail_fast = true})["exactness"]
          .verdict(),
      Verdict::fail);
}

/// Whether, within some seeds, `property` fails on PyTorch's hook in a case that looks like this.
bool found_in_pytorch(const char* property, const std::string& message,
                      const std::function<bool(const Scenario&)>& looks_right) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    const auto found =
        search("torch-powersgd:guard=false",
               {.cases = 0, .seed = seed, .properties = {&property_named(property)}})[property]
            .counterexample;
    if (found && std::string(found->failure.violation.what()).find(message) != std::string::npos &&
        looks_right(found->smallest.scenario)) {
      return true;
    }
  }
  return false;
}

TEST(Search, FindsEachFaultOfPyTorchsHook) {
  const auto any = [](const Scenario&) { return true; };
  const auto calm = [](const Scenario& s) {
    return s.events.empty() && s.pattern == Pattern::normal;
  };
  const auto resumed = [](const Scenario& s) { return s.has("resume"); };
  const auto only = [](const char* kind) {
    return [kind](const Scenario& s) { return s.events.size() == 1 && s.events[0].kind == kind; };
  };
  EXPECT_TRUE(found_in_pytorch("shapes", "but its residual has", calm));
  EXPECT_TRUE(found_in_pytorch("conservation", "result + new residual", calm));
  EXPECT_TRUE(found_in_pytorch("resume", "only after a resume", resumed));
  EXPECT_TRUE(found_in_pytorch("finite", "the result is not finite", only("zeros")));
  EXPECT_TRUE(found_in_pytorch("delivery", "gets no update", only("zeros")));
  EXPECT_TRUE(found_in_pytorch("overflow", "in range again", only("inf")));
  EXPECT_TRUE(found_in_pytorch("collectives", "differ in bucket", any));
  EXPECT_TRUE(found_in_pytorch("collectives", "no worker is free", any));
  EXPECT_TRUE(found_in_pytorch("shapes", "is a scalar", any));
}

TEST(Campaign, InterruptedAtOnceKnowsNothing) {
  const std::atomic<bool> raised = true;
  const CampaignReport report =
      run_campaign(subject_of(reference::backend(), "powersgd"), {.interruption = &raised});
  EXPECT_EQ(report["conservation"].verdict(), Verdict::inconclusive);
}

}  // namespace

}  // namespace gradrig::test
