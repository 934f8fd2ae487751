#include <gradrig/error.hpp>

#include "compressors/powersgd/torch_random.hpp"
#include "reference/registry.hpp"
#include "sim/subject/host_cluster.hpp"
#include "tests/reference/run.hpp"
#include "tests/support/subjects.hpp"

namespace gradrig::test {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

std::string fault_of(const std::vector<Step>& steps) {
  return steps.back().fault.value_or(Fault{}).message;
}

TEST(TorchRandom, GivesNumPysSeedsAndResumes) {
  const auto cluster = connect_host({});
  State state(cluster->enter(0));
  TorchSeeds seeds(0, state);
  EXPECT_EQ(seeds.next(), 209'652'396);
  EXPECT_EQ(seeds.next(), 398'764'591);
  EXPECT_EQ(TorchSeeds(0, state).next(), 924'231'285);
}

TEST(TorchRandom, GivesPyTorchsNormals) {
  TorchNormals normals(209'652'396);
  EXPECT_THAT(normals.randn(DType::float32, 20).slice(0, 3).values(),
              Pointwise(DoubleNear(1e-4), {-0.6395, -0.1134, 1.2296}));
  EXPECT_THAT(normals.randn(DType::float32, 3).values(),
              Pointwise(DoubleNear(1e-4), {-0.4660, -0.7119, 0.7076}));
}

TEST(TorchPowerSgd, RefusesAnEarlyStartOnlyWithState) {
  for (const char* options :
       {"start_iter=1", "start_iter=0,warm_start=false", "start_iter=1,error_feedback=false"}) {
    EXPECT_THROW(run(std::string("torch-powersgd:") + options, small_scenario()), UnsupportedError)
        << options;
  }
  EXPECT_EQ(fault_of(run("torch-powersgd:start_iter=0,warm_start=false,error_feedback=false",
                         small_scenario())),
            "");
  EXPECT_EQ(fault_of(run("torch-powersgd:start_iter=1,guard=false", small_scenario())), "");
}

TEST(TorchPowerSgd, AZeroGradientLeavesNanForGood) {
  Scenario scenario = small_scenario();
  scenario.events = {{"zeros", {2, kEvery, 0}}};
  EXPECT_THAT(result_of(run("torch-powersgd:start_iter=2", scenario).back(), "a").values(),
              testing::Each(testing::IsNan()));
  EXPECT_EQ(result_of(run("torch-powersgd:start_iter=2,epsilon=1e-8", scenario).back(), "a").peak(),
            0);
  scenario.ddp.version = DdpVersion::v1_8;
  EXPECT_EQ(result_of(run("torch-powersgd:start_iter=2", scenario).back(), "a").peak(), 0);
}

TEST(TorchPowerSgd, ThrowsOnAScalar) {
  EXPECT_THAT(fault_of(run("torch-powersgd:start_iter=2", {Model::sequential({{"s", {}}})})),
              HasSubstr("'s' is a scalar"));
}

TEST(TorchPowerSgd, On18CompressesEveryMatrixAndCountsAtBucketZero) {
  const Scenario scenario{
      .model = Model::sequential({{"a", {2, 2}}, {"b", {2, 2}}}),
      .ddp = {.version = DdpVersion::v1_8, .bucket_cap_mb = 0, .first_bucket_mb = 0}};
  const std::vector<Step> steps = run("torch-powersgd:start_iter=2", scenario);
  EXPECT_EQ(steps[0].collectives.size(), 1 + 1);
  EXPECT_EQ(steps[1].collectives.size(), 1 + 3);
  EXPECT_EQ(steps[1].collectives.back().count, 2);
}

}  // namespace
}  // namespace gradrig::test
