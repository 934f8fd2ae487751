#include "sim/subject/simulation.hpp"

#include <algorithm>
#include <gradrig/error.hpp>

#include "sim/base/vectors.hpp"
#include "sim/scenario/bucketing.hpp"
#include "sim/scenario/event_type.hpp"
#include "sim/scenario/gradients.hpp"
#include "sim/step/views.hpp"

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

std::vector<Guarantees> guarantees_of(const Scenario& scenario, const Subject& subject,
                                      const Layout& layout, int iteration) {
  std::vector<Guarantees> all;
  all.reserve(layout.size());
  for (const BucketLayout& bucket : layout) {
    all.push_back(subject.guarantees(scenario, bucket, iteration));
  }
  return all;
}

/// Under MPI, the other ranks' records are in other processes.
bool has_every_rank(const Step& step) {
  return std::ranges::all_of(step.ranks, [&](const RankRecord& rank) {
    return rank.buckets.size() == step.layout->size();
  });
}

}  // namespace

std::vector<RankState> in_loss_scale_of(const Step& step, const std::vector<RankState>& states) {
  std::vector<RankState> rescaled(states.size());
  for (int rank = 0; rank < std::ssize(states); ++rank) {
    rescaled[rank].counters = states[rank].counters;
    for (const auto& [name, tensor] : states[rank].tensors) {
      rescaled[rank].tensors[name] = times(tensor, step.loss_scale_change);
    }
    locate_residuals(step, rank, rescaled[rank]);
  }
  return rescaled;
}

void require_supported(const Scenario& scenario, const Subject& subject) {
  validate(scenario);
  guarantees_of(scenario, subject, initial_layout(scenario), 0);
  if (iterations_before_rebuild(scenario.ddp)) {
    guarantees_of(scenario, subject, rebuilt_layout(scenario), 0);
  }
}

Simulation::Simulation(Scenario scenario, const Subject& subject, const RunOptions& options)
    : scenario_(std::move(scenario)),
      subject_(subject),
      detail_(options.detail),
      source_([this](const GradientKey& key, const Tensor& gradient) {
        fill_gradient(scenario_, key, gradient);
      }) {
  // A bare run accompanies another run, which has already been validated.
  if (detail_ != Detail::bare) {
    require_supported(scenario_, subject_);
  }
  if (const Capabilities capabilities = subject.capabilities(); !capabilities.has_contract) {
    black_box_.emplace(capabilities);
  }
  // A black box's guarantees follow from all its ranks' gradients and results.
  RunOptions asked = options;
  asked.detail = black_box_ ? Detail::everything : detail_;
  run_ = subject.start(scenario_, asked);
}

Step Simulation::step(const Step* twin) {
  Step step = run_step({scenario_, iteration_, source_, twin});
  step.iteration = iteration_++;
  step.resumed = scenario_.resumes_at(step.iteration);
  step.loss_scale_change = loss_scale_change(scenario_, step.iteration);
  failed_ = step.fault.has_value();

  // Properties and reports detect a rebuild by comparing the pointers.
  if (!step.layout && subject_.capabilities().shows.buckets &&
      iterations_before_rebuild(scenario_.ddp) == step.iteration && !step.resumed) {
    // The step failed before it could show its buckets, and the rebuild is the likely cause.
    layout_ = std::make_shared<const Layout>(rebuilt_layout(scenario_));
  } else if (!step.layout) {
    layout_ = layout_ ? layout_ : std::make_shared<const Layout>(initial_layout(scenario_));
  } else if (!layout_ || step.rebuilt || (step.layout != layout_ && *step.layout != *layout_)) {
    layout_ = step.layout;
  }
  step.layout = layout_;
  if (detail_ == Detail::everything && !failed_ && step.parameters.empty() &&
      has_every_rank(step)) {
    derive_parameters(step, scenario_.model);
  }
  add_guarantees(step);
  if (change_) {
    change_(step);
  }
  return step;
}

Step Simulation::run_step(const StepInput& input) {
  Step failed;
  try {
    Step step = run_->next(input);
    step.ranks.resize(scenario_.ranks);
    if (!step.layout && !step.fault) {
      derive_buckets(step, input);
    }
    return step;
  } catch (const InputError&) {
    throw;
  } catch (const MachineError&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const FaultError& error) {
    failed.fault = error.fault;
  } catch (const std::exception& error) {
    failed.fault = {Fault::Kind::exception, error.what()};
  }
  failed.ranks.resize(scenario_.ranks);
  return failed;
}

void Simulation::add_guarantees(Step& step) {
  if (black_box_) {
    black_box_->complete(step, scenario_.model,
                         subject_.guarantees(scenario_, layout_->front(), step.iteration).headroom);
  } else if (detail_ != Detail::bare) {
    step.guarantees = guarantees_of(scenario_, subject_, *layout_, step.iteration);
  }
  for (int rank = 0; detail_ == Detail::everything && !failed_ && rank < scenario_.ranks; ++rank) {
    locate_residuals(step, rank, step.ranks[rank].state);
  }
}

}  // namespace gradrig
