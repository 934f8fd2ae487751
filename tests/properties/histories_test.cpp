#include <gradrig/random.hpp>

#include "properties/diff.hpp"
#include "reference/allreduce.hpp"
#include "reference/elementwise.hpp"
#include "tests/properties/planted.hpp"

// Each property that remembers earlier steps, or runs a second simulation, fails on a planted
// fault.

namespace gradrig::test {
namespace {

Scenario three_buckets(Schedule schedule) {
  Scenario scenario = small_scenario();
  scenario.ddp.bucket_cap_mb = 0;
  scenario.schedule = schedule;
  return scenario;
}

TEST(ScheduleProperty, CatchesAVariableThatBucketsInFlightShare) {
  const Plant shared = [](Hook& sound, Bucket& bucket, Group& group, State& state) -> Task {
    state.counter("current") = bucket.layout.index;
    co_await sound.reduce(bucket, group);
    scale(bucket.buffer, state.counter("current") == bucket.layout.index ? 1 : 2);
  };
  EXPECT_EQ(message_of(
                examine_planted("allreduce", shared, three_buckets(Schedule::ordered))["schedule"]),
            "pass");
  EXPECT_THAT(message_of(examine_planted("allreduce", shared,
                                         three_buckets(Schedule::overlapped))["schedule"]),
              HasSubstr("one after another"));
}

TEST(ScheduleProperty, CatchesAVariableThatRanksShare) {
  int latest = 0;
  const Plant shared = [&](Hook& sound, Bucket& bucket, Group& group, State&) -> Task {
    latest = group.rank();
    co_await sound.reduce(bucket, group);
    scale(bucket.buffer, 1 + latest);
  };
  const Examination examination =
      examine_planted("allreduce", shared, three_buckets(Schedule::ordered));
  EXPECT_THAT(message_of(examination["schedule"]), HasSubstr("the ranks run in another order"));
  EXPECT_EQ(message_of(examination["determinism"]), "pass");
}

TEST(Determinism, CatchesAResultThatOtherRunsChange) {
  int calls = 0;
  const Plant counts =
      afterwards([&](Bucket& bucket, Group&, State&) { scale(bucket.buffer, ++calls); });
  EXPECT_THAT(message_of(examine_planted("allreduce", counts)["determinism"]),
              HasSubstr("the same scenario runs again"));
}

TEST(Determinism, CatchesDrawsThatRanksDoNotShare) {
  const Plant own_seed = [](Hook& sound, Bucket& bucket, Group& group, State& state) {
    state.counter("seed_draws") += group.rank();
    return sound.reduce(bucket, group);
  };
  EXPECT_THAT(message_of(examine_planted("powersgd:warm_start=false", own_seed)["determinism"]),
              HasSubstr("differ from rank 0's"));
}

TEST(Finite, CatchesNanInTheStateAndSomethingFromNothing) {
  const Plant poison = afterwards(
      [](Bucket&, Group&, State& state) { state.put("spare", tensor_of({1, HUGE_VAL})); });
  EXPECT_THAT(message_of(examine_planted("allreduce", poison)["finite"]),
              HasSubstr("this state tensor is not finite"));

  Scenario zeros = small_scenario();
  zeros.events = {{"zeros", {0, kEvery, kEvery}}};
  const Plant dust = afterwards([](Bucket& bucket, Group&, State&) { bucket.buffer.fill(1e-30); });
  EXPECT_THAT(message_of(examine_planted("powersgd", dust, zeros)["finite"]),
              HasSubstr("a result that is not zero"));
}

TEST(Overflow, CatchesAnInfinityThatOneRankHides) {
  Scenario scenario = small_scenario();
  scenario.events = {{"inf", {1, 0, 1}}};
  const auto hidden_on = [&](int rank) {
    const Plant hide = afterwards([rank](Bucket& bucket, Group& group, State&) {
      if (group.rank() == rank) {
        bucket.buffer.fill(0);
      }
    });
    return message_of(examine_planted("allreduce", hide, scenario)["overflow"]);
  };
  EXPECT_THAT(hidden_on(1), HasSubstr("a loss scaler would miss it"));
  EXPECT_EQ(hidden_on(2), "pass");
}

Scenario steady(Scenario scenario, int iterations) {
  scenario.steady = true;
  scenario.iterations = iterations;
  return scenario;
}

TEST(Delivery, CatchesAHookThatSendsTooLittleThoughNothingIsLost) {
  const Plant hoard = afterwards([](Bucket& bucket, Group&, State& state) {
    for (const Slot& slot : bucket.layout.slots) {
      const Tensor result = bucket.buffer.slice(slot.offset, slot.size);
      const Tensor residual = state.at("residual/" + slot.name);
      compute(residual, residual, result,
              [](const Values& kept, const Values& sent) { return kept + (0.999 * sent); });
      scale(result, 0.001);
    }
  });
  Scenario scenario = steady(small_scenario(), 40);
  scenario.ranks = 1;
  EXPECT_THAT(message_of(examine_planted("powersgd", hoard, scenario)["delivery"]),
              HasSubstr("the norm of the mean residual"));
  EXPECT_EQ(message_of(examine_planted("powersgd", leak(0), scenario)["delivery"]), "pass");
  EXPECT_EQ(message_of(examine_planted("powersgd", leak(0), steady(scenario, 5))["delivery"]),
            "not-applicable");
}

// A true limit of the algorithm, which the contract states.
TEST(Delivery, IsNotPromisedWhereAWarmStartCanStarveADirection) {
  Scenario scenario = steady({Model::sequential({{"w", {2, 2}}})}, 50);
  scenario.trace = std::make_shared<const Trace>(
      Trace{{{0, 0, 0}, tensor_of({1, 0, 0, 0})}, {{0, 1, 0}, tensor_of({0, 0, 0, 8})}});
  scenario.events = {{"zeros", {0, 1, 0}}};
  const HookSubject warm = subject_of(reference::backend(), "powersgd:min_compression_rate=0");
  for (const Step& step : steps_of(scenario, warm)) {
    EXPECT_EQ(result_of(step, "w").values()[3], 0);
  }
  EXPECT_EQ(message_of(examine(scenario, warm)["delivery"]), "not-applicable");
  EXPECT_EQ(
      message_of(examine(
          scenario, subject_of(reference::backend(),
                               "powersgd:min_compression_rate=0,warm_start=false"))["delivery"]),
      "pass");
}

Scenario resumed() {
  Scenario scenario = small_scenario();
  scenario.events = {resume_event(2)};
  return scenario;
}

TEST(Resume, CatchesMemoryOutsideTheState) {
  Backend backend = reference::backend();
  backend.hooks["allreduce"] = [](const HookSetup& setup) {
    return hook_of(
        [calls = std::make_shared<int>()](Bucket& bucket, Group& group, const HookSetup&) {
          scale(bucket.buffer, ++*calls);
          return reference::average(bucket.buffer, group);
        })(setup);
  };
  EXPECT_THAT(message_of(examine(resumed(), subject_of(backend, "allreduce"))["resume"]),
              HasSubstr("kept alive"));
  EXPECT_EQ(message_of(examine(small_scenario(), subject_of(backend, "allreduce"))["resume"]),
            "not-applicable");
}

TEST(Resume, CatchesAHookThatResetsItsStateAsItIsBuilt) {
  Backend backend = reference::backend();
  backend.hooks["powersgd"] = [sound = backend.hooks["powersgd"]](const HookSetup& setup) {
    setup.state.counter("iteration") = 0;
    return sound(setup);
  };
  EXPECT_THAT(message_of(examine(resumed(), subject_of(backend, "powersgd"))["resume"]),
              HasSubstr("'iteration' does not come back"));
}

TEST(Resume, CatchesAResultThatFollowsTheLayoutAgainstTheContract) {
  const Plant by_place =
      afterwards([](Bucket& bucket, Group&, State&) { scale(bucket.buffer.slice(0, 1), 1.001); });
  EXPECT_THAT(message_of(examine_planted("allreduce", by_place, resumed())["resume"]),
              HasSubstr("the uninterrupted run's"));
  EXPECT_EQ(message_of(examine_planted("powersgd", by_place, resumed())["resume"]), "pass");
}

TEST(Traffic, CatchesOneValueOverBudgetAndFlatteringStatistics) {
  const Plant extra = [](Hook& sound, Bucket& bucket, Group& group, State&) -> Task {
    co_await sound.reduce(bucket, group);
    const Tensor one = tensor_of({1});
    co_await group.all_reduce(one);
  };
  EXPECT_THAT(message_of(examine_planted("powersgd", extra)["traffic"]),
              HasSubstr("148 bytes on the wire, and its budget is 144"));
  const Plant flatter = afterwards(
      [](Bucket&, Group&, State& state) { Statistics{.payload_bytes = -4}.add_to(state); });
  EXPECT_THAT(message_of(examine_planted("powersgd", flatter)["traffic"]),
              HasSubstr("report 140 payload bytes"));
}

/// Rounds at random to whole numbers, with `shift` added to every draw.
Finding rounding_at_random(double shift, bool ranks_share_draws) {
  const TestSubject test(
      [=](Bucket& bucket, Group& group, const HookSetup& setup) {
        const CounterRng draws(setup.state.counter("calls")++,
                               ranks_share_draws ? 0 : group.rank());
        std::vector<double> values = bucket.buffer.values();
        for (std::size_t i = 0; i < values.size(); ++i) {
          values[i] = std::floor(values[i] + draws.uniform(i) + shift);
        }
        bucket.buffer.write(0, values);
        return reference::average(bucket.buffer, group);
      },
      [](const BucketInfo&) {
        return Guarantees{.distribution = [](const Slot&, std::span<const double> values) {
          std::vector<Distribution> all;
          for (const double value : values) {
            const double fraction = value - std::floor(value);
            all.push_back({value, fraction * (1 - fraction), 1});
          }
          return all;
        }};
      });
  return examine(steady({Model::sequential({{"w", {30}}})}, 10'000), test.subject(),
                 {.properties = {&property_named("unbiased")}})["unbiased"];
}

TEST(Unbiased, CatchesABiasAndDrawsThatRanksShare) {
  const Finding sound = rounding_at_random(0, false);
  EXPECT_EQ(message_of(sound), "pass");
  EXPECT_GT(sound.tally.resolution, 0.02);
  EXPECT_LT(sound.tally.resolution, 0.06);
  EXPECT_THAT(message_of(rounding_at_random(0.05, false)), HasSubstr("declared expectation"));
  EXPECT_THAT(message_of(rounding_at_random(0, true)), HasSubstr("declared variance"));
}

TEST(Figures, ShowResidualThatNoHookCanSave) {
  Scenario scenario = small_scenario();
  scenario.pattern = Pattern::rank_offsets;
  scenario.iterations = 200;
  const HookSubject subject = subject_of(reference::backend(), "powersgd");
  const ResidualFigures calm = diff(scenario, subject, subject).figures;
  EXPECT_GT(calm.history.at(199).largest_of_a_rank, 20 * calm.history.at(199).mean);
  EXPECT_EQ(calm.discarded + calm.in_old_loss_scale, 0);

  scenario.iterations = 4;
  scenario.ddp.find_unused_parameters = true;
  scenario.events = {{"unused", {1, kEvery, 0}}, {"inf", {2, 0, 1}}};
  const ResidualFigures upset = diff(scenario, subject, subject).figures;
  EXPECT_GT(upset.discarded, 0);
  EXPECT_GT(upset.in_old_loss_scale, 0);
}

}  // namespace

}  // namespace gradrig::test
