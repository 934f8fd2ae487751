// A large model is searched in parts, so these subjects are wrong only where no part goes.
#include "properties/search/whole_model.hpp"

#include "properties/cases/first_cases.hpp"
#include "properties/cases/model_parts.hpp"
#include "properties/state/plain_residual.hpp"
#include "properties/verdict.hpp"
#include "reference/registry.hpp"
#include "tests/properties/planted.hpp"

namespace gradrig::test {
namespace {

Model large_model() {
  std::vector<Shape> shapes{{300, 250}};
  for (int layer = 0; layer < 6; ++layer) {
    shapes.insert(shapes.end(), {{8, 8}, {8}});
  }
  Model model = model_of(shapes);
  for (Parameter& parameter : model.parameters) {
    parameter.name.insert(0, "layer.");
  }
  return model;
}

std::vector<std::string> names_in(const Model& model) {
  std::vector<std::string> names;
  names.reserve(model.ready_order.size());
  for (const int id : model.ready_order) {
    names.push_back(model.parameters[id].name);
  }
  return names;
}

/// Sends every other element in turn, and keeps the rest.
class Halves final : public BlackBoxSubject {
 public:
  /// It may change a rank's new residual, or throw.
  using Fault = std::function<void(const Model&, const Parameter&, std::vector<double>&)>;

  explicit Halves(
      Fault fault = [](auto&&...) {}, bool shows_state = true)
      : BlackBoxSubject("halves", {.error_feedback = true}),
        fault_(std::move(fault)),
        shows_state_(shows_state) {}

  [[nodiscard]] std::unique_ptr<Run> start(const Scenario& /*scenario*/,
                                           const RunOptions& /*options*/) const override {
    return std::make_unique<Own>(*this);
  }

 private:
  struct Own final : Run {
    explicit Own(const Halves& subject) : subject(subject) {}

    Step next(const StepInput& input) override {
      Step step = input.new_step();
      step.ranks.resize(input.scenario.ranks);
      for (ParameterStep& parameter : step.parameters) {
        std::vector<double> mean(parameter.size());
        for (int rank = 0; rank < input.scenario.ranks; ++rank) {
          std::vector<double>& kept = residuals[{rank, parameter.name}];
          const std::vector<double> gradient = parameter.gradients[rank].values();
          kept.resize(gradient.size());
          for (std::size_t i = 0; i < kept.size(); ++i) {
            kept[i] += gradient[i];
            if ((i + input.iteration) % 2 == 0) {
              mean[i] += std::exchange(kept[i], 0) / input.scenario.ranks;
            }
          }
          subject.fault_(input.scenario.model, parameter, kept);
          if (subject.shows_state_) {
            step.ranks[rank].found.tensors[parameter.name] = Tensor::of(DType::float64, kept);
          }
        }
        parameter.results.assign(input.scenario.ranks, Tensor::of(parameter.dtype, mean));
      }
      return step;
    }

    const Halves& subject;
    std::map<std::pair<int, std::string>, std::vector<double>> residuals;
  };

