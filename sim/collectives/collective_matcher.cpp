#include "sim/collectives/collective_matcher.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <gradrig/error.hpp>
#include <vector>

#include "sim/base/bytes.hpp"
#include "sim/collectives/calls.hpp"

namespace gradrig {

/// What a rank is doing. It is sent as raw bytes.
struct CollectiveMatcher::Status {
  enum class Doing : std::uint8_t { calling, ending_step, ending_run, failing };

  Doing doing;
  Call call{};
  std::array<char, 448> text{};
};

void CollectiveMatcher::execute(const Call& call, std::span<const Operands> operands) {
  Status own{Status::Doing::calling, call};
  own.call.file = own.call.description = own.call.group = {};
  observe(own, describe_pending(call));
  if (agreed_) {
    throw FaultError(*agreed_);
  }
  ++calls_;
  try {
    inner_.execute(call, operands);
  } catch (const std::exception& error) {
    // The others may be inside the collective, where no message reaches them.
    throw MachineError(fmt::format("the {} failed: {}", describe(call), error.what()));
  }
}

std::optional<Fault> CollectiveMatcher::end_step(const std::optional<Fault>& own, bool is_last) {
  if (!agreed_ && own) {
    observe({Status::Doing::failing}, own->message);
  } else if (!agreed_) {
    observe({is_last ? Status::Doing::ending_run : Status::Doing::ending_step},
            is_last ? "finished the run" : "finished every bucket");
  }
  calls_ = 0;
  return agreed_;
}

void CollectiveMatcher::observe(Status own, const std::string& text) {
  text.copy(own.text.data(), own.text.size() - 1);
  std::vector<Status> all(peers_.size(), own);
  peers_.all_gather(bytes_at(std::span(all)), bytes_at(std::span(&own, 1)));

  const auto disagree = [&](Fault::Kind kind, const std::string& message) {
    std::vector<std::string> activities;
    activities.reserve(all.size());
    for (const Status& answer : all) {
      activities.emplace_back(answer.text.data());
    }
    agreed_ = {kind, message, std::nullopt, by_runs_of_ranks(activities)};
  };
  const auto failed = std::ranges::find(all, Status::Doing::failing, &Status::doing);
  const auto odd = std::ranges::find_if(all, [&](const Status& answer) {
    return !difference(all.front().call, answer.call).empty();
  });
  if (failed != all.end()) {
    agreed_ = {Fault::Kind::exception, failed->text.data(), static_cast<int>(failed - all.begin())};
  } else if (std::ranges::count(all, own.doing, &Status::doing) < std::ssize(all)) {
    disagree(Fault::Kind::deadlock, kAbsentRankMessage);
  } else if (odd != all.end()) {
    disagree(Fault::Kind::mismatch,
             mismatch_message(calls_, difference(all.front().call, odd->call)));
  }
}

}  // namespace gradrig
