#pragma once

#include <barrier>
#include <functional>
#include <thread>
#include <vector>

#include "sim/collectives/communicator.hpp"

namespace gradrig::test {

/// Threads in place of processes.
class ThreadCommunicator final : public Communicator {
 public:
  static void run(int size, const std::function<void(Communicator&)>& body) {
    std::barrier<> barrier(size);
    std::vector<Tensor> offers(size);
    std::vector<std::jthread> threads;
    threads.reserve(size);
    for (int rank = 0; rank < size; ++rank) {
      threads.emplace_back([&, rank] {
        ThreadCommunicator peers(rank, barrier, offers);
        body(peers);
      });
    }
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return static_cast<int>(offers_.size()); }
  [[nodiscard]] int local_rank() const override { return rank_; }

  void all_gather(const Tensor& output, const Tensor& input) override { collect(output, input, 0); }
  void all_to_all(const Tensor& output, const Tensor& input) override {
    collect(output, input, rank_);
  }
  void broadcast(const Tensor& values, int root) override {
    const Tensor all = Tensor::uninitialized(values.dtype(), values.size() * size());
    all_gather(all, values);
    values.assign(all.slice(root * values.size(), values.size()));
  }
  void finish() override { barrier_.arrive_and_wait(); }
  void abort(int /*status*/) override { std::terminate(); }

 private:
  ThreadCommunicator(int rank, std::barrier<>& barrier, std::vector<Tensor>& offers)
      : rank_(rank), barrier_(barrier), offers_(offers) {}

  void collect(const Tensor& output, const Tensor& input, int part) {
    const std::int64_t length = output.size() / size();
    offers_[rank_] = input;
    barrier_.arrive_and_wait();
    for (int from = 0; from < size(); ++from) {
      output.slice(from * length, length).assign(offers_[from].slice(part * length, length));
    }
    barrier_.arrive_and_wait();
  }

  int rank_;
  std::barrier<>& barrier_;
  std::vector<Tensor>& offers_;
};

}  // namespace gradrig::test
