#include "report/html/rebuild.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "report/html/drawing.hpp"
#include "report/sections.hpp"

namespace gradrig::report {
namespace {

constexpr double kColumnWidth = 300;
constexpr std::size_t kMostNamed = 64;
constexpr std::size_t kMostMoves = 400;
constexpr std::size_t kMostTitledBuckets = 64;

/// Draws one layout from top to bottom. With many parameters, rows are thin and unnamed.
class Column {
 public:
  struct Place {
    const Slot* slot;
    int bucket;
    double y;
  };

  Column(const Layout& layout, double x, std::string_view culprit) {
    std::size_t count = 0;
    for (const BucketLayout& bucket : layout) {
      count += bucket.slots.size();
    }
    const bool named = count <= kMostNamed;
    const bool titled = layout.size() <= kMostTitledBuckets;
    const double row = named ? 19 : 440.0 / static_cast<double>(count);
    for (const BucketLayout& bucket : layout) {
      const double top = bottom;
      Markup labels;
      bottom += titled ? 24 : 0;
      for (const Slot& slot : bucket.slots) {
        places[slot.id] = {&slot, bucket.index, bottom + (row / 2)};
        if (named || slot.name == culprit) {
          labels += label_at(x + 10, bottom + (row / 2), slot.name == culprit ? "name bad" : "name",
                             tail_of(slot.name, 26));
          labels += label_at(x + kColumnWidth - 10, bottom + (row / 2), "soft end",
                             tail_of(shape_text(slot.shape), 14));
        }
        bottom += row;
      }
      if (titled) {
        const std::string title = fmt::format(
            "bucket {}: {}, {}, {}", bucket.index, counted(std::ssize(bucket.slots), "tensor"),
            byte_size(static_cast<double>(bucket.size * traits(bucket.dtype).bytes)),
            name_of(bucket.dtype));
        shapes +=
            box_at(x, top, kColumnWidth, bottom + 4 - top, "box " + colour(bucket.index), title);
        shapes += label_at(x + 10, top + 13, "soft", title);
        bottom += 10;
      }
      shapes += labels;
    }
    if (!titled) {
      shapes += box_at(x, kTop, kColumnWidth, bottom - kTop, "box plain", "");
      shapes += label_at(x + 10, kTop + 13, "soft", counted(std::ssize(layout), "bucket"));
    }
  }

  static constexpr double kTop = 28;
  Markup shapes;
  std::map<int, Place> places;  ///< By id.
  double bottom = kTop;
};

}  // namespace

Markup draw_rebuild(const RunSummary& run, std::string_view culprit) {
  const IterationSummary& first = run.iterations.front();
  const auto next = std::ranges::find_if(run.iterations, [&](const IterationSummary& other) {
    return other.layout != first.layout && !other.resumed;
  });
  const Column before(*first.layout, 1, culprit);
  if (next == run.iterations.end()) {
    return drawing(
        "Buckets", before.bottom,
        Markup("{}{}", label_at(1, 12, "", fmt::format("Throughout: {}", why_no_rebuild(run))),
               before.shapes));
  }

  constexpr double kFrom = kColumnWidth + 1;
  constexpr double kTo = kDrawingWidth - kFrom;
  const Column after(*next->layout, kTo, culprit);
  Markup shapes("{}{}{}{}", label_at(1, 12, "", "Before the rebuild"),
                label_at(kTo, 12, "", fmt::format("After it, from iteration {}", next->iteration)),
                before.shapes, after.shapes);
  const std::size_t stride = (before.places.size() / kMostMoves) + 1;
  for (const auto& [id, from] : before.places) {
    const Column::Place& to = after.places.at(id);
    if (const bool marked = from.slot->name == culprit; marked || id % stride == 0) {
      shapes.add(R"(<path d="M{0} {1:.1f}C{2} {1:.1f} {2} {3:.1f} {4} {3:.1f}" class="move {5}">)"
                 "<title>{6}: from bucket {7} at {8} to bucket {9} at {10}</title></path>",
                 kFrom, from.y, kDrawingWidth / 2, to.y, kTo, marked ? "bad" : colour(to.bucket),
                 from.slot->name, from.bucket, from.slot->offset, to.bucket, to.slot->offset);
    }
  }
  Markup all = drawing("Buckets before and after the rebuild",
                       std::max(before.bottom, after.bottom), shapes);
  if (before.places.size() > kMostNamed) {
    all.add(R"(<p class="soft">Hover over a move for its parameter's name.</p>)");
  }
  if (stride > 1) {
    all.add(R"(<p class="soft">One move in {} is drawn.</p>)", stride);
  }
  return all;
}

}  // namespace gradrig::report
