#include "sim/collectives/scheduler.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <gradrig/error.hpp>
#include <gradrig/random.hpp>
#include <map>
#include <ranges>

#include "sim/base/parallel.hpp"
#include "sim/base/text.hpp"
#include "sim/collectives/calls.hpp"

// Each rank has a main thread, which starts its buckets in order, and in each process group a pool
// of workers, which carry out collectives and continue the hooks that waited for them. No real
// thread exists: a job only records which one it occupies. Under the ordered schedule a job never
// gives up the main thread, and that is the whole difference between the schedules.

namespace gradrig {
namespace {

class Scheduler {
 public:
  Scheduler(const Workload& workload, Transport& transport)
      : workload_(workload),
        transport_(transport),
        draws_(workload.seed),
        ranks_(workload.ranks),
        world_(groups_.try_emplace({}, workload.ranks).first->second) {}

  ScheduleResult run() {
    for (int rank = 0; rank < workload_.ranks; ++rank) {
      start_next_bucket(rank);
    }
    std::vector<ProcessGroup*> can_communicate;
    for (std::uint64_t turn = 0; !result_.fault; ++turn) {
      can_communicate.clear();
      for (auto& [name, group] : groups_) {
        if (group.all_calling() && group.without_worker == 0) {
          can_communicate.push_back(&group);
        }
      }
      const std::size_t choices = ready_.size() + can_communicate.size();
      if (choices == 0 && !deferred_.empty()) {
        run_deferred();
        continue;
      }
      if (choices == 0) {
        report_if_stuck();
        break;
      }
      const std::size_t choice = draws_.bits(turn) % choices;
      if (choice >= ready_.size()) {
        communicate(*can_communicate[choice - ready_.size()]);
      } else {
        Job* job = std::exchange(ready_[choice], ready_.back());
        ready_.pop_back();
        resume(*job);
      }
    }
    return std::move(result_);
  }

 private:
  enum class Thread : std::uint8_t { none, main, worker };

  struct ProcessGroup;

  /// One rank's hook on one bucket.
  class Job final : public Group {
   public:
    Job(Scheduler& scheduler, int rank, int bucket, const Communicator* peers)
        : Group(peers == nullptr ? rank : peers->rank(),
                peers == nullptr ? scheduler.workload_.ranks : peers->size()),
          local(rank),
          bucket(bucket),
          own_turn(scheduler.new_ticket()),
          scheduler_(scheduler) {}

    int local;  ///< Its rank among those of this process.
    int bucket;
    int own_turn;
    Continuation next;
    std::optional<Task> task;
    Thread thread = Thread::main;
    bool keeps_thread = false;
    bool finished = false;
    int awaited = 0;
    ProcessGroup* pool = nullptr;  ///< The group whose worker this job occupies.
    std::vector<int> call_tickets;
    std::size_t calls_done = 0;

   private:
    int turn_ticket() override { return own_turn; }

    int issue(Call call, Operands operands) override {
      call.bucket = call.description.empty() ? bucket : call.bucket;
      // Under MPI this process has one rank of each group.
      const int size = std::min(call.group_size, scheduler_.workload_.ranks);
      ProcessGroup& group = scheduler_.groups_.try_emplace(call.group, size).first->second;
      auto& pending = group.members[local].pending;
      group.calling += pending.empty() ? 1 : 0;
      pending.push_back({call, std::move(operands), this});
      return call_tickets.emplace_back(scheduler_.new_ticket());
    }

    int defer(std::function<void()> job) override {
      return scheduler_.deferred_
          .emplace_back(Deferred{std::move(job), scheduler_.new_ticket(), rank(), bucket})
          .ticket;
    }

    void wait(int ticket, bool blocking, Continuation continuation) override {
      next = std::move(continuation);
      keeps_thread = blocking || scheduler_.workload_.schedule == Schedule::ordered;
      awaited = ticket;
      Ticket& state = scheduler_.tickets_[ticket];
      (state.done ? scheduler_.ready_ : state.waiters).push_back(this);
    }

    Scheduler& scheduler_;
  };

