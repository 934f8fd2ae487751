#include "sim/collectives/scheduler.hpp"

#include <fmt/format.h>

#include <gradrig/random.hpp>

#include "sim/base/dtypes.hpp"
#include "sim/collectives/offload.hpp"
#include "sim/collectives/ring.hpp"
#include "sim/subject/host_cluster.hpp"
#include "tests/support/collectives.hpp"
#include "tests/support/subjects.hpp"

namespace gradrig::test {
namespace {

using testing::AllOf;

ScheduleResult run(const Workload& workload) {
  return run_hooks(workload, connect_host({})->transport());
}

Fault fault_of(const Workload& workload) {
  return run(workload).fault.value_or(Fault{.message = "no fault"});
}

Task two_calls(int /*bucket*/, Group& group) {
  const Tensor values = tensor_of({1});
  co_await group.all_reduce(values);
  co_await group.all_reduce(values);
}

Task two_calls_in_turn(int bucket, Group& group) {
  co_await group.turn();
  co_await two_calls(bucket, group);
}

TEST(HostTransport, CarriesEveryCollective) {
  const Backend host{"host", {}, {}, connect_host};
  for (const int ranks : {1, 2, 4, 7}) {
    expect_collectives_work(host, "host", ranks);
  }
}

TEST(HostTransport, RoundsEveryAddition) {
  double total = 0;
  run({.ranks = 300, .hook = [&](int, Group& group) -> Task {
         const Tensor one = tensor_of({1}, DType::bfloat16);
         co_await group.all_reduce(one);
         total = one.values()[0];
       }});
  EXPECT_EQ(total, 256);
}

TEST(HostTransport, EachShareGoesDownTheRingToItsOwner) {
  constexpr std::int64_t kSize = 2500;
  for (const std::int64_t ranks : {1, 2, 3, 7}) {
    std::vector<Tensor> inputs;
    for (int rank = 0; rank < ranks; ++rank) {
      std::vector<double> values(kSize);
      for (std::size_t i = 0; i < values.size(); ++i) {
        values[i] = CounterRng(rank).uniform(i);
      }
      inputs.push_back(tensor_of(values, DType::bfloat16));
    }
    const std::int64_t share = ring_share({.dtype = DType::bfloat16, .count = kSize}, ranks);
    const Tensor totals = Tensor::zeros(DType::bfloat16, kSize);
    reduce_round_ring(Reduction::sum, inputs, share, 0, totals);
    for (std::int64_t i = 0; i < kSize; ++i) {
      double total = 0;
      for (std::int64_t hop = 1; hop <= ranks; ++hop) {
        total += inputs[((i / share) + ranks - hop) % ranks].slice(i, 1).values()[0];
        round_to(DType::bfloat16, {&total, 1});
      }
      ASSERT_EQ(totals.slice(i, 1).values()[0], total) << i << " on " << ranks;
    }
  }
}

TEST(Scheduler, AnOffloadedJobsExceptionIsItsRanksFault) {
  const Fault fault =
      fault_of({.ranks = 3,
                .hook = [](int, Group& group) -> Task {
                  const auto job = [&] { std::ignore = std::vector<int>(2).at(group.rank()); };
                  co_await Offload(group, kWorthThreads, job);
                },
                .threads = 2});
  EXPECT_EQ(fault.rank, 2);
  EXPECT_THAT(fault.message, HasSubstr("the hook failed on bucket 0"));
}

TEST(Scheduler, NamesWhatDiffersInAMismatch) {
  const Tensor two = tensor_of({1, 2});
  const Tensor three = tensor_of({1, 2, 3});
  const Tensor narrow = tensor_of({1, 2}, DType::float16);
  using Issue = std::function<Work(Group&)>;
  const Issue usual = [&](Group& group) { return group.all_reduce(two); };
  const Issue from_zero = [&](Group& group) { return group.broadcast(two, 0); };
  for (const auto& [respect, others, last] : std::vector<std::tuple<std::string, Issue, Issue>>{
           {"count", usual, [&](Group& group) { return group.all_reduce(three); }},
           {"dtype", usual, [&](Group& group) { return group.all_reduce(narrow); }},
           {"operation", usual,
            [&](Group& group) { return group.all_reduce(two, Reduction::max); }},
           {"kind", usual, from_zero},
           {"root", from_zero, [&](Group& group) { return group.broadcast(two, 1); }}}) {
    const Fault fault =
        fault_of({.ranks = 4, .hook = [others = others, last = last](int, Group& group) -> Task {
                    co_await (group.rank() == 3 ? last : others)(group);
                  }});
    EXPECT_EQ(fault.kind, Fault::Kind::mismatch);
    EXPECT_THAT(fault.message, HasSubstr("differ in " + respect));
    EXPECT_THAT(fault.details(), ElementsAre(HasSubstr("ranks 0-2: "),
                                             AllOf(HasSubstr("rank 3: "),
                                                   HasSubstr("tests/sim/scheduler_test.cpp:"))));
  }
}

TEST(Scheduler, ReportsARankThatNeverCalls) {
  const Fault fault = fault_of({.ranks = 2, .hook = [](int bucket, Group& group) -> Task {
                                  if (group.rank() == 0) {
                                    co_await two_calls(bucket, group);
                                  }
                                }});
  EXPECT_EQ(fault.kind, Fault::Kind::deadlock);
  EXPECT_THAT(fault.details(), ElementsAre(HasSubstr("rank 0: all-reduce (sum) of 1 float32"),
                                           "rank 1: finished every bucket"));
}

TEST(Scheduler, ReportsAnUnmatchedCallThatNobodyWaitsFor) {
  const Fault fault = fault_of({.ranks = 2, .hook = [](int, Group& group) -> Task {
                                  if (group.rank() == 1) {
                                    std::ignore = group.all_reduce(tensor_of({1}));
                                  }
                                  co_return;
                                }});
  EXPECT_EQ(fault.kind, Fault::Kind::deadlock);
}

TEST(Scheduler, ReportsAnExceptionWithItsRankAndBucket) {
  const Fault fault =
      fault_of({.ranks = 3, .buckets = 2, .hook = [](int bucket, Group& group) -> Task {
                  co_await two_calls(bucket, group);
                  if (group.rank() == 2 && bucket == 1) {
                    throw std::runtime_error("planted");
                  }
                }});
  EXPECT_EQ(fault.kind, Fault::Kind::exception);
  EXPECT_EQ(fault.rank, 2);
  EXPECT_EQ(fault.message, "the hook failed on bucket 1: planted");
}

TEST(Scheduler, RejectsOperandsThatDoNotFit) {
  const Tensor four = tensor_of({1, 2, 3, 4});
  const Tensor three = tensor_of({1, 2, 3});
  const Tensor narrow = tensor_of({1, 2}, DType::float16);
  using Issue = std::function<Work(Group&)>;
  for (const auto& [message, issue] : std::vector<std::pair<std::string, Issue>>{
           {"4 elements, not 6", [&](Group& group) { return group.all_gather(four, three); }},
           {"its output is float32", [&](Group& group) { return group.all_gather(four, narrow); }},
           {"does not split", [&](Group& group) { return group.reduce_scatter(four, three); }},
           {"no such rank", [&](Group& group) { return group.broadcast(four, 2); }},
           {"overlap", [&](Group& group) { return group.all_to_all(four, four); }},
           {"overlap", [&](Group& group) { return group.all_gather(four, four.slice(1, 2)); }},
           {"overlap",
            [&](Group& group) { return group.reduce_scatter(four.slice(1, 2), four); }}}) {
    EXPECT_THAT(
        fault_of({.ranks = 2,
                  .hook = [issue = issue](int, Group& group) -> Task { co_await issue(group); }})
            .message,
        HasSubstr(message));
  }
}

TEST(Scheduler, TheSeedFixesTheInterleaving) {
  const auto order = [](std::uint64_t seed) {
    std::string visits;
    run({.ranks = 4,
         .buckets = 2,
         .seed = seed,
         .hook = two_calls,
         .enter = [&](int rank, int bucket) { visits += fmt::format("{}.{} ", rank, bucket); }});
    return visits;
  };
  EXPECT_EQ(order(1), order(1));
  EXPECT_NE(order(1), order(2));
}

int mismatches_in_50_seeds(Schedule schedule, Task (*hook)(int, Group&)) {
  int mismatches = 0;
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    const ScheduleResult result =
        run({.ranks = 2, .buckets = 3, .schedule = schedule, .seed = seed, .hook = hook});
    if (result.fault) {
      EXPECT_THAT(result.fault->message, HasSubstr("differ in bucket"));
      ++mismatches;
    } else {
      EXPECT_EQ(result.collectives.size(), 6);
    }
  }
  return mismatches;
}

TEST(Scheduler, OverlappedBucketsRaceUnlessTheyTakeTurns) {
  EXPECT_EQ(mismatches_in_50_seeds(Schedule::ordered, two_calls), 0);
  EXPECT_GT(mismatches_in_50_seeds(Schedule::overlapped, two_calls), 10);
  EXPECT_EQ(mismatches_in_50_seeds(Schedule::overlapped, two_calls_in_turn), 0);
}

TEST(Scheduler, BlockingInACallbackNeedsAnotherWorker) {
  Workload workload{
      .schedule = Schedule::overlapped, .workers = 1, .hook = [](int, Group& group) -> Task {
        const Tensor values = tensor_of({1});
        co_await group.all_reduce(values);
        co_await blocking(group.all_reduce(values));
      }};
  const Fault fault = fault_of(workload);
  EXPECT_THAT(fault.message, HasSubstr("no worker is free"));
  EXPECT_THAT(fault.details(), ElementsAre(HasSubstr("1 worker blocked")));
  workload.workers = 2;
  EXPECT_FALSE(run(workload).fault);
}

TEST(Scheduler, TheStackStaysFlatOverManyBuckets) {
  EXPECT_EQ(run({.buckets = 50'000, .schedule = Schedule::overlapped, .hook = two_calls_in_turn})
                .collectives.size(),
            100'000);
}

}  // namespace
}  // namespace gradrig::test
