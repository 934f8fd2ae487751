#include <gradrig/error.hpp>

#include "tests/support/subjects.hpp"

namespace gradrig::test {
namespace {

HookSpec parse(std::string_view text) {
  static const std::vector<Compressor> compressors{
      {"plain", "", {}, {}},
      {"fancy",
       "",
       {{"rank", Option::Integer{1, 8}, "1", "", {}, "long_rank"},
        {"rate", Option::Number{0, 1e9}, "2", ""},
        {"warm", Option::Flag{}, "true", ""},
        {"state", Option::Choice{{"bucket", "float32"}}, "bucket", ""}},
       [](const BucketInfo& info) {
         return Guarantees{.wire = info.dtype, .idle_reason = "idle"};
       }}};
  return {text, compressors};
}

TEST(HookSpec, ReadsOptionsAliasesAndDefaults) {
  const HookSpec hook_spec = parse("fancy: long_rank=4, rate=1e+3,warm=False,state=fp32,");
  EXPECT_EQ(hook_spec.options().integer("rank"), 4);
  EXPECT_EQ(hook_spec.options().number("rate"), 1000);
  EXPECT_FALSE(hook_spec.options().flag("warm"));
  EXPECT_EQ(hook_spec.options().choice("state"), "float32");
  EXPECT_TRUE(parse("fancy").options().flag("warm"));
  EXPECT_FALSE(parse("fancy").options().given("warm"));
}

TEST(HookSpec, AWrapperChangesWhatIsPromised) {
  const Guarantees narrowed =
      parse("bf16+fancy").guarantees({.dtype = DType::float32, .slots = {}}, 0, 2, DdpVersion::v2);
  EXPECT_EQ(narrowed.wire, DType::bfloat16);
  EXPECT_THAT(narrowed.casts, ElementsAre(DType::bfloat16));
  EXPECT_EQ(narrowed.idle_reason, "");
  const Guarantees same =
      parse("bf16+fancy").guarantees({.dtype = DType::bfloat16, .slots = {}}, 0, 2, DdpVersion::v2);
  EXPECT_TRUE(same.casts.empty());
  EXPECT_EQ(same.idle_reason, "idle");
}

TEST(HookSpec, NamesWhatIsWrong) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"fansy", "did you mean fancy?"},
           {"", "unknown hook ''"},
           {"fp8+fancy", "unknown wrapper 'fp8'"},
           {"fancy:rnak=2", "unknown fancy option 'rnak'"},
           {"fancy:=2", "unknown fancy option ''"},
           {"fancy:rank", "has no value"},
           {"fancy:rank=0", "from 1 to 8"},
           {"fancy:rank=1.5", "a whole number"},
           {"fancy:rank=2,long_rank=3", "given twice"},
           {"fancy:rate=nan", "a number from 0"},
           {"fancy:warm=maybe", "true or false"},
           {"fancy:state=int8", "choose from bucket, float32"},
           {"plain:rank=1", "takes no options"},
           {"a\nb", "'a\\x0ab'"}}) {
    EXPECT_THAT(error_of<InputError>([hook = text] { parse(hook); }), HasSubstr(message));
  }
}

}  // namespace
}  // namespace gradrig::test
