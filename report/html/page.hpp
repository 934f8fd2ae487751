#pragma once

#include <string>
#include <string_view>

#include "report/markup.hpp"

namespace gradrig::report {

struct Page {
  std::string command;
  std::string title;
  Markup summary;
  Markup sections;
};

/// Renders a self-contained page with no scripts.
std::string html_of(const Page& page);

}  // namespace gradrig::report
