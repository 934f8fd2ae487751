#include "datasets/formats/samples_csv.hpp"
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
    EXPECT_EQ(samples.notes.size(), text[0] == 'a' ? 0 : 3);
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

TEST(Samples, TakeTrueAndFalseForOneAndZero) {
  const Samples samples = parse_samples_csv("red,label\nTrue,a\nFALSE,a\ntrue,b\n0,b\n", "label");
  EXPECT_THAT(samples.values, ElementsAre(1, 0, 1, 0));
  EXPECT_THAT(parse_samples_csv("x,word,label\n1,true,a\n2,blue,a\n3,,b\n4,no,b\n", "label").notes,
              ElementsAre("column 'word' holds no numbers, and is left out"));
}

TEST(Samples, MergeOnlyTheSpellingsOfAWholeNumberAndSaySo) {
  const auto read = [](const std::string& a, const std::string& b) {
    const std::string rows = "0," + a + "\n1," + b + "\n2,7\n";
    return parse_samples_csv("x,label\n" + rows + rows, "label");
  };
  for (const auto& [a, b] : {std::pair("3.1", "3.10"),
                             {"01", "1"},
                             {"1000", "1e3"},
                             {"9007199254740992", "9007199254740993"}}) {
    EXPECT_THAT(read(a, b).classes, testing::UnorderedElementsAre(a, b, "7"));
    EXPECT_THAT(read(a, b).notes, ElementsAre(HasSubstr("are taken for two classes")));
  }
  EXPECT_THAT(read("3", "3.0").classes, ElementsAre("3", "7"));
  EXPECT_THAT(read("3", "3.0").notes, ElementsAre("'3' and '3.0' are taken for one class"));
}

TEST(Samples, FindTheirHeader) {
  for (const std::string top :
       {"\"width\n(cm)\",b,label\n", "a,b,\"La\nbel\"\n", "Label\na,b,label\n",
        "Target:,label\nRows:,4\n\na,b,label\n", "Iris,label,v2\na,b,label\n",
        "Iris; label\na,b,label\n", "Target:,label\n0,1,label\n"}) {
    const Samples samples =
        parse_samples_csv(top + "1,2,label\n3,4,label\n5,6,y\n7,8,y\n", "label");
    EXPECT_EQ(samples.features, 2) << top;
    EXPECT_THAT(samples.labels, ElementsAre(0, 0, 1, 1)) << top;
  }
  EXPECT_THAT(
      error_of<InputError>([] { parse_samples_csv("\"a\nb\",label\n1,x\nno,y\n", "label"); }),
      HasSubstr("line 4"));
}

TEST(Samples, NeverTakeTheirDataForAHeader) {
  EXPECT_EQ(
      parse_samples_csv("x,note,label\n1,a|label|b|c,p\n2,,p\n3,,q\n4,,q\n", "label").labels.size(),
      4);
  EXPECT_THAT(error_of<InputError>(
                  [] { parse_samples_csv("x,label\n1,p\n2,p\nx,y,label\n1,2,q\n", "label"); }),
              HasSubstr("line 4: 3 cells under a header of 2"));
}

}  // namespace
}  // namespace gradrig::test
