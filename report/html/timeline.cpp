#include "report/html/timeline.hpp"

#include <algorithm>
#include <span>

#include "report/html/drawing.hpp"
#include "sim/collectives/calls.hpp"

namespace gradrig::report {
namespace {

constexpr int kMostLanes = 8;
constexpr std::size_t kMostCalls = 48;
constexpr double kLaneHeight = 44;
constexpr double kLaneStart = 104;

/// What the ranks were doing at the end: nothing, unless there was a fault.
std::vector<Activity> endings(const RunSummary& run, int ranks) {
  if (run.fault && !run.fault->activities.empty()) {
    return run.fault->activities;
  }
  if (!run.fault || !run.fault->rank) {
    return {{0, ranks - 1, run.fault ? run.fault->message : ""}};
  }
  const int failed = *run.fault->rank;
  std::vector<Activity> all{
      {0, failed - 1, ""}, {failed, failed, run.fault->message}, {failed + 1, ranks - 1, ""}};
  std::erase_if(all, [](const Activity& one) { return one.last_rank < one.first_rank; });
  return all;
}

/// One lane per rank if there are few ranks. Otherwise ranks in the same state share a lane.
std::vector<Activity> lanes_of(const RunSummary& run, int ranks) {
  std::vector<Activity> runs = endings(run, ranks);
  if (ranks > kMostLanes) {
    runs.resize(std::min<std::size_t>(runs.size(), 2 * kMostLanes));
    return runs;
  }
  std::vector<Activity> lanes;
  for (const Activity& activity : runs) {
    for (int rank = activity.first_rank; rank <= activity.last_rank; ++rank) {
      lanes.push_back({rank, rank, activity.text});
    }
  }
  return lanes;
}

bool fits(std::string_view text, double width) {
  return 7 * static_cast<double>(text.size()) < width;
}

Markup draw_call(const Call& call, double x, double y, double width) {
  Markup shapes = box_at(x, y, width - 3, kLaneHeight - 8, "box " + colour(call.bucket),
                         describe_pending(call));
  const std::string kind =
      call.control ? "flags" : describe(call).substr(0, describe(call).find(' '));
  const std::string size = byte_size(static_cast<double>(payload_bytes(call)));
  const double middle = x + ((width - 3) / 2);
  if (fits(kind, width) && fits(size, width)) {
    shapes.add("{}{}", label_at(middle, y + 11, "middle", kind),
               label_at(middle, y + 26, "soft middle", size));
  } else if (fits(size, width)) {
    shapes += label_at(middle, y + 18, "soft middle", size);
  }
  return shapes;
}

/// Draws the text on two lines, with any source location on the second.
Markup draw_ending(const std::string& text, double x, double y) {
  constexpr std::size_t kLetters = 62;
  const std::size_t cut = std::min(
      text.find(", at "), text.size() <= kLetters ? text.size() : text.rfind(' ', kLetters));
  const std::string rest = cut >= text.size() ? "" : text.substr(cut + 1);
  return Markup(
      "{}{}{}", box_at(x, y, kDrawingWidth - x - 1, kLaneHeight - 8, "box bad", text),
      label_at(x + 8, y + (rest.empty() ? 18 : 11), "bad", tail_of(text.substr(0, cut), kLetters)),
      label_at(x + 8, y + 26, "soft", tail_of(trim(rest), kLetters)));
}

}  // namespace

Markup draw_timeline(const RunSummary& run, int ranks) {
  const std::span all = run.fault ? run.collectives_before_fault : run.typical_collectives;
  const std::size_t count = std::min(all.size(), kMostCalls);
  const std::span calls = run.fault ? all.last(count) : all.first(count);
  const double room = kDrawingWidth - kLaneStart - (run.fault ? 440 : 0);
  const double width = std::min(130.0, room / static_cast<double>(std::max<std::size_t>(count, 1)));

  Markup shapes;
  for (std::size_t i = 0; i < count; ++i) {
    const bool starts_bucket = i == 0 || calls[i].bucket != calls[i - 1].bucket;
    if (starts_bucket) {
      shapes +=
          label_at(kLaneStart + (width * static_cast<double>(i)), 10, "soft",
                   fmt::format("{}{}", fits("bucket 00", width) ? "bucket " : "", calls[i].bucket));
    }
  }
  double y = 22;
  for (const Activity& lane : lanes_of(run, ranks)) {
    shapes += label_at(kLaneStart - 10, y + 18, "end", lane.ranks());
    double x = kLaneStart;
    for (const Call& call : calls) {
      shapes += draw_call(call, x, y, width);
      x += width;
    }
    shapes += lane.text.empty() ? Markup() : draw_ending(lane.text, x, y);
    y += kLaneHeight;
  }
  return Markup(
      R"(<p class="soft">{}, in order of issue, and numbered and coloured by bucket{}.</p>{})",
      run.fault ? fmt::format("Iteration {}, up to the fault", run.iterations.back().iteration)
                : fmt::format("Iteration {}", run.typical_iteration),
      count < all.size() ? fmt::format("; {} of {} calls are drawn", count, all.size()) : "",
      drawing("Each rank's collectives", y, shapes));
}

}  // namespace gradrig::report
