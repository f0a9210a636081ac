#include "analysis/forecast/forecast.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "analysis/forecast/projector.h"
#include "analysis/simulate/chosen_device.h"
#include "tests/support/shard_builder.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

using ::testing::ContainsRegex;
using ::testing::ElementsAre;

constexpr int64_t kOneMillisecond = 1'000'000;
constexpr const char* kCollectiveKernel = "ncclDevKernel_Generic(ncclDevKernelArgsStorage<4096ul>)";

RankShards RankOnGpu(int rank, const std::string& gpu, const std::vector<TestLaunch>& launches) {
  pb::ShardInfo info;
  if (!gpu.empty()) {
    info.add_gpus()->set_product(gpu);
    info.mutable_gpus(0)->set_id(TestLaunch().gpu);
  }
  return RankOf(rank, {TraceShard(launches, "trace.csv", info)});
}

absl::StatusOr<Forecast> ForecastTo(std::string_view gpu, const Workload& workload) {
  Diagnostics diagnostics;
  return ForecastWorkload(workload, {.to = DeviceNamed(gpu).value()}, diagnostics);
}

TEST(Forecast, AnUnknownKernelGoesByBandwidthAndATinyOneByTheLaunchCost) {
  const Workload job = WorkloadOf({RankOnGpu(
      0, "MI300X", {{"stream", 1, 10 * kOneMillisecond}, {"tiny", 11 * kOneMillisecond, 2000}})});
  ASSERT_OK_AND_ASSIGN(const Forecast forecast, ForecastTo("MI355X", job));
  EXPECT_NEAR(forecast.parts.Of(ForecastMethod::kBandwidth).forecast_us, 1e4 * 5300 / 8000, 5);
  EXPECT_DOUBLE_EQ(forecast.parts.Of(WorkKind::kSmall).measured_us, 2);
  EXPECT_DOUBLE_EQ(forecast.parts.ScaledMicroseconds(), 10'002);
  EXPECT_LT(forecast.total.low_us, forecast.total.forecast_us);
  EXPECT_GT(forecast.total.high_us, forecast.total.forecast_us);
  EXPECT_TRUE(std::isnan(forecast.total.ModelErrorPercent()));
}

TEST(Forecast, AMatrixKernelGoesByTheMatrixRateUnlessItWaitsForMemory) {
  const Workload job = WorkloadOf({RankOnGpu(0, "MI300X",
                                             {{"Cijk_Ailk_Bljk_BBS_BH_MT256x256x64", 1, 300'000},
                                              {"paged_attention_v1", kOneMillisecond, 500'000}})});
  ASSERT_OK_AND_ASSIGN(const Forecast forecast, ForecastTo("MI355X", job));
  EXPECT_DOUBLE_EQ(forecast.parts.Of(ForecastMethod::kMatrixRate).measured_us, 300);
  EXPECT_DOUBLE_EQ(forecast.parts.Of(ForecastMethod::kBandwidth).measured_us, 500);
}

TEST(Forecast, ANarrowTileMeansThatAGemmWaitsForItsWeights) {
  const Workload job = WorkloadOf({RankOnGpu(
      0, "MI300X",
      {{"Cijk_Alik_Bljk_BBS_BH_MT256x16x64", 1, kOneMillisecond},
       {"_matmul_ogs_NNT_bf16xbf16xmxfp4_16x128x256x1", 2 * kOneMillisecond, kOneMillisecond}})});
  ASSERT_OK_AND_ASSIGN(const Forecast forecast, ForecastTo("MI355X", job));
  for (const WorkKind kind : {WorkKind::kGemm, WorkKind::kExperts}) {
    EXPECT_NEAR(forecast.parts.Of(kind).forecast_us, 1e3 * 5300 / 8000, 5);
  }
}

TEST(Forecast, ACallThatSkipsMostOfItsShapeSkipsItWithAnotherVendorToo) {
  const Simulator from(DeviceNamed("MI300X").value());
  const Simulator to(DeviceNamed("H100").value());
  const GemmShape shape{kBf16, 8192, 8192, 8192};
  const double before = from.Simulate(shape).value().timing.microseconds;
  const double after = to.Simulate(shape).value().timing.microseconds;
  ForecastBasis basis;
  const WorkGroup group{.calls = 1, .kernel_us = before / 16, .shapes = {shape}};
  EXPECT_DOUBLE_EQ(Projector(from, to).Project(group, basis).factor,
                   std::max(after / before, to.Simulate(shape).value().hardware_us /
                                                from.Simulate(shape).value().hardware_us));
}

TEST(Forecast, ARankOfAnUnknownGpuIsLeftOut) {
  const std::vector<TestLaunch> launches = {{"k", 1, kOneMillisecond}};
  const Workload job = WorkloadOf({RankOnGpu(0, "MI300X", launches), RankOnGpu(1, "", launches)});
  ASSERT_OK_AND_ASSIGN(const Forecast forecast, ForecastTo("gfx950", job));
  EXPECT_EQ(forecast.total.measured_us, 1000);
  EXPECT_EQ(forecast.to, "MI355X");
  EXPECT_THAT(forecast.warnings, ElementsAre(ContainsRegex("left out rank 1: .*--arch")));
  EXPECT_THAT(ForecastTo("H100", WorkloadOf({RankOnGpu(0, "", launches)})), FailsWith("--arch"));
}

TEST(Forecast, UncoveredCommunicationIsInEveryBreakdown) {
  const Workload job = WorkloadOf({RankOnGpu(
      0, "MI300X", {{"k", 1, kOneMillisecond}, {kCollectiveKernel, 1, kOneMillisecond}})});
  ASSERT_OK_AND_ASSIGN(const Forecast forecast, ForecastTo("MI355X", job));
  EXPECT_NEAR(forecast.total.forecast_us, 1000, 1e-6);
  EXPECT_GT(forecast.parts.Of(WorkKind::kCommunication).forecast_us, 300);
  double by_method = 0;
  for (const ForecastTimes& times : forecast.parts.by_method) by_method += times.forecast_us;
  EXPECT_NEAR(by_method, 1000, 1e-6);
  double by_name = 0;
  for (const auto& [key, times] : forecast.parts.by_name) by_name += times.forecast_us;
  EXPECT_NEAR(by_name, 1000, 1e-6);
}

TEST(Forecast, ABundlesWeightsScaleTimesButNotCalls) {
  const std::vector<TestLaunch> launches = {{"k", 1, kOneMillisecond}};
  const Workload bundle = {
      .jobs = {{.name = "a", .weight = 3, .ranks = {RankOnGpu(0, "MI300X", launches)}},
               {.name = "b", .ranks = {RankOnGpu(0, "H100", launches)}}}};
  ASSERT_OK_AND_ASSIGN(const Forecast forecast, ForecastTo("H100", bundle));
  EXPECT_EQ(forecast.total.measured_us, 4000);
  EXPECT_EQ(forecast.total.calls, 2);
  const ForecastTimes same_gpu = TotalOfKinds(forecast.jobs.at(1).by_kind);
  EXPECT_DOUBLE_EQ(same_gpu.low_us, 1000);
  EXPECT_DOUBLE_EQ(same_gpu.high_us, 1000);
  EXPECT_DOUBLE_EQ(forecast.total.forecast_us,
                   1000 + TotalOfKinds(forecast.jobs.at(0).by_kind).forecast_us);
}

TEST(Forecast, TheRangeOfTheStepMovesOnlyWhatTheStepWaitsFor) {
  // Nothing explains the 3 ms between the two kernels, so no GPU shortens them.
  const Workload job = WorkloadOf({RankOnGpu(
      0, "MI300X", {{"k", 1, kOneMillisecond}, {"k", 4 * kOneMillisecond + 1, kOneMillisecond}})});
  ASSERT_OK_AND_ASSIGN(const Forecast other, ForecastTo("MI355X", job));
  EXPECT_LT(other.step.low_ns, other.step.forecast_ns);
  EXPECT_NEAR(other.step.low_ns, 3e6 + 1e3 * other.total.low_us, 10);
  EXPECT_NEAR(other.step.high_ns, 3e6 + 1e3 * other.total.high_us, 10);
  ASSERT_OK_AND_ASSIGN(const Forecast same, ForecastTo("MI300X", job));
  EXPECT_DOUBLE_EQ(same.step.low_ns, same.step.measured_ns);
  EXPECT_DOUBLE_EQ(same.step.high_ns, same.step.measured_ns);
}

TEST(Forecast, TheRangesOfDifferentKindsAddInQuadrature) {
  TimesByKind kinds;
  kinds[0] = {.forecast_us = 100, .low_us = 97, .high_us = 105};
  kinds[1] = {.forecast_us = 100, .low_us = 96, .high_us = 112};
  EXPECT_DOUBLE_EQ(TotalOfKinds(kinds).low_us, 195);
  EXPECT_DOUBLE_EQ(TotalOfKinds(kinds).high_us, 213);
}

}  // namespace
}  // namespace purlin
