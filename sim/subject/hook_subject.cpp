#include "sim/subject/hook_subject.hpp"

#include <chrono>
#include <gradrig/error.hpp>

#include "sim/base/parallel.hpp"
#include "sim/collectives/collective_matcher.hpp"
#include "sim/collectives/offload.hpp"
#include "sim/collectives/scheduler.hpp"
#include "sim/collectives/shared_gather_buffers.hpp"
#include "sim/scenario/bucketing.hpp"
#include "sim/scenario/event_type.hpp"
#include "sim/step/views.hpp"

namespace gradrig {
namespace {

class HookRun final : public Run {
 public:
  HookRun(const Backend& backend, const HookSpec& spec, const HookSubject::Placement& placement,
          const Scenario& scenario, const RunOptions& options)
      : backend_(backend),
        spec_(spec),
        peers_(placement.peers),
        scenario_(scenario),
        options_(options),
        cluster_(backend.connect({scenario.ranks, scenario.seed, placement.transport, peers_,
                                  options.detail != Detail::first_rank_results,
                                  placement.race_detection})),
        ranks_(local_ranks()) {
    if (peers_ != nullptr) {
      matcher_.emplace(*peers_, cluster_->transport());
    }
    for (int rank = 0; rank < local_ranks(); ++rank) {
      make_hook(rank, {});
    }
    adopt(is_optimizer() ? layout_by_parameter(scenario_.model) : initial_layout(scenario_));
  }

  [[nodiscard]] std::string transport() const override {
    return std::string(cluster_->transport().name());
  }

  /// DDP's layout stays as it is.
  void load(const std::vector<RankState>& states) override {
    for (int rank = 0; rank < local_ranks(); ++rank) {
      make_hook(rank, states.at(rank));
    }
  }

  Step next(const StepInput& input) override {
    Step step;
    step.iteration = input.iteration;
    step.resumed = scenario_.resumes_at(step.iteration);
    if (std::optional<Layout> layout = new_layout_at(scenario_, step.iteration);
        layout && !is_optimizer()) {
      step.rebuilt = true;
      adopt(std::move(*layout));
    }
    step.layout = layout_;
    step.ranks.resize(scenario_.ranks);
    run_or_fault(step, input);
    if (backend_.take_findings != nullptr) {
      step.kernel_findings = backend_.take_findings();
    }
    if (matcher_) {
      step.fault = matcher_->end_step(step.fault, step.iteration + 1 == scenario_.iterations);
    }
    return step;
  }

 private:
  struct Rank {
    std::unique_ptr<State> state;
    std::unique_ptr<Hook> hook;
    std::vector<Bucket> buckets;
    int current_bucket = 0;
    std::vector<StateRecord> stored;
  };

  [[nodiscard]] int local_ranks() const { return peers_ == nullptr ? scenario_.ranks : 1; }
  [[nodiscard]] bool is_optimizer() const { return spec_.compressor().is_optimizer; }

  void run_or_fault(Step& step, const StepInput& input) {
    try {
      if (step.resumed && options_.reloads) {
        reload(step);
      }
      fill_buckets(step, input);
      reduce_buckets(step);
      if (!step.fault) {
        observe(step);
      }
    } catch (const MachineError&) {
      throw;
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      // A hook may fail as it loads, and a device reports a failed kernel when it is next waited
      // for.
      step.fault = step.fault.value_or(Fault{Fault::Kind::exception, error.what()});
    }
  }

  void make_hook(int rank_number, const Snapshot& state) {
    Rank& rank = ranks_[rank_number];
    Device& device = cluster_->enter(rank_number);
    rank.hook.reset();
    rank.state = std::make_unique<State>(device, [&rank](const std::string& name, DType dtype) {
      rank.stored.push_back({name, dtype, rank.current_bucket});
    });
    rank.state->load(state);
    rank.hook = spec_.make_hook(backend_, scenario_.ddp.version, device, *rank.state);
  }

  void adopt(Layout layout) {
    layout_ = std::make_shared<const Layout>(std::move(layout));
    for (int rank = 0; rank < local_ranks(); ++rank) {
      Device& device = cluster_->enter(rank);
      ranks_[rank].buckets.clear();
      for (const BucketLayout& bucket : *layout_) {
        ranks_[rank].buckets.emplace_back(bucket, device);
      }
    }
  }

