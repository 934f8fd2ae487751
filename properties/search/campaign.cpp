#include "properties/search/campaign.hpp"

#include <rapidcheck/Random.h>
#include <rapidcheck/seq/Transform.h>
#include <rapidcheck/shrinkable/Create.h>
#include <rapidcheck/shrinkable/Operations.h>

#include <algorithm>
#include <atomic>
#include <cctype>

#include "properties/search/coverage.hpp"
#include "properties/search/generators.hpp"
#include "properties/search/probed_subject.hpp"
#include "sim/base/parallel.hpp"

namespace gradrig {
namespace {

struct Effort {
  /// Failed properties drop out between batches, so their size must not follow the threads.
  std::int64_t batch;
  int most_shrink_runs;
};
constexpr Effort kNativeEffort{128, 3000};
/// A Python hook takes a hundred times as long.
constexpr Effort kInterpretedEffort{8, 150};
/// One ends a search, and this many in all end the shrinking.
constexpr int kMostHangs = 6;
/// A refused or invalid case is drawn again, up to this often.
constexpr int kAttempts = 100;

constexpr std::int64_t kCasesPerLawCase = 300;
constexpr std::int64_t kMostLawCases = 300;

constexpr std::int64_t kDrawsPerCase = 4;
/// With no declared variance, the draws themselves must show the spread.
constexpr std::int64_t kFewestBlackBoxDraws = 1000;
constexpr std::int64_t kMostDraws = 100'000;

/// The letters outside quotes. An apostrophe inside a word is no quote.
std::string wording(std::string_view message) {
  const auto in_word = [&](std::size_t at) {
    return at < message.size() && std::isalnum(static_cast<unsigned char>(message[at])) != 0;
  };
  std::string words;
  bool quoted = false;
  for (std::size_t i = 0; i < message.size(); ++i) {
    if (message[i] == '\'' && !in_word(quoted ? i + 1 : i - 1)) {
      quoted = !quoted;
    } else if (!quoted && std::isalpha(static_cast<unsigned char>(message[i])) != 0) {
      words += message[i];
    }
  }
  return words;
}

Campaign restricted(Campaign campaign, const Capabilities& capabilities) {
  campaign.threads = capabilities.thread_safe ? campaign.threads : 1;
  campaign.overrides.any_ddp = capabilities.any_ddp;
  campaign.overrides.skipped_events = capabilities.skipped_events;
  return campaign;
}

class Search {
 public:
  Search(const Subject& subject, const Campaign& campaign, const std::function<void()>& on_case)
      : capabilities_(subject.capabilities()),
        campaign_(restricted(campaign, capabilities_)),
        probed_(capabilities_.has_contract
                    ? nullptr
                    : std::make_unique<ProbedSubject>(subject, campaign.overrides)),
        subject_(probed_ ? *probed_ : subject),
        on_case_(on_case),
        effort_(interpreted() ? kInterpretedEffort : kNativeEffort),
        generator_(cases(subject_, campaign_.overrides)) {
    for (const Property* property : campaign.properties) {
      report_.properties.push_back({property});
    }
    report_.met.resize(coverage_points().size());
  }

  CampaignReport run() && {
    report_.refusal = refusal_as_given();
    const std::int64_t cases = campaign_.shard.share_of(campaign_.cases);
    for (std::int64_t first = 0;
         first < cases && report_.refusal.empty() && !open().empty() && !spent() && !interrupted();
         first += effort_.batch) {
      run_batch(first, std::min(effort_.batch, cases - first));
    }
    if (report_.cases > 0 && campaign_.shard.index == 0) {
      test_laws();
      test_bias();
    }
    parallel_for(campaign_.threads, std::ssize(failing_),
                 [&](std::int64_t i) { shrink(failing_[i]); });
    report_.interrupted = interrupted();
    for (PropertyReport& report : report_.properties) {
      // With no case done, it is not even known whether a property applies.
      report.tally.inconclusive += report_.interrupted && report_.cases == 0 ? 1 : 0;
    }
    return std::move(report_);
  }

