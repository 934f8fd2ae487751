#include "properties/search/generated_cases.hpp"

#include <rapidcheck/Random.h>

#include <algorithm>

#include "properties/cases/first_cases.hpp"
#include "properties/cases/generators.hpp"
#include "properties/search/coverage.hpp"
#include "sim/scenario/bucketing.hpp"

namespace gradrig {
namespace {

/// A refused or invalid case is drawn again, up to this often.
constexpr int kAttempts = 100;

/// Which of the slower checks one case of a black box gets. Only a sample of the cases runs under
/// the real DDP, and another is run again.
struct Sample {
  std::int64_t index;
  bool is_first_case;
  bool is_sparse;  ///< For an interpreter, unless the user has named the properties.

  void mark(Case& value) const {
    // Join cases need real DDP, since stand-ins never run forward or backward.
    value.stand_in = index != 0 && (index + 1) % period() != 0 && !value.scenario.has("join");
    value.brief = is_sparse && index % (4 * period()) != 0;
  }

  [[nodiscard]] Selection of(Selection properties, const Scenario& scenario) const {
    std::erase_if(properties, [&](const Property* property) {
      const auto is_worth = property->is_worth_another_run;
      return property->runs_again && is_sparse && index % period() != 0 &&
             (is_worth == nullptr || !is_worth(scenario, is_first_case, index));
    });
    return properties;
  }

  [[nodiscard]] std::int64_t period() const { return is_first_case ? 8 : 16; }
};

}  // namespace

GeneratedCases::GeneratedCases(Search& search, const std::function<void()>& on_case)
    : search_(search),
      campaign_(search.campaign),
      on_case_(on_case),
      generator_(cases(search.subject, campaign_.overrides)),
      seeded_generator_(cases(search.subject, search.seeded)) {}

std::string GeneratedCases::refusal_as_given() const {
  Refusals all;
  std::string invalid;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    try {
      require_supported(generator_(random(0, attempt)).value().scenario, search_.subject);
      return {};
    } catch (const UnsupportedError& error) {
      all.add(error);
    } catch (const InputError& error) {
      invalid = error.what();
    }
  }
  if (all.count() == 0) {
    throw InputError(invalid);
  }
  return all.commonest();
}

void GeneratedCases::begin(const ApparentPromises& promises) {
  promises_ = promises;
  first_cases_ = first_cases(search_.subject, search_.seeded, campaign_.seed);
  first_cases_.resize(
      std::min<std::int64_t>(std::ssize(first_cases_), divide_up(campaign_.cases, 2 * stride())));
}

bool GeneratedCases::done() const {
  const bool is_out_of_work = campaign_.most_work && work_ >= *campaign_.most_work;
  return next_ >= campaign_.shard.share_of(campaign_.cases) || search_.open().empty() ||
         (is_out_of_work && next_ >= stride() * std::ssize(first_cases_));
}

void GeneratedCases::run_batch() {
  // Failed properties drop out between batches, so their size must not follow the threads.
  const std::int64_t batch =
      search_.runner.interpreted() ? std::min<std::int64_t>((7 * next_) + 1, 48) : 128;
  const Shard& shard = campaign_.shard;
  const Selection properties = for_generated_cases(search_.open());
  std::vector<CaseOutcome> outcomes(std::min(batch, shard.share_of(campaign_.cases) - next_));
  outcomes.resize(search_.until_a_hang(std::ssize(outcomes), [&](std::int64_t i) {
    outcomes[i] = run_case(((next_ + i) * shard.count) + shard.index, properties);
    return outcomes[i].hung();
  }));
  next_ += batch;

  CampaignReport& report = search_.report;
  for (const CaseOutcome& outcome : outcomes) {
    work_ += outcome.work;
    refusals.add(outcome.refusals);
    if (outcome.value) {
      report.add_case(outcome.examination.run, outcome.met);
      report.inconclusive += search_.record(*outcome.value, outcome.examination) ? 0 : 1;
    }
  }
  if (report.cases == 0 && !search_.runner.interrupted()) {
    report.refusal = refusals.commonest();
  }
  search_.is_cut_short |= outcomes.back().hung() || !report.refusal.empty();
}

bool GeneratedCases::is_on_trace(std::int64_t index) const {
  return campaign_.overrides.trace && index % 2 == 0;
}

rc::Random GeneratedCases::random(std::int64_t index, int attempt) const {
  return rc::Random::Key{campaign_.seed, static_cast<std::uint64_t>(index),
                         static_cast<std::uint64_t>(attempt), 0};
}

bool GeneratedCases::is_first_case(std::int64_t index) const {
  return !is_on_trace(index) && index / stride() < std::ssize(first_cases_);
}

Examination GeneratedCases::examine_case(Case& value, std::int64_t index,
                                         const Selection& properties) {
  if (search_.runner.capabilities.has_contract) {
    return search_.examine(value, {.properties = properties, .stops_early = true});
  }
  const Sample sample{.index = index / stride(),
                      .is_first_case = is_first_case(index),
                      .is_sparse = search_.runner.interpreted() && !campaign_.selective};
  sample.mark(value);
  value.apparent = promises_.in(value.scenario);
  value.must_recover = campaign_.overrides.has_float16();
  return search_.examine(
      value, {.properties = sample.of(properties, value.scenario), .stops_early = true});
}

GeneratedCases::CaseOutcome GeneratedCases::run_case(std::int64_t index,
                                                     const Selection& properties) {
  const CaseRunner& runner = search_.runner;
  CaseOutcome outcome;
  const std::int64_t work_before = runner.work();
  for (int attempt = 0; attempt < kAttempts && !runner.interrupted(); ++attempt) {
    const rc::Gen<Case>& generator = is_on_trace(index) ? generator_ : seeded_generator_;
    Case value = attempt == 0 && is_first_case(index) ? first_cases_[index / stride()]
                                                      : generator(random(index, attempt)).value();
    if (!is_valid(value.scenario)) {
      continue;
    }
    try {
      outcome.examination = examine_case(value, index, properties);
    } catch (const UnsupportedError& error) {
      outcome.refusals.add(error, &value);
      continue;
    }
    if (runner.interrupted() && !outcome.examination.failed()) {
      break;
    }
    for (const CoveragePoint& point : coverage_points()) {
      outcome.met.push_back(point.met(value.scenario, outcome.examination.run));
    }
    outcome.value = std::move(value);
    break;
  }
  on_case_();
  // On a large model's parts, the first cases alone would use up the budget.
  outcome.work =
      campaign_.overrides.takes_parts && is_first_case(index) ? 0 : runner.work() - work_before;
  return outcome;
}

}  // namespace gradrig
