#include "sim/subject/host_cluster.hpp"
#include "tests/support/collectives.hpp"
#include "tests/support/subjects.hpp"
#include "tests/support/thread_communicator.hpp"

namespace gradrig::test {
namespace {

/// Every one of three ranks must end with the same fault.
void expect_fault(const Body& body, const std::string& message, const std::string& detail) {
  const TestSubject test(body);
  Scenario scenario = small_scenario();
  scenario.ranks = 3;
  ThreadCommunicator::run(3, [&](Communicator& peers) {
    const Fault fault =
        steps_of(scenario, test.subject("mpi", &peers)).back().fault.value_or(Fault{});
    EXPECT_THAT(fault.message, HasSubstr(message));
    EXPECT_THAT(fault.details().empty() ? "rank " + std::to_string(fault.rank.value_or(-1))
                                        : fault.details().back(),
                HasSubstr(detail));
  });
}

TEST(Communicator, CarryEveryCollective) {
  const Backend host{"host", {}, {}, connect_host};
  for (const int ranks : {1, 2, 5}) {
    ThreadCommunicator::run(
        ranks, [&](Communicator& peers) { expect_collectives_work(host, "mpi", ranks, &peers); });
  }
}

TEST(Communicator, AllLearnOfAMismatch) {
  expect_fault(
      [](Bucket& bucket, Group& group, const HookSetup&) -> Task {
        const Tensor part = bucket.buffer.slice(0, group.rank() == 2 ? 5 : 4);
        co_await group.all_reduce(part);
      },
      "calls differ in count, at call number 0", "rank 2: all-reduce (sum) of 5 float32");
}

TEST(Communicator, AllLearnOfARankThatMakesNoCall) {
  expect_fault(
      [](Bucket& bucket, Group& group, const HookSetup&) -> Task {
        if (group.rank() == 0) {
          co_await group.all_reduce(bucket.buffer);
        }
      },
      "not every rank makes the next call", "ranks 1-2: finished every bucket");
}

TEST(Communicator, AllLearnOfARankThatThrows) {
  expect_fault(
      [](Bucket& bucket, Group& group, const HookSetup&) -> Task {
        co_await group.all_reduce(bucket.buffer);
        if (group.rank() == 1) {
          throw std::runtime_error("out of luck");
        }
        co_await group.all_reduce(bucket.buffer);
      },
      "out of luck", "rank 1");
}

}  // namespace
}  // namespace gradrig::test