 private:
  struct Outcome {
    std::optional<rc::Shrinkable<Case>> value;
    Examination examination;
    std::vector<bool> met;
    int refused = 0;
  };

  struct Failing {
    PropertyReport* report;
    rc::Shrinkable<Case> value;
    RunSummary run;
    Failure failure;
    std::int64_t cases_needed;
  };

  [[nodiscard]] bool interpreted() const {
    return capabilities_.speed == Capabilities::Speed::interpreted;
  }
  [[nodiscard]] int hangs() const { return probed_ ? probed_->hangs() : 0; }
  [[nodiscard]] std::int64_t work() const { return probed_ && interpreted() ? probed_->work() : 0; }

  [[nodiscard]] bool interrupted() const {
    return campaign_.interruption != nullptr && *campaign_.interruption;
  }

  [[nodiscard]] bool spent() const { return campaign_.most_work && work() >= *campaign_.most_work; }

  [[nodiscard]] rc::Random random(std::int64_t index, int attempt) const {
    return rc::Random::Key{campaign_.seed, static_cast<std::uint64_t>(index),
                           static_cast<std::uint64_t>(attempt), 0};
  }

  [[nodiscard]] Examination examine_case(const Case& value, const Selection& properties,
                                         bool checks_laws = false) const {
    return examine(value.scenario, *value.subject(subject_),
                   {.properties = properties,
                    .checks_laws = checks_laws,
                    .interruption = campaign_.interruption});
  }

  /// Other values of the open options may escape a refusal, but the user meant the hook as given.
  /// One case may be refused for a reason of its own, such as its dtype, so the commonest is given.
  [[nodiscard]] std::string refusal_as_given() const {
    std::vector<std::string> refusals;
    std::string invalid;
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      try {
        require_supported(generator_(random(0, attempt)).value().scenario, subject_);
        return {};
      } catch (const UnsupportedError& error) {
        refusals.emplace_back(error.what());
      } catch (const InputError& error) {
        invalid = error.what();
      }
    }
    if (refusals.empty()) {
      throw InputError(invalid);
    }
    return std::ranges::max(refusals, {}, [&](const std::string& refusal) {
      return std::ranges::count(refusals, wording(refusal), wording);
    });
  }

  [[nodiscard]] Selection open() const {
    Selection properties;
    for (const PropertyReport& report : report_.properties) {
      if ((failing_.empty() || (!campaign_.fail_fast && hangs() == 0)) &&
          std::ranges::count(failing_, &report, &Failing::report) == 0) {
        properties.push_back(report.property);
      }
    }
    return properties;
  }

  [[nodiscard]] Outcome run_case(std::int64_t index, const Selection& properties) {
    Outcome outcome;
    for (int attempt = 0; attempt < kAttempts && !stopped_ && !interrupted(); ++attempt) {
      const rc::Shrinkable<Case> drawn = generator_(random(index, attempt));
      const Case value = drawn.value();
      if (!is_valid(value.scenario)) {
        continue;
      }
      try {
        outcome.examination = examine_case(value, properties);
      } catch (const UnsupportedError&) {
        ++outcome.refused;
        continue;
      }
      if (interrupted() && !outcome.examination.failed()) {
        break;
      }
      for (const CoveragePoint& point : coverage_points()) {
        outcome.met.push_back(point.met(value.scenario, outcome.examination.run));
      }
      outcome.value = drawn;
      if (hangs() > 0 && outcome.examination.failed()) {
        stopped_ = true;
      }
      break;
    }
    on_case_();
    return outcome;
  }

