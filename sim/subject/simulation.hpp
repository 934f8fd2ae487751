#pragma once

#include "sim/collectives/collective_matcher.hpp"
#include "sim/scenario/layouts.hpp"
#include "sim/scenario/scenario.hpp"
#include "sim/step/bucket_step.hpp"
#include "sim/subject/black_box.hpp"
#include "sim/subject/hook_spec.hpp"

namespace gradrig {

/// What runs a scenario: a compressor on a back end.
struct Subject {
  const Backend& backend;
  HookSpec hook_spec;
  std::string transport{};  ///< Empty for the back end's own choice.
  /// If set, this process runs only its own rank, whose records stand in rank 0's place.
  Communicator* peers = nullptr;
};

enum class Detail : std::uint8_t {
  bare,                ///< The same as the next, and without promises.
  first_rank_results,  ///< Of the tensors, a Step holds only rank 0's results.
  everything,
};

/// Throws InputError for a scenario that is invalid, and UnsupportedError for one that the contract
/// refuses.
void require_supported(const Scenario& scenario, const HookSpec& hook_spec);

/// N ranks of DistributedDataParallel with a hook, an iteration at a time.
class Simulation {
 public:
  /// Throws InputError for a scenario that is invalid or that the compressor refuses.
  /// `threads` helps to generate gradients, and runs the jobs that hooks offload.
  Simulation(Scenario scenario, Subject subject, Detail detail, int threads = 1);
  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;
  ~Simulation();

  [[nodiscard]] bool done() const { return failed_ || iteration_ >= scenario_.iterations; }
  [[nodiscard]] std::string_view transport() const {
    return cluster_ ? cluster_->transport().name() : "host";
  }

  /// `twin` is the same iteration of a run with the same gradients. It saves making them again.
  Step step(const Step* twin = nullptr);

  /// From now on `source` writes the gradients, in place of the scenario.
  void take_gradients_from(GradientSource source) { source_ = std::move(source); }
  /// From now on a resume starts a fresh DDP, but keeps the hooks alive in place of loading them.
  void keep_hooks() { keeps_hooks_ = true; }
  /// Gives every rank a new hook with this state. DDP's layout stays as it is.
  void load(const std::vector<RankState>& states);

 private:
  struct Rank;

  void make_hook(int rank, const Snapshot& state);
  void adopt(Layout layout);
  void run_own(Step& step, const Step* twin);
  void run_foreign(Step& step, ForeignContract& contract);
  [[nodiscard]] std::uint64_t schedule_seed() const;
  void reload(Step& step);
  [[nodiscard]] int local_ranks() const;
  void write_gradients(int rank, const BucketLayout& layout, const Tensor& all) const;
  void fill_buckets(Step& step, const Step* twin);
  void reduce_buckets(Step& step);
  void observe(Step& step);

  Scenario scenario_;
  Subject subject_;
  Detail detail_;
  int threads_;
  GradientSource source_;
  std::unique_ptr<ForeignRun> foreign_run_;
  std::optional<ForeignContract> foreign_contract_;
  std::unique_ptr<Cluster> cluster_;
  std::optional<CollectiveMatcher> matcher_;
  std::shared_ptr<const Layout> layout_;
  std::vector<Rank> ranks_;
  int iteration_ = 0;
  int ddp_start_ = 0;  ///< The first iteration of the present DDP.
  bool keeps_hooks_ = false;
  bool failed_ = false;
};

}  // namespace gradrig
