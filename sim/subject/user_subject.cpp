#include "sim/subject/user_subject.hpp"

#include <algorithm>
#include <gradrig/error.hpp>
#include <numeric>

#include "sim/scenario/bucketing.hpp"

namespace gradrig {
namespace {

void require_of_step(bool holds, const std::string& rule) {
  if (!holds) {
    throw FaultError({.message = "the subject's step is malformed: " + rule});
  }
}

/// Only the order of the ids is taken from the subject.
Layout checked_layout(const Layout& given, const Model& model) {
  std::vector<std::vector<int>> buckets;
  std::vector<int> all;
  for (const BucketLayout& bucket : given) {
    buckets.emplace_back();
    for (const Slot& slot : bucket.slots) {
      buckets.back().push_back(slot.id);
      all.push_back(slot.id);
    }
  }
  std::vector<int> ids(model.parameters.size());
  std::iota(ids.begin(), ids.end(), 0);
  require_of_step(std::ranges::is_permutation(all, ids),
                  "its layout must hold each parameter once");
  Layout layout;
  for (const std::vector<int>& bucket : buckets) {
    require_of_step(!bucket.empty(), "its layout must have no bucket without a parameter");
    layout.push_back(bucket_of(model, bucket, static_cast<int>(layout.size()),
                               layout.size() + 1 == buckets.size()));
  }
  return layout;
}

void check_buckets(Step& step, const StepInput& input) {
  const auto has_no_results = [](const ParameterStep& one) { return one.results.empty(); };
  require_of_step(std::ranges::all_of(step.parameters, has_no_results),
                  "it must give results by parameter or by bucket, and not both");
  step.parameters.clear();
  step.layout = std::make_shared<const Layout>(checked_layout(*step.layout, input.scenario.model));
  step.ranks.resize(input.scenario.ranks);
  const std::vector<ParameterStep> parameters = input.new_step().parameters;
  for (int rank = 0; rank < input.scenario.ranks; ++rank) {
    require_of_step(step.ranks[rank].buckets.size() == step.layout->size(),
                    "with a layout, it must give every rank's buckets");
    for (const BucketLayout& bucket : *step.layout) {
      BucketRecord& record = step.ranks[rank].buckets[bucket.index];
      record.result = record.result.copy_as(record.result.dtype());
      record.input = Tensor::zeros(bucket.dtype, bucket.size);
      for (const Slot& slot : bucket.slots) {
        record.input.write(slot.offset, parameters[slot.id].gradients[rank].values());
      }
    }
  }
}

class UserRun final : public Run {
 public:
  UserRun(const Subject& subject, const Scenario& scenario, const RunOptions& options) {
    try {
      inner_ = subject.start(scenario, options);
    } catch (const InputError&) {
      throw;
    } catch (const std::exception&) {
      // Rethrown as the first step's fault, so that it has a case to shrink.
      failure_ = std::current_exception();
    }
  }

  Step next(const StepInput& input) override {
    if (failure_) {
      std::rethrow_exception(failure_);
    }
    Step step = inner_->next(input);
    if (step.fault) {
      throw FaultError(*step.fault);
    }
    if (step.layout) {
      check_buckets(step, input);
    }
    const auto buckets =
        step.layout ? std::ssize(*step.layout) : std::ssize(input.scenario.model.parameters);
    for (const Call& call : step.collectives) {
      require_of_step(call.bucket >= 0 && call.bucket < buckets,
                      "each collective must name one of its buckets");
    }
    return step;
  }
  [[nodiscard]] std::string transport() const override {
    return inner_ ? inner_->transport() : Run::transport();
  }

 private:
  std::unique_ptr<Run> inner_;
  std::exception_ptr failure_;
};

}  // namespace

std::unique_ptr<Run> UserSubject::start(const Scenario& scenario, const RunOptions& options) const {
  return std::make_unique<UserRun>(*owner_, scenario, options);
}

std::shared_ptr<const Subject> UserSubject::with_options(const std::string& name) const {
  return std::make_shared<UserSubject>(owner_->with_options(name));
}

}  // namespace gradrig
