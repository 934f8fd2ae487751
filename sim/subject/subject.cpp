#include <gradrig/error.hpp>
#include <gradrig/subject.hpp>

#include "sim/subject/black_box.hpp"

namespace gradrig {

Step StepInput::new_step() const {
  Step step;
  for (int id = 0; id < std::ssize(scenario.model.parameters); ++id) {
    ParameterStep& own = step.parameters.emplace_back(ParameterStep{scenario.model.parameters[id]});
    for (int rank = 0; rank < scenario.ranks; ++rank) {
      write_gradient({iteration, rank, id},
                     own.gradients.emplace_back(Tensor::uninitialized(own.dtype, own.size())));
    }
  }
  return step;
}

void Run::load(const std::vector<RankState>& /*states*/) {
  throw InputError("this subject cannot load a state, so it cannot be a reference");
}

Guarantees Subject::guarantees(const Scenario& /*scenario*/, const BucketLayout& bucket,
                               int /*iteration*/) const {
  return expected_guarantees(capabilities().expected, bucket);
}

std::shared_ptr<const Subject> Subject::with_options(const std::string& name) const {
  throw InputError(this->name() + " takes no options, so it cannot run as " + name);
}

}  // namespace gradrig
