#include <fmt/format.h>

#include "tests/support/files.hpp"
#include "tests/support/program.hpp"
#include "tests/support/subjects.hpp"

// What the pages hold. scripts/test-reports looks at them in a browser.

namespace gradrig::test {
namespace {

using testing::Not;

std::string page_of(const std::string& command, int status, const std::vector<std::string>& parts) {
  const Scratch scratch;
  EXPECT_EQ(gradrig(command + " --report " + scratch.path("page.html")).status, status) << command;
  std::string page = contents_of(scratch.path("page.html"));
  for (const std::string& part : parts) {
    EXPECT_TRUE(page.find(part) != std::string::npos) << command << " lacks " << part;
  }
  for (const char* banned : {"<script", "src=", "href=", "url(", "@import", "\"nan", "\"-nan",
                             "\"inf", " nan\"", "Lnan", " nanL"}) {
    EXPECT_EQ(page.find(banned), std::string::npos) << command << " has " << banned;
  }
  return page;
}

TEST(Report, OfARunShowsEachMove) {
  page_of("run --hook topk --bucket-cap-mb 0.004", 0,
          {"conv.bias: from bucket 0 at 72 to bucket 1 at 0", "rank 3", "all-gather",
           "Bytes per parameter", "Residual norms"});
  EXPECT_THAT(page_of("run --hook fp16 --find-unused-parameters", 0, {"this run has no rebuild"}),
              Not(HasSubstr("Residual norms")));
  page_of("run --model digits-cnn --ranks 300", 0, {"ranks 0-299"});
}

TEST(Report, MarksAMismatch) {
  page_of("run --hook bug-dgc-unequal-gather", 1,
          {"The run failed", "up to the fault", "failed before any rebuild",
           R"(class="box bad"><title>all-gather of)"});
}

TEST(Report, OfADiffShowsTheErrorAgainstItsBound) {
  page_of(
      "diff --backend cuda-emulated --inf-at 2/1", 0,
      {"The reference against cuda-emulated", "as a share of its bound at 7", R"(class="limit")"});
  page_of("diff --backend reference --hook bug-rebuild-scrambles-residual", 1,
          {"conservation fails on reference"});
}

TEST(Report, OfASearchShowsTheSmallestCase) {
  page_of("check --hook bug-rebuild-scrambles-residual --cases 50", 1,
          {"conservation fails", "gradrig replay gradrig-failures/", R"(class="move bad")",
           "Residual norms", "rebuild-reorders"});
}

TEST(Report, OfTheCatalogueAndOfTraining) {
  page_of("repro --all", 0,
          {"29 of 29 bugs reproduced", "The cause", "modelled by torch-powersgd"});
  page_of("train --hook topk --epochs 2", 0, {"with the hook, held out at 2", "Residual norms"});
  page_of("train --hook allreduce --epochs 2 --lr 1e6", 0, {"Loss", "infinite or NaN"});
}

TEST(Report, ChangesNoOtherOutput) {
  for (const char* command : {"run --hook dgc --json", "train --hook qsgd --epochs 1 --json"}) {
    EXPECT_EQ(gradrig(command).out, gradrig(fmt::format("{} --report page.html", command)).out);
  }
}

TEST(Report, NamesStayText) {
  const Scratch scratch;
  const std::string model =
      scratch.write("\xff<i>.csv", "name,shape\n\"</title><b a=\"\"'\"\">&{0}\",8x8\n");
  const std::string page =
      page_of("run --model '" + model + "'", 0,
              {"&#60;/title&#62;&#60;b a=&#34;&#39;&#34;&#62;&#38;{0}", "\uFFFD&#60;i&#62;"});
  EXPECT_THAT(page, Not(HasSubstr("<b ")));
}

TEST(Terminal, AlignsWideCharacters) {
  const Scratch scratch;
  const std::string out =
      gradrig("run --model " + scratch.write("model.csv", "name,shape\n权重,8x8\nabcd,8x8\n")).out;
  const auto rest_of_row = [&](const std::string& name) {
    return out.substr(out.rfind("  " + name) + 2 + name.size(), 30);
  };
  EXPECT_EQ(rest_of_row("权重"), rest_of_row("abcd"));
}

}  // namespace
}  // namespace gradrig::test
