#pragma once

#include <coroutine>
#include <functional>
#include <gradrig/collective.hpp>
#include <gradrig/reduction.hpp>
#include <gradrig/tensor.hpp>
#include <source_location>

namespace gradrig {

class Group;

/// Something to `co_await`: the point where the scheduler may run other ranks and buckets.
class [[nodiscard]] Work : public std::suspend_always {
 public:
  void await_suspend(std::coroutine_handle<> waiter) const;

 private:
  friend class Group;
  friend Work blocking(Work work);
  friend Work trimmed_all_to_all(Group& group, std::int64_t part, const Operands& operands,
                                 std::source_location site);
  friend Work issue_described(Group& group, const Call& call);
  friend Work offload(Group& group, std::function<void()> job);

  Work(Group& group, int ticket) : group_(&group), ticket_(ticket) {}

  Group* group_;
  int ticket_;
  bool blocking_ = false;
};

/// Makes a wait block its thread, as `.wait()` does in a PyTorch callback.
inline Work blocking(Work work) {
  work.blocking_ = true;
  return work;
}

/// One rank's view of the process group, during one bucket. A collective is issued when it is
/// called, and pairs up with the other ranks' calls in order of issue.
///
/// Pass named objects: g++ 12 miscompiles braced temporaries inside a `co_await` expression.
class Group {
 public:
  using Site = std::source_location;

  Group(int rank, int size) : rank_(rank), size_(size) {}
  virtual ~Group() = default;

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  /// Completes once this rank's earlier buckets are done. A hook with several collectives starts
  /// with it, so that buckets in flight cannot interleave their calls.
  Work turn() { return {*this, turn_ticket()}; }

  Work all_reduce(const Tensor& values, Reduction reduction = Reduction::sum,
                  Site site = Site::current());
  /// `output` receives every rank's `input`, in rank order.
  Work all_gather(const Tensor& output, const Tensor& input, Site site = Site::current());
  /// `input` has size() equal parts. Rank i receives the reduction of the parts numbered i.
  Work reduce_scatter(const Tensor& output, const Tensor& input,
                      Reduction reduction = Reduction::sum, Site site = Site::current());
  /// `input` has size() equal parts. Rank i receives the parts numbered i, in rank order.
  Work all_to_all(const Tensor& output, const Tensor& input, Site site = Site::current());
  Work broadcast(const Tensor& values, int root, Site site = Site::current());
  /// ORs the flags, each 0 or 1, over the ranks. This is control traffic, not payload.
  Work share_flags(const Tensor& flags, Site site = Site::current());

 protected:
  /// Continues a waiting hook. It need not be a coroutine.
  using Continuation = std::function<void()>;

  virtual int turn_ticket() = 0;
  virtual int issue(Call call, Operands operands) = 0;
  virtual int defer(std::function<void()> job) = 0;
  virtual void wait(int ticket, bool blocking, Continuation continuation) = 0;

 private:
  friend class Work;
  friend Work issue_described(Group& group, const Call& call);
  friend Work offload(Group& group, std::function<void()> job);
  friend class SubGroup;
  friend Work trimmed_all_to_all(Group& group, std::int64_t part, const Operands& operands,
                                 Site site);

  Work submit(Call call, const Tensor& output, const Tensor& input, Site site);

  int rank_;
  int size_;
};

inline void Work::await_suspend(std::coroutine_handle<> waiter) const {
  group_->wait(ticket_, blocking_, waiter);
}

}  // namespace gradrig