  Fault fault_;
  bool shows_state_;
};

CampaignReport search_of(const Subject& subject) {
  ScenarioOverrides overrides{.model = large_model()};
  overrides.takes_parts = can_take_parts(subject, overrides);
  return run_campaign(subject,
                      {.cases = 2,
                       .properties = {&property_named("conservation"), &property_named("shapes")},
                       .selective = true,
                       .overrides = overrides});
}

Counterexample failure_of(const char* property, const Subject& subject) {
  const std::optional<Counterexample> found = search_of(subject)[property].counterexample;
  if (!found) {
    throw std::logic_error("it did not fail");
  }
  return *found;
}

void lose_one_late_element(const Model& /*model*/, const Parameter& /*parameter*/,
                           std::vector<double>& kept) {
  if (kept.size() > 70'000) {
    kept[70'000] = 0;
  }
}

TEST(ModelParts, KeepTheUsersParametersAndTheirOrder) {
  const Model part = part_like(model_of({{5}, {6, 8}, {6, 8}}), large_model());
  EXPECT_THAT(names_in(part), ElementsAre("layer.p3", "layer.p2", "layer.p1"));
  EXPECT_EQ(part_like(part, large_model()), part);
  EXPECT_EQ(part_like(large_model(), large_model()), large_model());
  EXPECT_THAT(names_in(part_like(model_of({{5}}), large_model())),
              ElementsAre("layer.p2", "layer.p1"));
  EXPECT_THAT(names_in(one_of_each_shape(large_model())),
              ElementsAre("layer.p2", "layer.p1", "layer.p0"));
}

TEST(WholeModel, PassesSoundCodeAndSaysHow) {
  for (const bool shows_state : {true, false}) {
    const CampaignReport report = search_of(Halves([](auto&&...) {}, shows_state));
    EXPECT_EQ(report.verdict(), Verdict::pass);
    EXPECT_THAT(report.notes, testing::Contains(HasSubstr("whole model ran once, on 2 ranks")));
  }
}

TEST(WholeModel, ShowsOneElementThatIsLostOnlyAmongManyParameters) {
  const Halves subject([](const Model& model, const Parameter& one, std::vector<double>& kept) {
    if (model.parameters.size() > 10) {
      lose_one_late_element(model, one, kept);
    }
  });
  const Counterexample found = failure_of("conservation", subject);
  EXPECT_EQ(found.failure.violation.parameter, "layer.p0");
  EXPECT_EQ(found.smallest.scenario.model.parameters.size(), 11);
}

TEST(WholeModel, GivesEventsToALargeParameter) {
  const Halves subject([](const Model&, const Parameter& parameter, std::vector<double>& kept) {
    if (parameter.size() > 70'000 && kept[1] == 0 && kept[2] == 0) {
      throw std::domain_error("its scale is zero");
    }
  });
  EXPECT_FALSE(failure_of("shapes", subject).smallest.scenario.events.empty());
}

TEST(WholeModel, ThatIsRefusedIsNoPass) {
  const Halves subject([](const Model& model, const Parameter&, std::vector<double>&) {
    if (model.parameters.size() > 10) {
      throw UnsupportedError("the table is full");
    }
  });
  const Judgement judgement = judge(search_of(subject));
  EXPECT_EQ(judgement.verdict, Verdict::inconclusive);
  EXPECT_THAT(judgement.doubts.at(0).text, HasSubstr("whole model was refused: the table is full"));
}

TEST(WholeModel, IsInEveryCaseOfCodeThatNeedsIt) {
  const Halves subject([](const Model& model, const Parameter&, std::vector<double>&) {
    if (std::ranges::count(model.parameters, "layer.p1", &Parameter::name) == 0) {
      throw std::out_of_range("no layer.p1");
    }
  });
  EXPECT_FALSE(can_take_parts(subject, {.model = large_model()}));
  EXPECT_TRUE(can_take_parts(Halves(), {.model = large_model()}));
}

TEST(WholeModel, RunsOnTheRanksThatAHookNeedsToCompress) {
  const CampaignReport report =
      run_campaign(subject_of(reference::backend(), "qgz:ranks_per_node=8"),
                   {.cases = 1,
                    .properties = {&property_named("shapes")},
                    .selective = true,
                    .overrides = {.model = large_model(), .takes_parts = true}});
  EXPECT_THAT(report.notes, testing::Contains(testing::EndsWith("each shape on 16 ranks")));
}

TEST(WholeModel, ThatStaysInItsWarmUpIsNoPass) {
  const CampaignReport report =
      run_campaign(subject_of(reference::backend(), "powersgd:start_iter=100"),
                   {.cases = 1,
                    .properties = {&property_named("shapes")},
                    .selective = true,
                    .overrides = {.model = large_model(), .takes_parts = true}});
  EXPECT_EQ(report.verdict(), Verdict::inconclusive);
}

TEST(PlainResidual, HoldsOnlyIfEveryElementIsInSight) {
  const auto holds = [](const Subject& subject) {
    PlainResidual residual;
    for (const Step& step : steps_of({large_model()}, subject)) {
      residual.add(step);
    }
    return residual.holds();
  };
  EXPECT_TRUE(holds(Halves()));
  EXPECT_FALSE(holds(Halves(lose_one_late_element)));
  EXPECT_FALSE(holds(Halves([](auto&&...) {}, false)));
}

}  // namespace
}  // namespace gradrig::test
