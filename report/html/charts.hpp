#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "report/markup.hpp"

namespace gradrig::report {

struct Series {
  std::string name;
  std::vector<std::pair<double, double>> points{};  ///< Ascending in x, which is a whole number.
};

enum class Scale : std::uint8_t { from_zero, fitted, logarithmic };

struct LineChart {
  std::string label;
  std::string x_title;
  std::vector<Series> series;
  Scale scale = Scale::from_zero;
  /// A limit to draw. Points above it are marked.
  std::optional<double> bound{};
  bool logarithmic_x = false;
};

/// A value that is not finite is a cross at the top. On a logarithmic axis, zero lies at the
/// bottom.
Markup draw(const LineChart& chart);

struct BarRow {
  std::string name;
  double whole;
  double part;
  std::string remark;
};

/// Each row's part is drawn over its whole.
Markup draw_bars(std::string_view label, const std::string& whole_name,
                 const std::string& part_name, const std::vector<BarRow>& rows, Scale scale);

}  // namespace gradrig::report
