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

/// One file that holds all it needs, and runs no script.
std::string html_of(const Page& page);

}  // namespace gradrig::report
