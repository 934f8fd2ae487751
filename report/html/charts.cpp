#include "report/html/charts.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "report/html/drawing.hpp"

namespace gradrig::report {
namespace {

using Point = std::pair<double, double>;

/// Maps values onto a stretch of the drawing, between round numbers that hold them all.
class Axis {
 public:
  enum class Kind : std::uint8_t { whole, linear, logarithmic };

  Axis(Kind kind, std::vector<double> values, double from, double to)
      : kind_(kind), from_(from), to_(to) {
    std::erase_if(values, [&](double value) { return !std::isfinite(scaled(value)); });
    if (values.empty()) {
      values.push_back(kind == Kind::logarithmic ? 1 : 0);
    }
    const auto [least, most] = std::ranges::minmax(values);
    const double rough = (scaled(most) - scaled(least)) / 6;
    const double power = rough > 1e-300 ? std::pow(10, std::floor(std::log10(rough))) : 1;
    for (const double factor : {10, 5, 2, 1}) {
      step_ = factor * power >= rough ? factor * power : step_;
    }
    step_ = kind == Kind::linear ? step_ : std::max(step_, 1.0);
    first_ = std::floor(scaled(least) / step_);
    last_ =
        std::max(first_ + 1, kind == Kind::whole ? most / step_ : std::ceil(scaled(most) / step_));
  }

  [[nodiscard]] double place(double value) const {
    const double steps = std::isfinite(value) ? scaled(value) / step_ : last_;
    return at_step(std::isnan(steps) ? first_ : std::clamp(steps, first_, last_));
  }

  /// Calls `visit(place, text)`.
  template <typename Visit>
  void for_each_tick(Visit visit) const {
    for (int i = 0; i <= static_cast<int>(last_ - first_); ++i) {
      const double steps = first_ + i;
      const double value = kind_ == Kind::logarithmic ? std::pow(10, steps * step_) : steps * step_;
      const bool plain = value >= 1000 && (kind_ == Kind::logarithmic ? last_ * step_ < 10
                                                                      : value < 1e7 && step_ >= 1);
      visit(at_step(steps), plain ? with_commas(std::llround(value)) : fmt::format("{:g}", value));
    }
  }

 private:
  [[nodiscard]] double scaled(double value) const {
    return kind_ == Kind::logarithmic ? std::log10(value) : value;
  }
  [[nodiscard]] double at_step(double steps) const {
    return from_ + ((to_ - from_) * (steps - first_) / (last_ - first_));
  }

  Kind kind_;
  double from_;
  double to_;
  double step_ = 1;
  double first_ = 0;  ///< In units of `step_`.
  double last_ = 1;
};

/// Thins a long series to the highest point of each short run, so that no spike is lost.
std::vector<Point> thinned(std::span<const Point> points) {
  const std::size_t run = (points.size() / 400) + 1;
  std::vector<Point> kept;
  for (std::size_t first = 0; first < points.size(); first += run) {
    kept.push_back(std::ranges::max(
        points.subspan(first, std::min(run, points.size() - first)), {},
        [](const Point& point) { return std::isnan(point.second) ? HUGE_VAL : point.second; }));
  }
  return kept;
}

Markup draw_series(const Series& series, const std::string& classes, const Axis& xs, const Axis& ys,
                   double bound) {
  const std::vector<Point> points = thinned(series.points);
  std::string path;
  Markup marks;
  bool joined = false;
  for (const auto& [x, y] : points) {
    if (!std::isfinite(y)) {
      marks += label_at(xs.place(x), ys.place(y), "bad middle", "×");
    } else if (points.size() <= 60 || y > bound) {
      marks.add(
          R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}" class="solid {}"><title>{} at {}: {:.4g}</title></circle>)",
          xs.place(x), ys.place(y), y > bound ? 5 : 3, y > bound ? "bad" : classes, series.name, x,
          y);
    }
    path += std::isfinite(y)
                ? fmt::format("{}{:.1f} {:.1f}", joined ? 'L' : 'M', xs.place(x), ys.place(y))
                : "";
    joined = std::isfinite(y);
  }
  return Markup(R"(<path d="{}" class="curve {}"/>{})", path, classes, marks);
}

Markup legend(const std::vector<std::pair<std::string, std::string>>& classes_and_names) {
  Markup entries;
  for (const auto& [classes, name] : classes_and_names) {
    entries.add(R"(<span class="{}">{}</span>)", classes, name);
  }
  return Markup(R"(<p class="legend">{}</p>)", entries);
}

}  // namespace

