#include "sim/subject/simulation.hpp"

#include <chrono>
#include <gradrig/error.hpp>
#include <gradrig/random.hpp>

#include "sim/base/parallel.hpp"
#include "sim/collectives/offload.hpp"
#include "sim/collectives/scheduler.hpp"
#include "sim/scenario/bucketing.hpp"
#include "sim/scenario/gradients.hpp"

namespace gradrig {
namespace {

void locate_residuals(const Step& step, int rank, RankState& state) {
  const auto locate = [&](const ResidualPlace& place, const Slot& slot,
                          std::map<int, Tensor>& views) {
    const auto found = state.tensors.find(place.tensor);
    if (found != state.tensors.end() && place.offset + slot.size <= found->second.size()) {
      views[slot.id] = found->second.slice(place.offset, slot.size);
    }
  };
  for (const BucketLayout& bucket : *step.layout) {
    const std::vector<ResidualPlace>& places = step.guarantees[bucket.index].residuals;
    for (std::size_t i = 0; i < places.size(); ++i) {
      const Slot& slot = bucket.slots[i];
      locate(places[i], slot, state.residuals);
      locate({places[i].momentum}, slot, state.momenta);
      if (const auto found = state.tensors.find(places[i].owned); found != state.tensors.end()) {
        std::vector<double> values = found->second.values();
        for (double& value : values) {
          value *= static_cast<double>(step.ranks.size());
        }
        const Tensor& padded = state.owned[slot.id] = Tensor::zeros(DType::float64, slot.size);
        padded.write(rank * places[i].segment, values);
      }
    }
  }
}

std::vector<Guarantees> guarantees(const Scenario& scenario, const HookSpec& hook_spec,
                                   const Layout& layout, int iteration) {
  std::vector<Guarantees> all;
  all.reserve(layout.size());
  for (const BucketLayout& bucket : layout) {
    all.push_back(hook_spec.guarantees(bucket, iteration, scenario.ranks, scenario.ddp.version));
  }
  return all;
}

}  // namespace

void require_supported(const Scenario& scenario, const HookSpec& hook_spec) {
  validate(scenario);
  guarantees(scenario, hook_spec, initial_layout(scenario), 0);
  if (iterations_before_rebuild(scenario.ddp)) {
    guarantees(scenario, hook_spec, rebuilt_layout(scenario), 0);
  }
}

struct Simulation::Rank {
  std::unique_ptr<State> state;
  std::unique_ptr<Hook> hook;
  std::vector<Bucket> buckets;
  int current_bucket = 0;
  std::vector<StateRecord> stored;
};

Simulation::Simulation(Scenario scenario, Subject subject, Detail detail, int threads)
    : scenario_(std::move(scenario)),
      subject_(std::move(subject)),
      detail_(detail),
      threads_(threads) {
  // A bare run goes beside one that has been through this.
  if (detail_ != Detail::bare) {
    require_supported(scenario_, subject_.hook_spec);
  }
  if (const std::shared_ptr<Foreign>& foreign = subject_.backend.foreign) {
    foreign_run_ = foreign->start(scenario_);
    foreign_contract_.emplace(foreign->expected);
    layout_ = std::make_shared<const Layout>(initial_layout(scenario_));
    return;
  }
  cluster_ = subject_.backend.connect({scenario_.ranks, scenario_.seed, subject_.transport,
                                       subject_.peers, detail_ != Detail::first_rank_results});
  if (subject_.peers != nullptr) {
    matcher_.emplace(*subject_.peers, cluster_->transport());
  }
  ranks_.resize(local_ranks());
  for (int rank = 0; rank < local_ranks(); ++rank) {
    make_hook(rank, {});
  }
  adopt(initial_layout(scenario_));
}

Simulation::~Simulation() = default;

int Simulation::local_ranks() const { return subject_.peers == nullptr ? scenario_.ranks : 1; }

void Simulation::make_hook(int rank_number, const Snapshot& state) {
  Rank& rank = ranks_[rank_number];
  Device& device = cluster_->enter(rank_number);
  rank.hook.reset();
  rank.state = std::make_unique<State>(device, [&rank](const std::string& name, DType dtype) {
    rank.stored.push_back({name, dtype, rank.current_bucket});
  });
  rank.state->load(state);
  rank.hook =
      subject_.hook_spec.make_hook(subject_.backend, scenario_.ddp.version, device, *rank.state);
}

void Simulation::load(const std::vector<RankState>& states) {
  for (int rank = 0; rank < local_ranks(); ++rank) {
    make_hook(rank, states.at(rank));
  }
}

void Simulation::adopt(Layout layout) {
  layout_ = std::make_shared<const Layout>(std::move(layout));
  for (int rank = 0; rank < local_ranks(); ++rank) {
    Device& device = cluster_->enter(rank);
    ranks_[rank].buckets.clear();
    for (const BucketLayout& bucket : *layout_) {
      ranks_[rank].buckets.emplace_back(bucket, device);
    }
  }
}

Step Simulation::step(const Step* twin) {
  Step step;
  step.iteration = iteration_;
  step.resumed = scenario_.resumes_at(iteration_);
  step.ranks.resize(scenario_.ranks);
  foreign_contract_ ? run_foreign(step, *foreign_contract_) : run_own(step, twin);
  if (matcher_) {
    step.fault = matcher_->end_step(step.fault, iteration_ + 1 == scenario_.iterations);
  }
  failed_ = step.fault.has_value();
  ++iteration_;
  return step;
}

std::uint64_t Simulation::schedule_seed() const {
  return CounterRng(scenario_.seed, scenario_.interleaving).bits(iteration_);
}

void Simulation::run_foreign(Step& step, ForeignContract& contract) {
  const auto of_scenario = [&](const GradientKey& key, const Tensor& gradient) {
    const Parameter& parameter = scenario_.model.parameters[key.parameter];
    fill_gradient(scenario_, key,
                  {key.parameter, parameter.name, parameter.shape, 0, parameter.size()}, gradient);
  };
  step.layout = layout_;
  subject_.backend.foreign->work += scenario_.ranks * (std::ssize(scenario_.model.parameters) + 1);
  foreign_run_->run(step, source_ ? source_ : of_scenario, schedule_seed());
  // Reports tell a rebuild by the pointer.
  step.layout = layout_ = *step.layout == *layout_ ? layout_ : step.layout;
  contract.complete(step, scenario_.model);
}

void Simulation::run_own(Step& step, const Step* twin) {
  if (step.resumed) {
    ddp_start_ = iteration_;
    adopt(initial_layout(scenario_));
  } else if (iteration_ - ddp_start_ == iterations_before_rebuild(scenario_.ddp)) {
    adopt(rebuilt_layout(scenario_));
  }
  step.layout = layout_;
  if (detail_ != Detail::bare) {
    step.guarantees = guarantees(scenario_, subject_.hook_spec, *layout_, iteration_);
  }
  try {
    if (step.resumed && !keeps_hooks_) {
      reload(step);
    }
    fill_buckets(step, twin);
    reduce_buckets(step);
    if (!step.fault) {
      observe(step);
    }
  } catch (const MachineError&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    // A hook may fail as it loads, and a device reports a failed kernel when it is next waited for.
    step.fault = step.fault.value_or(Fault{Fault::Kind::exception, error.what()});
  }
}

void Simulation::reload(Step& step) {
  for (int rank = 0; rank < local_ranks(); ++rank) {
    cluster_->enter(rank);
    make_hook(rank, ranks_[rank].state->save());
    if (detail_ == Detail::everything) {
      step.ranks[rank].loaded = ranks_[rank].state->save();
    }
  }
}

void Simulation::write_gradients(int rank, const BucketLayout& layout, const Tensor& all) const {
  rank = subject_.peers == nullptr ? rank : subject_.peers->rank();
  parallel_for(layout.size < kWorthThreads ? 1 : threads_, std::ssize(layout.slots),
               [&](std::int64_t i) {
                 const Slot& slot = layout.slots[i];
                 const GradientKey key{iteration_, rank, slot.id};
                 const Tensor gradient = all.slice(slot.offset, slot.size);
                 source_ ? source_(key, gradient) : fill_gradient(scenario_, key, slot, gradient);
               });
  if (scenario_.trace && scenario_.trace->evict) {
    scenario_.trace->evict();
  }
}

void Simulation::fill_buckets(Step& step, const Step* twin) {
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
      const bool observed = detail_ == Detail::everything;
      if (!borrows && !observed && bucket.buffer.on_host()) {
        write_gradients(rank, layout, bucket.buffer);
        continue;
      }
      const Tensor input = borrows ? twin->ranks[rank].buckets[layout.index].input
                                   : Tensor::uninitialized(layout.dtype, layout.size);
      if (!borrows) {
        write_gradients(rank, layout, input);
      }
      device.copy(bucket.buffer, input);
      if (observed) {
        step.ranks[rank].buckets[layout.index].input = input;
      }
    }
  }
}