  void reload(Step& step) {
    for (int rank = 0; rank < local_ranks(); ++rank) {
      cluster_->enter(rank);
      make_hook(rank, ranks_[rank].state->save());
      if (options_.detail == Detail::everything) {
        step.ranks[rank].loaded = ranks_[rank].state->save();
      }
    }
  }

  void write_gradients(const StepInput& input, int rank, const BucketLayout& layout,
                       const Tensor& all) const {
    rank = peers_ == nullptr ? rank : peers_->rank();
    parallel_for(layout.size < kWorthThreads ? 1 : options_.threads, std::ssize(layout.slots),
                 [&](std::int64_t i) {
                   const Slot& slot = layout.slots[i];
                   input.write_gradient({input.iteration, rank, slot.id},
                                        all.slice(slot.offset, slot.size));
                 });
    if (scenario_.trace && scenario_.trace->evict) {
      scenario_.trace->evict();
    }
  }

  void fill_buckets(Step& step, const StepInput& input) {
    const Step* twin = input.twin;
    const bool borrows = twin != nullptr && !twin->fault && *twin->layout == *layout_;
    for (int rank = 0; rank < local_ranks(); ++rank) {
      Device& device = cluster_->enter(rank);
      step.ranks[rank].buckets.resize(layout_->size());
      for (Bucket& bucket : ranks_[rank].buckets) {
        const BucketLayout& layout = bucket.layout;

        bucket.buffer = bucket.scratch("gradients", layout.dtype, layout.size);
        bucket.evidence.clear();
        bucket.usage.clear();
        bucket.log.clear();
        bucket.loss_scale_change =
            is_optimizer() ? 1 : loss_scale_change(scenario_, step.iteration);
        const bool observed = options_.detail == Detail::everything;
        if (!borrows && !observed && bucket.buffer.on_host()) {
          write_gradients(input, rank, layout, bucket.buffer);
          continue;
        }
        const Tensor gradients = borrows ? twin->ranks[rank].buckets[layout.index].input
                                         : Tensor::uninitialized(layout.dtype, layout.size);
        if (!borrows) {
          write_gradients(input, rank, layout, gradients);
        }
        device.copy(bucket.buffer, gradients);
        if (observed) {
          step.ranks[rank].buckets[layout.index].input = gradients;
        }
      }
    }
  }

