// A large model is searched in parts, so these subjects are wrong only where no part goes.
#include "properties/search/whole_model.hpp"

#include "properties/cases/first_cases.hpp"
#include "properties/cases/model_parts.hpp"
#include "properties/state/plain_residual.hpp"
#include "properties/traits/traits.hpp"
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
      Fault fault = [](auto&&...) {}, bool shows_state = true,
      Expectations claims = {.error_feedback = true})
      : BlackBoxSubject("halves", claims), fault_(std::move(fault)), shows_state_(shows_state) {}

  /// Elsewhere it sends everything. It may throw.
  std::function<bool(const StepInput&)> compresses = [](const StepInput&) { return true; };

  [[nodiscard]] std::unique_ptr<Run> start(const Scenario& /*scenario*/,
                                           const RunOptions& /*options*/) const override {
    return std::make_unique<Own>(*this);
  }

 private:
  struct Own final : Run {
    explicit Own(const Halves& subject) : subject(subject) {}

    Step next(const StepInput& input) override {
      const bool sends_all = !subject.compresses(input);
      Step step = input.new_step();
      step.ranks.resize(input.scenario.ranks);
      step.collectives = {{.count = input.scenario.model.size() / (sends_all ? 1 : 2)}};
      for (ParameterStep& parameter : step.parameters) {
        std::vector<double> mean(parameter.size());
        for (int rank = 0; rank < input.scenario.ranks; ++rank) {
          std::vector<double>& kept = residuals[{rank, parameter.name}];
          const std::vector<double> gradient = parameter.gradients[rank].values();
          kept.resize(gradient.size());
          for (std::size_t i = 0; i < kept.size(); ++i) {
            kept[i] += gradient[i];
            if (sends_all || (i + input.iteration) % 2 == 0) {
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

CampaignReport search_of(const Subject& subject, int cases = 2) {
  ScenarioOverrides overrides{.model = large_model()};
  overrides.takes_parts = can_take_parts(subject, overrides);
  return run_campaign(subject,
                      {.cases = cases,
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

TEST(WholeModel, GivesEventsOnRanksThatTheSubjectTakes) {
  Halves subject;
  std::set<std::string> events;
  subject.compresses = [&](const StepInput& input) {
    const Scenario& scenario = input.scenario;
    if (scenario.ranks % 4 != 0) {
      throw UnsupportedError("it needs four ranks");
    }
    if (scenario.model.size() > 70'000 && !scenario.events.empty()) {
      events.insert(scenario.events.front().kind);
    }
    return true;
  };
  EXPECT_EQ(search_of(subject).verdict(), Verdict::pass);
  EXPECT_THAT(events, testing::IsSupersetOf({"zeros", "nan", "loss-scale"}));
}

TEST(WholeModel, GivesEventsAfterALongWarmUp) {
  Halves subject;
  std::set<int> iterations;
  subject.compresses = [&](const StepInput& input) {
    if (input.scenario.model.size() > 70'000 && input.scenario.has("zeros")) {
      iterations.insert(input.scenario.events.front().where.iteration);
    }
    return input.iteration >= 40;
  };
  EXPECT_EQ(search_of(subject).verdict(), Verdict::pass);
  EXPECT_THAT(iterations, ElementsAre(40));
}

TEST(WholeModel, ReportsEventsThatOnlyALargeParameterRefuses) {
  const auto search_refusing = [](bool (*refuses)(const Scenario&)) {
    Halves subject;
    subject.compresses = [=](const StepInput& input) {
      const Scenario& scenario = input.scenario;
      return scenario.model.size() > 70'000 && refuses(scenario)
                 ? throw UnsupportedError("too long to scan")
                 : true;
    };
    return search_of(subject);
  };
  EXPECT_THAT(search_refusing([](const Scenario& job) { return job.has("nan"); }).refusals,
              ElementsAre("too long to scan"));
  const Judgement judgement =
      judge(search_refusing([](const Scenario& job) { return !job.events.empty(); }));
  EXPECT_EQ(judgement.verdict, Verdict::inconclusive);
  EXPECT_THAT(judgement.doubts.at(0).text, HasSubstr("every event on a large parameter"));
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
  EXPECT_THAT(search_of(subject_of(reference::backend(), "qgz:ranks_per_node=8")).notes,
              testing::Contains(testing::EndsWith("each shape on 16 ranks")));
  Halves subject;
  subject.compresses = [](const StepInput& input) { return input.scenario.ranks > 2; };
  EXPECT_THAT(search_of(subject, 8).notes,
              testing::Contains(testing::ContainsRegex("each shape on [3-8] ranks$")));
}

TEST(WholeModel, MeetsTheCanariesIfNoPartIsCompressed) {
  Halves subject;
  subject.compresses = [](const StepInput& input) {
    return input.scenario.model.parameters.size() > 12;
  };
  const CampaignReport report =
      run_campaign(subject, {.cases = 2,
                             .properties = {&property_named("conservation")},
                             .selective = true,
                             .overrides = {.model = large_model(), .takes_parts = true}});
  EXPECT_EQ(report.compressed, 0);
  EXPECT_THAT(report["conservation"].canaries.rejected_compressed,
              testing::Contains(Canary::zeros));
  // Here a quicker test of the residual takes its place, and that one meets no canary.
  EXPECT_FALSE(search_of(subject).rejected(Canary::zeros));
}

TEST(WholeModel, ThatStaysInItsWarmUpIsNoPass) {
  EXPECT_EQ(search_of(subject_of(reference::backend(), "powersgd:start_iter=100")).verdict(),
            Verdict::inconclusive);

  Halves unclaimed([](auto&&...) {}, true, {});
  unclaimed.compresses = [](const StepInput& input) { return input.iteration >= 300; };
  const CampaignReport report = search_of(unclaimed);
  EXPECT_EQ(report.verdict(), Verdict::inconclusive);
  EXPECT_THAT(report.notes, testing::Contains(HasSubstr("--iterations 302,")));
  EXPECT_THAT(report.notes, testing::Contains(HasSubstr("first compresses after 300 steps")));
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
