#pragma once

#include "properties/search/campaign_report.hpp"

namespace gradrig {

/// A reason why a search shows too little for a pass.
struct Doubt {
  enum class Kind : std::uint8_t {
    interrupted,
    trace_refused,
    model_refused,
    never_compressed,
    many_ranks_refused,
    values_not_judged,
    unfinished_run,
    unchecked,
    canary_accepted,
    often_inconclusive,
    mostly_refused,
    unreached_code,
    not_repeatable,
  };

  Kind kind;
  std::string text;
};

struct Judgement {
  Verdict verdict;
  std::vector<Doubt> doubts;
};

Judgement judge(const CampaignReport& evidence);

}  // namespace gradrig
