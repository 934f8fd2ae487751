#include "properties/search/confirmation.hpp"

namespace gradrig {

namespace {

Examination examine_in_full_if_failed(Case& value, const ExamineOptions& options,
                                      CaseRunner& runner) {
  // DDP's own collectives change the interleaving, so a race may need another seed.
  constexpr int kSeedsForRace = 6;
  Examination examination = runner(value, options);
  if (!examination.failed() || !((value.stand_in && runner.measured.stands_in) || value.brief)) {
    return examination;
  }
  const Case quick = value;
  value.stand_in = value.brief = false;
  const int seeds = value.scenario.schedule == Schedule::overlapped ? kSeedsForRace : 1;
  Examination confirmed = runner(value, options);
  for (int tried = 1; tried < seeds && !confirmed.failed(); ++tried) {
    ++value.scenario.seed;
    confirmed = runner(value, options);
  }
  if (confirmed.failed() || runner.interrupted() || runner(quick, options).failed()) {
    return confirmed;
  }
  value.scenario = quick.scenario;
  return examination;
}

/// A fresh DDP goes back to its initial buckets, which textbook compressors do not expect. So a
/// failure that needs a resume is only a caveat, unless it also needs the subject's own saving and
/// loading. If it needs no resume, the resumes are removed from `value`.
void excuse_resumes(Case& value, Examination& examination, const ExamineOptions& options,
                    CaseRunner& runner) {
  if (!examination.failed() || !value.scenario.has("resume") || has_hung(examination)) {
    return;
  }
  Case uninterrupted = value;
  std::erase_if(uninterrupted.scenario.events,
                [](const Event& event) { return event.kind == "resume"; });
  if (Examination other = runner(uninterrupted, options); other.failed()) {
    value = std::move(uninterrupted);
    examination = std::move(other);
    return;
  }
  ExamineOptions kept_alive = options;
  kept_alive.reloads = false;
  if (!runner(value, kept_alive).failed()) {
    return;
  }
  const std::string excuse = "resuming";
  for (Finding& finding : examination.findings) {
    if (const std::optional<Failure> failure = std::exchange(finding.failure, std::nullopt)) {
      finding.tally.limit = excuse;
      finding.tally.warning =
          std::string("with DDP's first buckets again, ") + failure->violation.what();
    }
  }
  if (examination.run.fault) {
    examination.run.fault->excuse = excuse;
  }
}

}  // namespace

Examination examine_and_confirm(Case& value, const ExamineOptions& options, CaseRunner& runner,
                                bool must_resume) {
  Examination examination = examine_in_full_if_failed(value, options, runner);
  if (!must_resume) {
    excuse_resumes(value, examination, options, runner);
  }
  return examination;
}

}  // namespace gradrig
