#pragma once

#include <string>
#include <string_view>

#include "report/markup.hpp"
#include "sim/base/text.hpp"

// What all drawings share. They are SVG, and style.css gives their classes colours.

namespace gradrig::report {

inline constexpr double kDrawingWidth = 880;

inline std::string colour(std::size_t index) { return "c" + std::to_string(index % 6); }

inline Markup drawing(std::string_view label, double height, const Markup& shapes) {
  return Markup(
      R"(<figure><svg viewBox="0 0 {} {:.0f}" role="img" aria-label="{}">{}</svg></figure>)",
      kDrawingWidth, height, label, shapes);
}

inline Markup label_at(double x, double y, std::string_view classes, std::string_view text) {
  return Markup(R"(<text x="{:.1f}" y="{:.1f}" class="{}">{}</text>)", x, y, classes, text);
}

/// `tip` is the box's tooltip.
inline Markup box_at(double x, double y, double width, double height, std::string_view classes,
                     std::string_view tip) {
  return Markup(
      R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" rx="3" class="{}"><title>{}</title></rect>)",
      x, y, width, height, classes, tip);
}

inline Markup rule(double x1, double y1, double x2, double y2, std::string_view classes) {
  return Markup(R"(<line x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}" class="{}"/>)", x1, y1, x2,
                y2, classes);
}

/// Shortens a long name to its end, which is the part that differs from its neighbours.
inline std::string tail_of(std::string_view name, std::size_t most) {
  const std::string shown = printable(name);
  std::size_t start = shown.size() <= most ? 0 : shown.size() - most + 1;
  while (start < shown.size() && (static_cast<unsigned char>(shown[start]) & 0xC0U) == 0x80U) {
    ++start;
  }
  return (start == 0 ? "" : "…") + shown.substr(start);
}

}  // namespace gradrig::report