  void run_batch(std::int64_t first, std::int64_t count) {
    const Selection properties = open();
    std::vector<Outcome> outcomes(count);
    parallel_for(campaign_.threads, count, [&](std::int64_t i) {
      outcomes[i] =
          run_case(((first + i) * campaign_.shard.count) + campaign_.shard.index, properties);
    });
    for (const Outcome& outcome : outcomes) {
      report_.refused += outcome.refused;
      if (!outcome.value) {
        continue;
      }
      ++report_.cases;
      const RunSummary& run = outcome.examination.run;
      report_.compressed += run.compressed_iterations() > 0 ? 1 : 0;
      report_.iterations += std::ssize(run.iterations);
      report_.compressed_iterations += run.compressed_iterations();
      if (report_.idle_reasons.empty()) {
        report_.idle_reasons = run.idle_reasons;
      }
      for (std::size_t i = 0; i < outcome.met.size(); ++i) {
        report_.met[i] += outcome.met[i] ? 1 : 0;
      }
      report_.inconclusive += record(*outcome.value, outcome.examination) ? 0 : 1;
    }
  }

  /// Returns false if something was inconclusive.
  bool record(const rc::Shrinkable<Case>& value, const Examination& examination) {
    // The property that would report a crash has been left out. That must not make a pass.
    const std::optional<Fault>& fault = examination.run.fault;
    const bool crashed =
        fault && fault->excuse.empty() && failing_.empty() && !examination.failed();
    bool conclusive = true;
    for (Finding finding : examination.findings) {
      finding.tally.inconclusive += crashed ? 1 : 0;
      PropertyReport& report =
          *std::ranges::find(report_.properties, finding.property, &PropertyReport::property);
      if (std::ranges::count(failing_, &report, &Failing::report) > 0) {
        continue;
      }
      report.tally += finding.tally;
      report.cases += finding.failure || finding.tally.checked > 0 ? 1 : 0;
      report.tried_cases += finding.verdict() == Verdict::not_applicable ? 0 : 1;
      report.warned_cases += finding.tally.warning.empty() ? 0 : 1;
      report.inconclusive_cases += finding.tally.inconclusive > 0 ? 1 : 0;
      conclusive = conclusive && finding.tally.inconclusive == 0;
      if (finding.failure) {
        failing_.push_back({&report, value, examination.run, *finding.failure, report_.cases});
      }
    }
    return conclusive;
  }

  void test_laws() {
    const std::int64_t wanted =
        interpreted() ? 1 : std::min(1 + (campaign_.cases / kCasesPerLawCase), kMostLawCases);
    for (int index = 0, done = 0; done < wanted && index < wanted + kAttempts; ++index) {
      Selection laws = open();
      std::erase_if(laws, [&](const Property* property) {
        return !property->is_law || (property->varies_ranks && campaign_.overrides.ranks);
      });
      if (laws.empty() || interrupted()) {
        return;
      }
      try {
        const Case value = law_case(subject_, campaign_.overrides, random(-2, index), index);
        record(rc::shrinkable::just(value), examine_case(value, laws, true));
        ++done;
      } catch (const UnsupportedError&) {
        continue;  // Another dtype or number of ranks may do.
      }
    }
  }

  void test_bias() {
    const Property* unbiased = &property_named("unbiased");
    if (std::ranges::count(open(), unbiased) == 0) {
      return;
    }
    const auto draws = static_cast<int>(std::clamp(kDrawsPerCase * campaign_.cases,
                                                   probed_ ? kFewestBlackBoxDraws : 1, kMostDraws));
    const auto drawn = bias_case(subject_, campaign_.overrides, random(-1, 0), draws);
    if (drawn && is_valid(drawn->value().scenario)) {
      record(*drawn, examine_case(drawn->value(), {unbiased}));
    }
  }