  void reduce_buckets(Step& step) {
    const Workload workload{
        .ranks = local_ranks(),
        .buckets = static_cast<int>(layout_->size()),
        .schedule = scenario_.bucket_order(),
        .workers = scenario_.workers,
        .seed = schedule_seed(scenario_, step.iteration),
        .hook =
            [this](int bucket, Group& group) {
              Rank& rank = ranks_[peers_ == nullptr ? group.rank() : 0];
              return rank.hook->reduce(rank.buckets[bucket], group);
            },
        .enter =
            [this](int rank, int bucket) {
              cluster_->enter(rank);
              ranks_[rank].current_bucket = bucket;
            },
        .threads = options_.threads,
        .peers = peers_,
    };
    const auto start = std::chrono::steady_clock::now();
    ScheduleResult result = run_hooks(workload, matcher_ ? *matcher_ : cluster_->transport());
    step.collectives = std::move(result.collectives);
    step.fault = std::move(result.fault);
    for (int rank = 0; rank < local_ranks(); ++rank) {
      step.ranks[rank].stored = std::exchange(ranks_[rank].stored, {});
    }
    if (const auto* host = dynamic_cast<const SharedGatherBuffers*>(cluster_.get());
        host != nullptr && host->has_shared_results() && options_.detail == Detail::everything) {
      step.notes.emplace_back(
          "of so many ranks only a sample decoded the messages, and agreement speaks for those");
    }
    // Synchronise after a fault too: freeing memory would wait for queued work with no deadline.
    cluster_->synchronize();
    step.hook_seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  static void copy_evidence(const Bucket& bucket, Device& device, BucketRecord& observed) {
    for (const auto& [name, tensor] : bucket.evidence) {
      observed.evidence[name] =
          tensor.on_host() ? tensor.copy_as(tensor.dtype()) : device.download(tensor);
    }
  }

  void observe(Step& step) {
    const bool everything = options_.detail == Detail::everything;
    for (int rank = 0; rank < (everything || is_optimizer() ? local_ranks() : 1); ++rank) {
      Device& device = cluster_->enter(rank);
      RankRecord& record = step.ranks[rank];
      for (const Bucket& bucket : ranks_[rank].buckets) {
        BucketRecord& observed = record.buckets[bucket.layout.index];
        observed.result = device.download(bucket.buffer);
        observed.usage = bucket.usage;
        if (is_optimizer()) {
          observed.weights = device.download(
              ranks_[rank].state->at("weights/" + bucket.layout.slots.front().name));
        }
        if (everything) {
          copy_evidence(bucket, device, observed);
        }
      }
      if (everything) {
        static_cast<Snapshot&>(record.state) = ranks_[rank].state->save();
      }
    }
    step.statistics = Statistics::of(*ranks_.front().state);
    for (const Bucket& bucket : ranks_.front().buckets) {
      if (is_optimizer() && peers_ == nullptr) {
        average_results(step, bucket.layout.index);
      }
      step.log.insert(step.log.end(), bucket.log.begin(), bucket.log.end());
    }
  }

  const Backend& backend_;
  const HookSpec& spec_;
  Communicator* peers_;
  const Scenario& scenario_;
  RunOptions options_;
  std::unique_ptr<Cluster> cluster_;
  std::optional<CollectiveMatcher> matcher_;
  std::shared_ptr<const Layout> layout_;
  std::vector<Rank> ranks_;
};

}  // namespace

Capabilities HookSubject::capabilities() const {
  const bool is_optimizer = spec_.compressor().is_optimizer;
  // An optimiser runs without DDP, and gets gradients that are already unscaled.
  const std::set<std::string> of_hooks{"unused", "no-sync", "join", "sub-group", "loss-scale"};
  return {.shows = {.buckets = !is_optimizer,
                    .collectives = true,
                    .state = true,
                    .kernels = backend_.take_findings != nullptr},
          .has_contract = true,
          .any_ddp = true,
          .skipped_events = is_optimizer ? of_hooks : std::set<std::string>(),
          .thread_safe = !backend_.on_gpu,
          .speed = backend_.on_gpu ? Capabilities::Speed::gpu : Capabilities::Speed::native,
          .kind = is_optimizer ? "optimizer" : ""};
}

std::unique_ptr<Run> HookSubject::start(const Scenario& scenario, const RunOptions& options) const {
  return std::make_unique<HookRun>(backend_, spec_, placement_, scenario, options);
}

Guarantees HookSubject::guarantees(const Scenario& scenario, const BucketLayout& bucket,
                                   int iteration) const {
  return spec_.guarantees(bucket, iteration, scenario.ranks, scenario.ddp.version);
}

std::vector<Option> HookSubject::open_options() const {
  std::vector<Option> open = spec_.compressor().options;
  std::erase_if(open, [&](const Option& option) {
    return option.samples.empty() || spec_.options().given(option.name);
  });
  return open;
}

std::shared_ptr<const Subject> HookSubject::with_options(const std::string& name) const {
  return std::make_shared<HookSubject>(backend_, HookSpec(name, {&spec_.compressor(), 1}),
                                       placement_);
}

std::set<std::int64_t> HookSubject::constants() const {
  std::set<std::int64_t> all;
  for (const Option& option : spec_.compressor().options) {
    if (std::holds_alternative<Option::Integer>(option.type)) {
      all.insert(spec_.options().integer(option.name));
    }
  }
  return all;
}

std::shared_ptr<const Subject> HookSubject::reference() const {
  const Backend* other = placement_.reference;
  if (other == nullptr || other == &backend_ || !other->hooks.contains(spec_.compressor().name)) {
    return nullptr;
  }
  return std::make_shared<HookSubject>(*other, spec_);
}

}  // namespace gradrig
