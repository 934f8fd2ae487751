#include "datasets/samples_csv.hpp"
#include "tests/support/subjects.hpp"

namespace gradrig::test {
namespace {

TEST(Samples, ReadTheSameHoweverTheyWereSaved) {
  for (const char* text : {"a,b,label\n1.5,2,1\n3,4,0\n5,6,1\n7,8,0\n",
                           "Title\r\n;Label;B;note;A\r\n0;1,0;2;x;1,5\r\n\r\n1;0;4;;3\r\n2;1;6;y;"
                           "5\r\n3;0;8;z;7\r\n"}) {
    const Samples samples = parse_samples_csv(text, "label");
    EXPECT_THAT(samples.values, ElementsAre(1.5, 2, 3, 4, 5, 6, 7, 8));
    EXPECT_THAT(samples.labels, ElementsAre(1, 0, 1, 0));
    EXPECT_EQ(samples.notes.size(), text[0] == 'a' ? 0 : 2);
  }
}

TEST(Samples, KeepAllTheirDigitsAndTheirClasses) {
  const Samples samples =
      parse_samples_csv("a,label\n1700000001,None\n\"2,5\",None\n3,none\n4,none\n", "label");
  EXPECT_THAT(samples.values, ElementsAre(1700000001, 2.5, 3, 4));
  EXPECT_THAT(samples.notes, ElementsAre("'None' and 'none' are taken for two classes"));
}

TEST(Samples, ThatMakeNoSenseAreRefusedWithThePlace) {
  const std::map<std::string, std::string> reasons{
      {"a,label\n1,x\noops,y\n", "line 3: 'a' is 'oops'"},
      {"a,label\n1,x\n,y\n", "line 3: 'a' is ''"},
      {"a,label\n1,x\nnan,y\n", "finite"},
      {"a,label\n1,x\n2\n", "line 3: 'label' is empty"},
      {"a,label\n1,x\n2,x\n", "1 distinct value"},
      {"a,label\n1,0.1\n2,0.2\n3,0.3\n", "3 distinct values"},
      {"a,label\n", "no rows"},
      {"a,b\n1,2\n", "give it as --label"},
      {"a,label\n1,x\n1,?\n", "line 3: 'label' is '?'"},
      {"a,label\n1,None\n1,0\n", "line 2: 'label' is 'None'"},
      {"a,label\n\"1,250\",x\n", "may or may not group thousands"},
      {"a,label\n1,NaN\n", "'label' is 'NaN'"},
      {"a,a,label\n1,2,x\n", "two columns"},
      {"a;label\n1,5;x\n1.5;y\n", "both points and commas"}};
  for (const auto& entry : reasons) {
    EXPECT_THAT(error_of<InputError>([&] { parse_samples_csv(entry.first, "label"); }),
                HasSubstr(entry.second));
  }
}

}  // namespace
}  // namespace gradrig::test