  void shrink(const Failing& failing) const {
    int runs = 0;
    const std::int64_t most_work = work() + (kUsualInterpretedWork / 4);
    Counterexample best{{}, failing.run, failing.failure, failing.cases_needed, 0};
    const auto fails_alike = [&](const Case& value) {
      try {
        ++runs;
        if (interrupted() || runs > effort_.most_shrink_runs || work() > most_work ||
            (runs > 1 && hangs() >= kMostHangs)) {
          return false;
        }
        Examination examination = examine_case(value, {failing.report->property}, true);
        const std::optional<Failure>& failure = examination.findings.front().failure;
        if (!failure ||
            !same_failure(failure->violation.what(), failing.failure.violation.what())) {
          return false;
        }
        best.run = std::move(examination.run);
        best.failure = *failure;
        return true;
      } catch (const UnsupportedError&) {
        return false;
      }
    };
    if (fails_alike(failing.value.value())) {
      const auto [smallest, steps] = rc::shrinkable::findLocalMin(failing.value, fails_alike);
      best.smallest = smallest;
      best.shrinks = static_cast<std::int64_t>(steps);
    } else if (best.smallest = failing.value.value(); !interrupted()) {
      best.failure.violation.details.emplace_back(
          "the same case did not fail this way when it ran again: something in the hook is not "
          "deterministic");
    }
    failing.report->counterexample = std::move(best);
  }

  Capabilities capabilities_;
  Campaign campaign_;
  std::unique_ptr<ProbedSubject> probed_;
  const Subject& subject_;
  const std::function<void()>& on_case_;
  Effort effort_;
  rc::Gen<Case> generator_;
  CampaignReport report_;
  std::vector<Failing> failing_;
  std::atomic<bool> stopped_ = false;  ///< By a hang.
};

}  // namespace

Verdict PropertyReport::verdict() const {
  if (counterexample) {
    return Verdict::fail;
  }
  return too_often_inconclusive() ? Verdict::inconclusive : Finding{property, tally}.verdict();
}

Verdict CampaignReport::verdict() const {
  for (const Verdict verdict : {Verdict::fail, Verdict::inconclusive, Verdict::pass}) {
    if (std::ranges::count(properties, verdict, &PropertyReport::verdict) > 0 ||
        (interrupted && verdict == Verdict::inconclusive)) {
      return verdict;
    }
  }
  return cases == 0 ? Verdict::unsupported : Verdict::not_applicable;
}

const PropertyReport& CampaignReport::operator[](std::string_view property) const {
  const auto found = std::ranges::find(properties, property, [](const PropertyReport& row) {
    return std::string_view(row.property->name);
  });
  if (found == properties.end()) {
    throw InputError(quote(property) + " was not checked");
  }
  return *found;
}

CampaignReport run_campaign(const Subject& subject, const Campaign& campaign,
                            const std::function<void()>& on_case) {
  return Search(subject, campaign, on_case).run();
}

std::int64_t usual_cases(const Subject& subject, const Campaign& campaign) {
  constexpr int kTypicalRanks = 6;
  constexpr double kTypicalElements = 600;
  constexpr double kTypicalIterations = 8;
  const ScenarioOverrides& overrides = campaign.overrides;
  const double elements = overrides.model ? static_cast<double>(overrides.model->size()) : 0;
  const int otherwise = overrides.steady.value_or(false) ? 200 : 0;
  const double iterations =
      overrides.iterations.value_or(overrides.trace ? passes_in(*overrides.trace) : otherwise);
  const auto passes = [&](int ranks) {
    return static_cast<double>(passes_per_element(subject, ranks));
  };
  const double weight = std::max(1.0, passes(overrides.ranks.value_or(1)) / passes(kTypicalRanks)) *
                        std::max(1.0, elements / kTypicalElements) *
                        std::max(1.0, iterations / kTypicalIterations);
  constexpr std::array kCasesBySpeed{3000.0, 150.0, 300.0};
  const double cases = kCasesBySpeed[static_cast<std::size_t>(subject.capabilities().speed)];
  return std::llround(std::max(2.0, cases / weight));
}

bool same_failure(std::string_view a, std::string_view b) { return wording(a) == wording(b); }

}  // namespace gradrig
