// The public C++ API, with nothing but public headers.
#include <gmock/gmock.h>

#include <gradrig/gtest.hpp>

#include "tests/support/files.hpp"

namespace gradrig::test {
namespace {

using testing::HasSubstr;

/// A black box that hands each parameter's mean to `finish`.
class Averaging final : public BlackBoxSubject {
 public:
  using Finish = std::function<void(ParameterStep&, const Tensor& mean)>;

  explicit Averaging(Finish finish)
      : BlackBoxSubject("averaging", {.lossless = true}), finish_(std::move(finish)) {}

  [[nodiscard]] std::unique_ptr<Run> start(const Scenario& /*scenario*/,
                                           const RunOptions& /*options*/) const override {
    return std::make_unique<Own>(finish_);
  }

 private:
  struct Own final : Run {
    explicit Own(const Finish& finish) : finish(finish) {}

    Step next(const StepInput& input) override {
      Step step = input.new_step();
      for (ParameterStep& parameter : step.parameters) {
        std::vector<double> mean(parameter.size());
        for (const Tensor& gradient : parameter.gradients) {
          std::ranges::transform(
              mean, gradient.values(), mean.begin(),
              [&](double sum, double value) { return sum + (value / input.scenario.ranks); });
        }
        finish(parameter, Tensor::of(parameter.dtype, mean));
      }
      return step;
    }

    const Finish& finish;
  };

  Finish finish_;
};

void replicate(ParameterStep& parameter, const Tensor& mean) {
  parameter.results.assign(parameter.gradients.size(), mean);
}

class Api : public testing::Test {
 protected:
  [[nodiscard]] Report search(const Target& target) const {
    return check(target, {.cases = 60, .replay_dir = scratch.path()});
  }
  [[nodiscard]] Report search(const Averaging::Finish& finish) const {
    return search({.subject = std::make_shared<Averaging>(finish)});
  }