  struct Ticket {
    bool done = false;
    std::vector<Job*> waiters;
    ProcessGroup* group = nullptr;  ///< The group of the collective that completed the wait.
  };

  struct PendingCall {
    Call call;
    Operands operands;
    Job* job;
  };

  struct Deferred {
    std::function<void()> job;
    int ticket;
    int rank;
    int bucket;
  };

  struct Rank {
    std::vector<std::unique_ptr<Job>> jobs;
    int finished_in_order = 0;
  };

  struct Member {
    std::deque<PendingCall> pending;
    std::vector<Job*> waiting_for_worker;
    int busy_workers = 0;
  };

  struct ProcessGroup {
    explicit ProcessGroup(int size) : size(size) {}

    [[nodiscard]] bool all_calling() const { return calling == size; }

    int size;
    std::map<int, Member> members;  ///< By rank, once they have used the group.
    int calling = 0;
    int without_worker = 0;
    std::size_t calls = 0;
  };

  int new_ticket() {
    tickets_.emplace_back();
    return static_cast<int>(tickets_.size()) - 1;
  }

  void complete(int ticket) {
    tickets_[ticket].done = true;
    wake(tickets_[ticket].waiters);
  }

  void wake(std::vector<Job*>& jobs) {
    ready_.insert(ready_.end(), jobs.begin(), jobs.end());
    jobs.clear();
  }

  void start_next_bucket(int rank_number) {
    Rank& rank = ranks_[rank_number];
    const int bucket = static_cast<int>(rank.jobs.size());
    if (bucket == workload_.buckets) {
      return;
    }
    Job& job =
        *rank.jobs.emplace_back(std::make_unique<Job>(*this, rank_number, bucket, workload_.peers));
    job.next = [this, &job] { job.task.emplace(workload_.hook(job.bucket, job)).start(); };
    ready_.push_back(&job);
    pass_turn(rank);
  }

  void pass_turn(Rank& rank) {
    while (rank.finished_in_order < std::ssize(rank.jobs)) {
      const Job& oldest = *rank.jobs[rank.finished_in_order];
      if (!oldest.finished) {
        complete(oldest.own_turn);
        return;
      }
      ++rank.finished_in_order;
    }
  }

  bool take_thread(Job& job) {
    if (job.thread == Thread::none) {
      job.pool = tickets_[job.awaited].group == nullptr ? &world_ : tickets_[job.awaited].group;
      Member& member = job.pool->members[job.local];
      if (member.busy_workers == workload_.workers) {
        member.waiting_for_worker.push_back(&job);
        return false;
      }
      job.thread = Thread::worker;
      job.pool->without_worker += ++member.busy_workers == workload_.workers ? 1 : 0;
    }
    return true;
  }

  void release_thread(Job& job) {
    if (std::exchange(job.thread, Thread::none) == Thread::main) {
      start_next_bucket(job.local);
    } else {
      Member& member = job.pool->members[job.local];
      job.pool->without_worker -= member.busy_workers-- == workload_.workers ? 1 : 0;
      wake(member.waiting_for_worker);
    }
  }

  void resume(Job& job) {
    if (!take_thread(job)) {
      return;
    }
    job.keeps_thread = false;
    guard(job.rank(), "the hook", job.bucket, [&] {
      workload_.enter(job.local, job.bucket);
      std::exchange(job.next, {})();
      if (job.task && job.task->await_ready()) {
        job.task->await_resume();
        job.task.reset();
        job.finished = true;
        pass_turn(ranks_[job.local]);
      }
    });
    if (!job.keeps_thread) {
      release_thread(job);
    }
  }

  void run_deferred() {
    std::vector<std::exception_ptr> errors(deferred_.size());
    parallel_for(workload_.threads, std::ssize(deferred_), [&](std::int64_t i) {
      try {
        deferred_[i].job();
      } catch (...) {
        errors[i] = std::current_exception();
      }
    });
    for (std::size_t i = 0; i < deferred_.size(); ++i) {
      complete(deferred_[i].ticket);
      if (errors[i]) {
        guard(deferred_[i].rank, "the hook", deferred_[i].bucket,
              [&] { std::rethrow_exception(errors[i]); });
      }
    }
    deferred_.clear();
  }