void Simulation::reduce_buckets(Step& step) {
  const Workload workload{
      .ranks = local_ranks(),
      .buckets = static_cast<int>(layout_->size()),
      .schedule = scenario_.bucket_order(),
      .workers = scenario_.workers,
      .seed = schedule_seed(),
      .hook =
          [this](int bucket, Group& group) {
            Rank& rank = ranks_[subject_.peers == nullptr ? group.rank() : 0];
            return rank.hook->reduce(rank.buckets[bucket], group);
          },
      .enter =
          [this](int rank, int bucket) {
            cluster_->enter(rank);
            ranks_[rank].current_bucket = bucket;
          },
      .threads = threads_,
      .peers = subject_.peers,
  };
  const auto start = std::chrono::steady_clock::now();
  ScheduleResult result = run_hooks(workload, matcher_ ? *matcher_ : cluster_->transport());
  step.collectives = std::move(result.collectives);
  step.fault = std::move(result.fault);
  for (int rank = 0; rank < local_ranks(); ++rank) {
    step.ranks[rank].stored = std::exchange(ranks_[rank].stored, {});
  }
  // After a fault too: freeing memory would wait for queued work with no deadline.
  cluster_->synchronize();
  step.hook_seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void Simulation::observe(Step& step) {
  const bool everything = detail_ == Detail::everything;
  for (int rank = 0; rank < (everything ? local_ranks() : 1); ++rank) {
    Device& device = cluster_->enter(rank);
    RankRecord& record = step.ranks[rank];
    for (const Bucket& bucket : ranks_[rank].buckets) {
      BucketRecord& observed = record.buckets[bucket.layout.index];
      observed.result = device.download(bucket.buffer);
      observed.usage = bucket.usage;
      if (everything) {
        for (const auto& [name, tensor] : bucket.evidence) {
          observed.evidence[name] =
              tensor.on_host() ? tensor.copy_as(tensor.dtype()) : device.download(tensor);
        }
      }
    }
    if (everything) {
      static_cast<Snapshot&>(record.state) = ranks_[rank].state->save();
      locate_residuals(step, rank, record.state);
    }
  }
  step.statistics = Statistics::of(*ranks_.front().state);
  for (const Bucket& bucket : ranks_.front().buckets) {
    step.log.insert(step.log.end(), bucket.log.begin(), bucket.log.end());
  }
}

}  // namespace gradrig
