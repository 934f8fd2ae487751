#include "report/html/page.hpp"

namespace gradrig::report {
namespace {

constexpr std::string_view kStyle =
#include "style.inc"
    ;

}  // namespace

std::string html_of(const Page& page) {
  const Markup head(R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>gradrig {}: {}</title>
)",
                    page.command, page.title);
  const Markup body(R"(<body><main>
<header><div class="soft">gradrig {}</div><h1>{}</h1>{}</header>
{}<footer class="soft">gradrig {}</footer>
</main></body>
)",
                    page.command, page.title, page.summary, page.sections, GRADRIG_VERSION);
  return fmt::format("{}<style>\n{}</style>\n</head>\n{}</html>\n", head.text(), kStyle,
                     body.text());
}

}  // namespace gradrig::report