  void communicate(ProcessGroup& group) {
    Call call = group.members.begin()->second.pending.front().call;
    for (const auto& [rank, member] : group.members) {
      if (const auto respect = difference(call, member.pending.front().call); !respect.empty()) {
        report(Fault::Kind::mismatch, mismatch_message(group.calls, respect));
        return;
      }
    }
    std::vector<Operands> operands;
    operands.reserve(group.members.size());
    std::int64_t elements = 0;
    for (auto& [rank, member] : group.members) {
      elements += member.pending.front().call.count;
      operands.push_back(std::move(member.pending.front().operands));
      Job& job = *member.pending.front().job;
      const int ticket = job.call_tickets[job.calls_done++];
      tickets_[ticket].group = &group;
      complete(ticket);
      member.pending.pop_front();
      group.calling -= member.pending.empty() ? 1 : 0;
    }
    ++group.calls;
    call.count = divide_up(elements, std::ssize(operands));  // The mean, if the call is uneven.
    call.sent_by_others = call.sent_by_others || !group.members.contains(0);
    result_.collectives.push_back(call);
    guard(std::nullopt, "a collective", call.bucket, [&] { transport_.execute(call, operands); });
  }

  /// An exception is the hook's fault, unless the machine is to blame.
  template <typename Action>
  void guard(std::optional<int> rank, std::string_view actor, int bucket, Action action) {
    try {
      action();
    } catch (const MachineError&) {
      throw;
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const FaultError& error) {
      result_.fault = error.fault;
    } catch (const std::exception& error) {
      result_.fault = {Fault::Kind::exception,
                       fmt::format("{} failed on bucket {}: {}", actor, bucket, error.what()),
                       rank};
    }
  }

  void report_if_stuck() {
    const auto groups = std::views::values(groups_);
    if (std::ranges::any_of(groups, &ProcessGroup::all_calling)) {
      report(Fault::Kind::deadlock, "deadlock: no worker is free to carry out the collective");
    } else if (std::ranges::any_of(groups, &ProcessGroup::calling) ||
               std::ranges::count(ranks_, workload_.buckets, &Rank::finished_in_order) <
                   workload_.ranks) {
      report(Fault::Kind::deadlock, kAbsentRankMessage);
    }
  }

  /// Describes the rank's next call in each of its groups.
  [[nodiscard]] std::string activity(int rank) const {
    std::vector<std::string> calls;
    for (const auto& [name, group] : groups_) {
      if (const auto found = group.members.find(rank);
          found != group.members.end() && !found->second.pending.empty()) {
        const Member& member = found->second;
        calls.push_back(describe_pending(member.pending.front().call));
        if (member.busy_workers == workload_.workers) {
          calls.push_back(counted(member.busy_workers, "worker") + " blocked");
        }
      }
    }
    if (!calls.empty()) {
      return fmt::format("{}", fmt::join(calls, "; "));
    }
    const int finished = ranks_[rank].finished_in_order;
    return finished == workload_.buckets
               ? "finished every bucket"
               : fmt::format("in bucket {}, with no call pending", finished);
  }

  void report(Fault::Kind kind, std::string message) {
    std::vector<std::string> activities;
    activities.reserve(ranks_.size());
    for (int rank = 0; rank < workload_.ranks; ++rank) {
      activities.push_back(activity(rank));
    }
    result_.fault = {kind, std::move(message), std::nullopt, by_runs_of_ranks(activities)};
  }

  const Workload& workload_;
  Transport& transport_;
  CounterRng draws_;
  std::vector<Rank> ranks_;
  std::map<std::string_view, ProcessGroup> groups_;
  ProcessGroup& world_;
  std::vector<Ticket> tickets_;
  std::vector<Job*> ready_;
  std::vector<Deferred> deferred_;
  ScheduleResult result_;
};

}  // namespace

ScheduleResult run_hooks(const Workload& workload, Transport& transport) {
  return Scheduler(workload, transport).run();
}

}  // namespace gradrig