  Scratch scratch;
};

TEST_F(Api, OneLineAssertsOnASearch) {
  EXPECT_TRUE(passed(
      check({.hook = "topk", .backend = "cuda-emulated"},
            {.cases = 3, .scenario = {.model = "digits-cnn", .events = {{"resume", "1"}}}})));
  const Report report = search(Target{.hook = "bug-error-dtype"});
  EXPECT_FALSE(passed(report));
  EXPECT_THAT(passed(report).message(), HasSubstr("dtype fails"));
  EXPECT_THAT(report.json, HasSubstr(R"("verdict": "fail")"));
  const Report::Property& dtype = report.properties.at("dtype");
  EXPECT_EQ(replay(dtype.file).properties.at("dtype").message, dtype.message);
  EXPECT_TRUE(passed(replay(dtype.file, {.hook = "powersgd"})));
}

TEST_F(Api, ASearchThatCheckedNothingIsNoPass) {
  EXPECT_FALSE(passed(check({.hook = "allreduce"}, {.cases = 5, .only = {"conservation"}})));
}

TEST_F(Api, BadOptionsThrow) {
  EXPECT_THROW(std::ignore = check({.hook = "powersdg"}), InputError);
  EXPECT_THROW(std::ignore = check({}, {.cases = 0}), InputError);
  EXPECT_THROW(std::ignore = check({}, {.scenario = {.ranks = 0}}), InputError);
  EXPECT_THROW(std::ignore = check({}, {.scenario = {.events = {{"quake", "1"}}}}), InputError);
  EXPECT_THROW(std::ignore = check({.hook = "qsgd:exchange=all-to-all"}), UnsupportedError);
  const auto nothing = [](const Step&) {};
  EXPECT_THROW(std::ignore = check({.properties = {{"dtype", nothing}}}), InputError);
  EXPECT_THROW(std::ignore = check({.properties = {{"../up", nothing}}}), InputError);
  EXPECT_THROW(std::ignore = check({.properties = {{"empty", nullptr}}}), InputError);
}

TEST_F(Api, APropertyRemembersOneRunAndIsShrunkAndReplayed) {
  const auto short_runs = [steps = 0](const Step& step) mutable {
    EXPECT_EQ(steps, step.iteration);
    if (++steps == 3) {
      throw Violation("a third step");
    }
  };
  const Target target{.hook = "allreduce", .properties = {{"short", short_runs}}};
  const Report report = search(target);
  EXPECT_THAT(report.text, HasSubstr("1 rank, 3 iterations"));
  EXPECT_THAT(report.text, HasSubstr("gradrig::replay("));
  EXPECT_EQ(replay(report.properties.at("short").file, target).properties.at("short").message,
            "a third step");
}

TEST_F(Api, APropertySeesAnOverflowOnlyIfItAsks) {
  const auto finite = [](const Step& step) {
    for (const ParameterStep& parameter : step.parameters) {
      if (std::isinf(parameter.gradients.back().peak())) {
        throw Violation("not finite");
      }
    }
  };
  const Report report = search(
      {.hook = "allreduce",
       .properties = {{"calm", finite}, {.name = "all", .check = finite, .sees_overflow = true}}});
  EXPECT_EQ(report.properties.at("calm").verdict, Verdict::pass);
  EXPECT_EQ(report.properties.at("all").verdict, Verdict::fail);
}

TEST_F(Api, APropertyDoesNotApplyToASubjectThatShowsTooLittle) {
  const Report report = search({.subject = std::make_shared<Averaging>(replicate),
                                .properties = {{.name = "own",
                                                .check = [](const Step&) { throw Violation("no"); },
                                                .needs = {.state = true}}}});
  EXPECT_TRUE(passed(report));
  EXPECT_EQ(report.properties.at("exactness").verdict, Verdict::pass);
  for (const char* name : {"own", "collectives", "schedule", "traffic"}) {
    EXPECT_EQ(report.properties.at(name).verdict, Verdict::not_applicable) << name;
  }
}

TEST_F(Api, ShardsAreCheckedAsAWhole) {
  const auto shard = [](bool reversed) {
    return [=](ParameterStep& parameter, const Tensor& mean) {
      const std::int64_t ranks = std::ssize(parameter.gradients);
      for (std::int64_t rank = 0; rank < ranks; ++rank) {
        const std::int64_t first = rank * mean.size() / ranks;
        parameter.results.push_back(mean.slice(first, ((rank + 1) * mean.size() / ranks) - first));
      }
      parameter.sharded = true;
      if (reversed) {
        std::ranges::reverse(parameter.results);
      }
    };
  };
  const Report right = search(shard(false));
  EXPECT_TRUE(passed(right));
  EXPECT_EQ(right.properties.at("agreement").verdict, Verdict::not_applicable);
  EXPECT_EQ(search(shard(true)).properties.at("exactness").verdict, Verdict::fail);
}

TEST_F(Api, ASubjectCannotHideAFault) {
  const auto message = [&](const char* property, const Averaging::Finish& finish) {
    return search(finish).properties.at(property).message;
  };
  EXPECT_THAT(message("shapes", [](ParameterStep&, const Tensor&) {}), HasSubstr("has 0 results"));
  EXPECT_EQ(
      message("shapes", [](ParameterStep&, const Tensor&) { throw std::logic_error("oops"); }),
      "oops");
  EXPECT_THAT(message("agreement", [](ParameterStep& parameter,
                                      const Tensor&) { parameter.results = parameter.gradients; }),
              HasSubstr("differs from rank 0's"));
  EXPECT_THAT(message("exactness",
                      [](ParameterStep& parameter, const Tensor&) {
                        for (const Tensor& gradient : parameter.gradients) {
                          gradient.fill(0);
                        }
                        parameter.results = parameter.gradients;
                      }),
              HasSubstr("is not the mean"));
}

TEST_F(Api, ALayoutNeedsItsBuckets) {
  struct NoBuckets final : gradrig::Run {
    Step next(const StepInput& input) override {
      Step step = input.new_step();
      step.layout = std::make_shared<const Layout>(1);
      return step;
    }
  };
  struct Own final : BlackBoxSubject {
    using BlackBoxSubject::BlackBoxSubject;
    [[nodiscard]] std::unique_ptr<gradrig::Run> start(
        const Scenario& /*scenario*/, const RunOptions& /*options*/) const override {
      return std::make_unique<NoBuckets>();
    }
  };
  EXPECT_THAT(search({.subject = std::make_shared<Own>("own")}).properties.at("shapes").message,
              HasSubstr("not every rank's buckets"));
}

}  // namespace
}  // namespace gradrig::test
