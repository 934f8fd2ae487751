#include <cmath>
#include <gradrig/random.hpp>

#include "sim/base/dtypes.hpp"
#include "tests/support/subjects.hpp"

namespace gradrig::test {
namespace {

TEST(Tensor, RoundsToNearestEven) {
  EXPECT_THAT(tensor_of({2049, 2051, 65519, 65520, 0x1p-25, 0x1.8p-25}, DType::float16).values(),
              ElementsAre(2048, 2052, 65504, HUGE_VAL, 0, 0x1p-24));
  EXPECT_THAT(tensor_of({257, 259, 1e39}, DType::bfloat16).values(),
              ElementsAre(256, 260, HUGE_VAL));
  EXPECT_THAT(tensor_of({16'777'217, 0.1}).values(), ElementsAre(16'777'216, double{0.1F}));
  EXPECT_THAT(tensor_of({0.1}, DType::float64).values(), ElementsAre(0.1));
}

TEST(Tensor, TraitsMatchTheRounding) {
  for (const DType dtype : {DType::float32, DType::float16, DType::bfloat16}) {
    const auto& [name, bytes, roundoff, underflow, largest] = traits(dtype);
    EXPECT_THAT(tensor_of({1 + roundoff, 1 + (2 * roundoff), underflow, 2 * underflow, largest,
                           largest * (1 + (2 * roundoff))},
                          dtype)
                    .values(),
                ElementsAre(1, 1 + (2 * roundoff), 0, 2 * underflow, largest, HUGE_VAL))
        << name;
  }
}

TEST(Tensor, SlicesShareValuesAndCopiesDoNot) {
  const Tensor whole = tensor_of({1, 2, 3, 4});
  const Tensor copy = whole.copy_as(DType::float16);
  whole.slice(1, 2).fill(9);
  EXPECT_THAT(whole.values(), ElementsAre(1, 9, 9, 4));
  EXPECT_THAT(copy.values(), ElementsAre(1, 2, 3, 4));
}

TEST(Tensor, RejectsMisuse) {
  const Tensor tensor = tensor_of({1, 2, 3});
  EXPECT_THROW(std::ignore = tensor.slice(2, 2), std::out_of_range);
  EXPECT_THROW(std::ignore = tensor.slice(-1, 1), std::out_of_range);
  EXPECT_THROW(tensor.assign(tensor_of({1})), std::invalid_argument);
  EXPECT_THROW(Tensor({}, DType::float32, 1, Tensor::Place::device).fill(0), std::invalid_argument);
}

TEST(Tensor, PeakSeesEveryValueThatIsNotFinite) {
  const Tensor tensor = Tensor::zeros(DType::float32, 3000);
  tensor.slice(2999, 1).fill(-7);
  EXPECT_EQ(tensor.peak(), 7);
  tensor.slice(3, 1).fill(std::nan(""));
  EXPECT_EQ(tensor.peak(), HUGE_VAL);
  EXPECT_EQ(Tensor().peak(), 0);
}

TEST(DType, ReadsCommonSpellings) {
  EXPECT_EQ(parse_dtype("torch.bfloat16"), DType::bfloat16);
  EXPECT_EQ(parse_dtype(" FP16 "), DType::float16);
  EXPECT_EQ(parse_dtype("np.float64"), DType::float64);
  EXPECT_EQ(parse_dtype("int8"), std::nullopt);
}

TEST(DType, NeitherHalfTypeHoldsTheOther) {
  EXPECT_FALSE(holds(DType::float16, DType::bfloat16));
  EXPECT_FALSE(holds(DType::bfloat16, DType::float16));
  EXPECT_TRUE(holds(DType::float32, DType::bfloat16));
}

TEST(CounterRng, GiveTheSpecifiedBits) {
  EXPECT_EQ(mix(0), 0xe220a8397b1dcdafU);
  EXPECT_EQ(CounterRng(1, 2, 3, 4, 5).bits(6), 0xbc41f02c18ec2017U);
  EXPECT_NEAR(CounterRng(1, 0, 0, 1, 0).uniform(0), 0.481736, 1e-6);
}

}  // namespace
}  // namespace gradrig::test
