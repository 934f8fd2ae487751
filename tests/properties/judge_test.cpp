#include "properties/verdict.hpp"
#include "tests/support/subjects.hpp"

namespace gradrig::test {
namespace {

CampaignReport evidence_of_a_pass() {
  PropertyReport row{.property = &property_named("direction"), .cases = 1, .tried_cases = 1};
  row.tally.checked = 1;
  row.canaries.rejected = {Canary::zeros, Canary::flipped};
  return {.properties = {row}, .cases = 1, .complete = true, .must_judge_values = true};
}

TEST(Judge, EachDoubtAloneKeepsAPassAway) {
  using enum Doubt::Kind;
  using Evidence = CampaignReport;
  const std::map<Doubt::Kind, std::function<void(Evidence&)>> causes{
      {interrupted, [](Evidence& all) { all.interrupted = true; }},
      {model_refused, [](Evidence& all) { all.model_refusal = "too many rows"; }},
      {trace_refused, [](Evidence& all) { all.trace_refused = true; }},
      {never_compressed, [](Evidence& all) { all.never_compressed = true; }},
      {many_ranks_refused, [](Evidence& all) { all.many_ranks_refused = true; }},
      {values_not_judged, [](Evidence& all) { all.compressed = 1; }},
      {unfinished_run, [](Evidence& all) { all.other_faults = {"oops"}; }},
      {unchecked, [](Evidence& all) { all.required = {&property_named("exactness")}; }},
      {canary_accepted, [](Evidence& all) { all.properties[0].canaries.doubt = "zeros"; }},
      {mostly_refused, [](Evidence& all) { all.refused_without_cause = 2; }},
      {unreached_code,
       [](Evidence& all) {
         all.unreached.thresholds = {{Threshold::Quantity::ranks, 999, "a.py:1", true}};
       }},
      {often_inconclusive, [](Evidence& all) { all.properties[0].inconclusive_cases = 1; }}};
  EXPECT_EQ(judge(evidence_of_a_pass()).verdict, Verdict::pass);
  Evidence with_all = evidence_of_a_pass();
  for (const auto& [kind, cause] : causes) {
    Evidence evidence = evidence_of_a_pass();
    cause(evidence);
    cause(with_all);
    const Judgement judgement = judge(evidence);
    EXPECT_EQ(judgement.verdict, Verdict::inconclusive);
    EXPECT_THAT(judgement.doubts, ElementsAre(testing::Field(&Doubt::kind, kind)));
  }
  EXPECT_EQ(judge(with_all).doubts.size(), causes.size());
}

TEST(Judge, AFailureOutweighsEveryDoubt) {
  CampaignReport evidence = evidence_of_a_pass();
  evidence.interrupted = true;
  evidence.properties[0].counterexample = Counterexample{{}, {}, {0, Violation("wrong")}, 1};
  EXPECT_EQ(judge(evidence).verdict, Verdict::fail);
}

TEST(Judge, AFailureThatDoesNotComeBackIsNoPassAndNoFailure) {
  CampaignReport evidence = evidence_of_a_pass();
  Counterexample once{{}, {}, {0, Violation("wrong")}, 1};
  once.comes_back = false;
  evidence.properties[0].counterexample = once;
  EXPECT_EQ(judge(evidence).verdict, Verdict::inconclusive);
  EXPECT_THAT(judge(evidence).doubts,
              ElementsAre(testing::Field(&Doubt::kind, Doubt::Kind::not_repeatable)));
}

TEST(Judge, NothingCheckedIsNoPass) {
  const Property* named = &property_named("exactness");
  EXPECT_EQ(judge({.properties = {{named}}}).verdict, Verdict::unsupported);
  EXPECT_EQ(
      judge({.properties = {{named}}, .cases = 1, .required = {named}, .complete = true}).verdict,
      Verdict::not_applicable);
}

}  // namespace
}  // namespace gradrig::test