Markup draw(const LineChart& chart) {
  constexpr double kLeft = 76;
  constexpr double kRight = kDrawingWidth - 24;
  constexpr double kTop = 16;
  constexpr double kBottom = 200;
  bool all_finite = true;
  std::vector<double> x_values;
  std::vector<double> y_values{chart.bound.value_or(NAN),
                               chart.scale == Scale::from_zero ? 0 : NAN};
  for (const Series& series : chart.series) {
    for (const auto& [x, y] : series.points) {
      x_values.push_back(x);
      y_values.push_back(y);
      all_finite = all_finite && std::isfinite(y);
    }
  }
  const Axis xs(chart.logarithmic_x ? Axis::Kind::logarithmic : Axis::Kind::whole,
                std::move(x_values), kLeft, kRight);
  const Axis ys(chart.scale == Scale::logarithmic ? Axis::Kind::logarithmic : Axis::Kind::linear,
                std::move(y_values), kBottom, kTop);

  Markup shapes = label_at((kLeft + kRight) / 2, kBottom + 34, "soft middle", chart.x_title);
  xs.for_each_tick([&](double x, const std::string& text) {
    shapes += label_at(x, kBottom + 16, "soft middle", text);
  });
  ys.for_each_tick([&](double y, const std::string& text) {
    shapes.add("{}{}", rule(kLeft, y, kRight, y, "grid"),
               label_at(kLeft - 10, y, "soft end", text));
  });
  if (chart.bound) {
    const double y = ys.place(*chart.bound);
    shapes.add("{}{}", rule(kLeft, y, kRight, y, "limit"),
               label_at(kRight, y - 9, "bad end", "bound"));
  }
  std::vector<std::pair<std::string, std::string>> names;
  for (const Series& series : chart.series) {
    names.emplace_back(colour(names.size()), series.name);
    shapes += draw_series(series, names.back().first, xs, ys, chart.bound.value_or(HUGE_VAL));
  }
  return Markup("{}{}{}", legend(names), drawing(chart.label, kBottom + 46, shapes),
                all_finite
                    ? Markup()
                    : Markup(R"(<p class="soft">A cross at the top is infinite or NaN.</p>)"));
}

Markup draw_bars(std::string_view label, const std::string& whole_name,
                 const std::string& part_name, const std::vector<BarRow>& rows, Scale scale) {
  constexpr double kLeft = 236;
  constexpr double kRight = 660;
  constexpr double kRow = 22;
  std::vector<double> values{0, 1};
  for (const BarRow& row : rows) {
    values.insert(values.end(), {row.whole, row.part});
  }
  const Axis xs(scale == Scale::logarithmic ? Axis::Kind::logarithmic : Axis::Kind::whole,
                std::move(values), kLeft, kRight);
  const double bottom = 6 + (kRow * static_cast<double>(rows.size()));

  Markup shapes;
  xs.for_each_tick([&](double x, const std::string& text) {
    shapes.add("{}{}", rule(x, 4, x, bottom, "grid"),
               label_at(x, bottom + 12, "soft middle", text));
  });
  for (double y = 8; const BarRow& row : rows) {
    shapes += label_at(kLeft - 10, y + 8, "name end", tail_of(row.name, 30));
    shapes += box_at(kLeft, y, xs.place(row.whole) - kLeft, 16, "box plain", row.name);
    shapes += box_at(kLeft, y + 4, xs.place(row.part) - kLeft, 8, "solid c0", row.name);
    shapes += label_at(kDrawingWidth - 2, y + 8, "soft end", row.remark);
    y += kRow;
  }
  return Markup("{}{}", legend({{"plain", whole_name}, {"c0", part_name}}),
                drawing(label, bottom + 24, shapes));
}

}  // namespace gradrig::report
