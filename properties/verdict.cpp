#include "properties/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "sim/base/text.hpp"

namespace gradrig {
namespace {

std::vector<Doubt> doubts_of(const CampaignReport& evidence) {
  using enum Doubt::Kind;
  std::vector<Doubt> all;
  const auto doubt_if = [&](bool holds, Doubt::Kind kind, std::string text) {
    if (holds) {
      all.push_back({kind, std::move(text)});
    }
  };
  doubt_if(evidence.interrupted, interrupted,
           "the search was interrupted, so it is not complete, and a failing case may not be the "
           "smallest");
  if (evidence.complete && evidence.failures().empty()) {
    doubt_if(evidence.trace_refused, trace_refused, "every case on the trace was refused");
    doubt_if(!evidence.model_refusal.empty(), model_refused, printable(evidence.model_refusal));
    doubt_if(evidence.never_compressed, never_compressed,
             evidence.saw_compression() ? "no compressed step of the whole model was checked"
                                        : "no compressed step was checked");
    doubt_if(evidence.many_ranks_refused, many_ranks_refused,
             "every case with more than one rank was refused; --ranks 2 says why");
    const Canary accepted = evidence.rejected(Canary::zeros) ? Canary::flipped : Canary::zeros;
    doubt_if(evidence.must_judge_values && !evidence.rejected(accepted), values_not_judged,
             fmt::format("no property would have rejected {}{}", describe(accepted),
                         evidence.saw_compression() ? " in a compressed step" : ""));
    doubt_if(evidence.refused_without_cause > evidence.cases, mostly_refused,
             "most cases were refused, and not for their dtype, shapes or ranks");
    for (const Threshold& threshold : evidence.unreached.thresholds) {
      constexpr std::array kNouns{"element", "rank", "step"};
      constexpr std::array kFlags{"--model", "--ranks", "--iterations"};
      const auto quantity = static_cast<std::size_t>(threshold.quantity);
      doubt_if(threshold.guards_results, unreached_code,
               fmt::format("the code behind {} needs {}, and never ran; if your job stays below "
                           "that, give its {}",
                           printable(threshold.place), counted(threshold.value, kNouns[quantity]),
                           kFlags[quantity]));
    }
    if (!evidence.other_faults.empty()) {
      all.push_back({unfinished_run, "a run beside the cases did not finish: " +
                                         printable(*evidence.other_faults.begin())});
    }
  }
  for (const Property* property : evidence.unchecked()) {
    all.push_back(
        {unchecked, property->name + " was claimed or named, but was checked in no case"});
  }
  for (const PropertyReport& row : evidence.properties) {
    doubt_if(row.counterexample && !row.counterexample->comes_back, not_repeatable,
             row.property->name + " failed once, and not when its case ran again");
    doubt_if(!row.canaries.doubt.empty(), canary_accepted, row.canaries.doubt);
    doubt_if(!row.counterexample && row.too_often_inconclusive(), often_inconclusive,
             fmt::format("{} could not be checked in full in {} of {}", row.property->name,
                         with_commas(row.inconclusive_cases), counted(row.tried_cases, "case")));
  }
  return all;
}

Verdict verdict_of(const CampaignReport& evidence, const std::vector<Doubt>& doubts) {
  const auto some_property_has = [&](Verdict verdict) {
    return std::ranges::count(evidence.properties, verdict, &PropertyReport::verdict) > 0;
  };
  if (some_property_has(Verdict::fail)) {
    return Verdict::fail;
  }
  // Where nothing applied at all, that says more than that a named property was not checked.
  const bool doubtful = std::ranges::any_of(doubts, [&](const Doubt& doubt) {
    return doubt.kind != Doubt::Kind::unchecked || some_property_has(Verdict::pass);
  });
  if (doubtful || some_property_has(Verdict::inconclusive)) {
    return Verdict::inconclusive;
  }
  if (some_property_has(Verdict::pass)) {
    return Verdict::pass;
  }
  return evidence.cases == 0 ? Verdict::unsupported : Verdict::not_applicable;
}

}  // namespace

Judgement judge(const CampaignReport& evidence) {
  std::vector<Doubt> doubts = doubts_of(evidence);
  return {verdict_of(evidence, doubts), std::move(doubts)};
}

}  // namespace gradrig
