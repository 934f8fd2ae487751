#include "datasets/formats/cells.hpp"

#include "datasets/formats/layout_csv.hpp"
#include "datasets/formats/trace_csv.hpp"
#include "sim/base/text.hpp"
#include "tests/support/subjects.hpp"

namespace gradrig::test {
namespace {

std::string layout_error(const std::string& text) {
  return error_of<InputError>([&] { parse_layout_csv(text); });
}

TEST(Cells, DtypesAsNumPyAndPyTorchPrintThem) {
  for (const char* text : {"dtype('float16')", "dtype('<f2')", "<class 'numpy.float16'>",
                           "torch.cuda.HalfTensor", "np.half", "dtype(float16)"}) {
    EXPECT_EQ(require_dtype(text), DType::float16) << text;
  }
  for (const char* text : {"f8", ">f4", "tensor", "torch.int64"}) {
    EXPECT_THROW(require_dtype(text), InputError) << text;
  }
}

TEST(Cells, ShapesAsNumPyPrintsThem) {
  for (const char* text :
       {"[64  3]", "array([64,  3])", "6.4e1x3.0", "(np.int64(64), np.int64(3))"}) {
    EXPECT_THAT(parse_shape(text), ElementsAre(64, 3)) << text;
  }
  for (const char* text : {"64 3", "1.000", "1,000", "64,0", "[64 3, 7]", "2.5", "1e30"}) {
    EXPECT_THROW(parse_shape(text), InputError) << text;
  }
}

TEST(Cells, CountsAsSpreadsheetsWriteThem) {
  for (const char* text : {"3", "3.0", "3,0", "3.00E+00", "3,00E+00"}) {
    EXPECT_EQ(parse_count(text), 3) << text;
  }
  EXPECT_EQ(parse_count("3.000"), std::nullopt);
}

TEST(Cells, AnOptionalColumnIsNotLostToItsName) {
  EXPECT_THAT(layout_error("title\nname,shape,type\nw,4,float16"),
              HasSubstr("line 2: the column 'type' would be ignored; name it dtype"));
  EXPECT_THAT(layout_error("name,shape,ready_ordr\nw,4,0"), HasSubstr("name it ready_order"));
  EXPECT_EQ(parse_layout_csv("name,shape,type,row\nw,4,Linear,1").parameters.size(), 1);
}

TEST(Cells, AnEmptyDtypeMustBeBeyondDoubt) {
  EXPECT_THAT(layout_error("name,shape,dtype\nw,4,float16\nb,4,"),
              HasSubstr("line 3: the dtype is empty"));
  EXPECT_EQ(parse_layout_csv("name,shape,dtype\nw,4,float32\nb,4,").parameters.size(), 2);
}

TEST(Cells, AnApostropheGuardsAFormula) {
  EXPECT_THAT(names_of(parse_layout_csv("name,shape\n'=a,1\n''@b,1\n'c,1\n',1").parameters),
              ElementsAre("=a", "'@b", "'c", "'"));
}

TEST(Cells, AMarkThatMayOnlyGroupThousandsIsRefused) {
  const std::string header = "iteration\trank\tname\tshape\tvalues\n";
  EXPECT_THAT(error_of<InputError>([&] { parse_trace_csv(header + "0\t0\tw\t2\t7 1,250"); }),
              HasSubstr("line 2: '1,250' may or may not group thousands"));
  EXPECT_THAT(
      parse_trace_csv(header + "0\t0\tw\t2\t0,5 1,250").scenario.trace->begin()->second.values(),
      ElementsAre(0.5, 1.25));
}

}  // namespace
}  // namespace gradrig::test
