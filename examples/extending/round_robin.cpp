// A subject: each step sends every fourth element in turn, and the rest waits in a residual.
#include <gradrig/plugin.hpp>

namespace {

class RoundRobinRun final : public gradrig::Run {
 public:
  gradrig::Step next(const gradrig::StepInput& input) override {
    gradrig::Step step = input.new_step();
    for (gradrig::ParameterStep& parameter : step.parameters) {
      const int ranks = input.scenario.ranks;
      std::vector<double> mean(parameter.size());
      for (int rank = 0; rank < ranks; ++rank) {
        const std::vector<double> gradient = parameter.gradients[rank].values();
        std::vector<double>& residual = residuals_[{rank, parameter.name}];
        residual.resize(gradient.size());
        for (std::size_t i = 0; i < gradient.size(); ++i) {
          residual[i] += gradient[i];
          if ((i + input.iteration) % 4 == 0) {
            mean[i] += std::exchange(residual[i], 0) / ranks;
          }
        }
      }
      parameter.results.assign(ranks, gradrig::Tensor::of(parameter.dtype, mean));
    }
    return step;
  }

 private:
  std::map<std::pair<int, std::string>, std::vector<double>> residuals_;
};

class RoundRobin final : public gradrig::BlackBoxSubject {
 public:
  RoundRobin() : BlackBoxSubject("round-robin", {.error_feedback = true}) {}

  [[nodiscard]] std::unique_ptr<gradrig::Run> start(
      const gradrig::Scenario& /*scenario*/,
      const gradrig::RunOptions& /*options*/) const override {
    return std::make_unique<RoundRobinRun>();
  }
};

}  // namespace

GRADRIG_PLUGIN(plugin) { plugin.subjects.push_back(std::make_shared<RoundRobin>()); }
