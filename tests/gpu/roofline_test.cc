#include "gpu/roofline.h"

#include <cmath>
#include <map>

#include "gpu/roofline_counters.h"
#include "gpu/roofline_gpu.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Counters = std::map<std::string, double>;

const GpuModel& Model(std::string_view name) { return **FindGpuModel(name); }

// Every counter of the model's passes, 0 unless given. NaN leaves one out.
absl::StatusOr<LaunchWork> WorkOf(const GpuModel& model, Counters counters) {
  for (const auto& pass : RooflinePasses(model.gfx)) {
    for (const std::string& name : pass) counters.emplace(name, 0);
  }
  std::vector<std::string> names;
  std::vector<double> values;
  for (const auto& [name, value] : counters) {
    names.push_back(std::isnan(value) ? "" : name);
    values.push_back(value);
  }
  ASSIGN_OR_RETURN(const CounterRecipe recipe, CounterRecipe::For(names, model));
  return recipe.WorkOf(values).value();
}

TEST(GpuModels, HaveEveryCeilingTheirCountersNeed) {
  const std::map<std::string, size_t> counters = {{"gfx90a", 38}, {"gfx942", 41}, {"gfx950", 46}};
  ASSERT_EQ(GpuModels().size(), 7);
  for (const GpuModel& model : GpuModels()) {
    size_t count = 0;
    for (const auto& pass : RooflinePasses(model.gfx)) count += pass.size();
    EXPECT_EQ(count, counters.at(model.gfx));
    EXPECT_THAT(model.bandwidth, ::testing::Each(::testing::Gt(1000)));
    for (int kind = 0; kind < kOperationClasses; ++kind) {
      const bool lacks = (kind == kMatrixF8 && model.gfx == "gfx90a") ||
                         (kind == kMatrixF6F4 && model.gfx != "gfx950");
      EXPECT_EQ(model.peak[kind] == 0, lacks) << model.name << kOperationClassNames[kind];
    }
  }
}

TEST(CounterRecipe, CountsOperations) {
  ASSERT_OK_AND_ASSIGN(const LaunchWork work,
                       WorkOf(Model("MI300X"), {{"SQ_INSTS_SALU", 7},
                                                {"SQ_INSTS_VALU", 20},
                                                {"SQ_INSTS_VALU_FMA_F64", 10},
                                                {"SQ_INSTS_VALU_INT32", 3},
                                                {"SQ_INSTS_VALU_MFMA_BF16", 2},
                                                {"SQ_INSTS_VALU_MFMA_MOPS_BF16", 32}}));
  EXPECT_EQ(work.operations[kFmaF64], 1280);
  EXPECT_EQ(work.operations[kMatrixBf16], 16384);
  EXPECT_EQ(work.operations[kOtherVector], 5 * 64);
  EXPECT_EQ(work.TotalOperations(), 7 + 1280 + 192 + 16384 + 320);
}

TEST(CounterRecipe, CountsBytesOnEachArchitecture) {
  Counters counters = {{"SQ_LDS_IDX_ACTIVE", 9},     {"SQ_LDS_BANK_CONFLICT", 4},
                       {"TCC_REQ_sum", 3},           {"TCP_TOTAL_CACHE_ACCESSES_sum", 2},
                       {"TCC_EA0_RDREQ_sum", 10},    {"TCC_EA0_RDREQ_32B_sum", 1},
                       {"TCC_BUBBLE_sum", 6},        {"TCC_EA0_WRREQ_sum", 5},
                       {"TCC_EA0_WRREQ_64B_sum", 4}, {"TCC_EA0_RDREQ_DRAM_32B_sum", 11},
                       {"TCC_EA_RDREQ_sum", 10},     {"TCC_EA_RDREQ_32B_sum", 1},
                       {"TCP_TCC_READ_REQ_sum", 7}};
  const double hbm = 6 * 128 + 3 * 64 + 32 + 4 * 64 + 32;
  EXPECT_THAT(WorkOf(Model("MI300X"), counters)->bytes, ElementsAre(hbm, 384, 128, 640));
  EXPECT_EQ(WorkOf(Model("MI250X"), counters)->bytes[kHbm], 9 * 64 + 32);
  EXPECT_EQ(WorkOf(Model("MI355X"), counters)->bytes[kHbm], 11 * 32);
  counters["TCC_EA0_RDREQ_DRAM_32B_sum"] = counters["TCC_REQ_sum"] = kNullDouble;
  EXPECT_THAT(WorkOf(Model("MI355X"), counters)->bytes, ElementsAre(hbm, 7 * 64, 128, 640));
}

TEST(CounterRecipe, NeverCountsMatrixInstructionsTwice) {
  ASSERT_OK_AND_ASSIGN(const LaunchWork work,
                       WorkOf(Model("MI300X"), {{"SQ_INSTS_VALU", 2},
                                                {"SQ_INSTS_VALU_MFMA_F16", kNullDouble},
                                                {"SQ_INSTS_VALU_MFMA_MOPS_F16", 32}}));
  EXPECT_TRUE(work.lacks_other);
  EXPECT_EQ(work.TotalOperations(), 32 * 512);
}

TEST(CounterRecipe, NoticesWhatIsMissingOrImpossible) {
  EXPECT_TRUE(WorkOf(Model("MI250"), {{"SQ_INSTS_VALU_ADD_F32", 1}})->passes_disagree);
  EXPECT_THAT(WorkOf(Model("MI300A"), {{"TCC_BUBBLE_sum", kNullDouble}}),
              FailsWith("1 counter that the source lacks: TCC_BUBBLE_sum"));
}

TEST(CounterRecipe, TakesEachMeanOverItsOwnLaunches) {
  const std::span<const std::string> names = RooflineCounterNames();
  ASSERT_OK_AND_ASSIGN(const CounterRecipe recipe, CounterRecipe::For(names, Model("MI300X")));
  const size_t scalar = std::ranges::find(names, "SQ_INSTS_SALU") - names.begin();
  std::vector<double> sums(names.size());
  std::vector<int64_t> launches(names.size(), 4);
  sums[scalar] = 30;
  launches[scalar] = 3;
  EXPECT_EQ(recipe.MeanWork(sums, launches)->scalar, 10);
  launches[scalar] = 0;
  EXPECT_FALSE(recipe.MeanWork(sums, launches));
  EXPECT_FALSE(recipe.MeanWork({}, {}));
}

GpuModel RoundModel() {
  GpuModel model = {.bandwidth = {10, 40, 80, 160}};
  model.peak[kFmaF32] = 100;
  model.peak[kInt32] = 50;
  model.hbm_alpha[kFmaF32] = 1;
  return model;
}

LaunchWork RoundWork(const PerLevel& bytes) {
  LaunchWork work = {.bytes = bytes};
  work.operations[kFmaF32] = 200;  // 2 ns
  work.operations[kInt32] = 100;   // 2 ns
  return work;
}

TEST(Roofline, BendsTheHbmRoof) {
  const Roofline roofline = RooflineOf(RoundWork({80, 80, 0, 0}), RoundModel());
  EXPECT_DOUBLE_EQ(roofline.mix.peak, 75);
  EXPECT_DOUBLE_EQ(roofline.linear.rate, 300.0 / 8);
  // 8 ns of traffic, and half of the 4 ns of computing is not hidden.
  EXPECT_DOUBLE_EQ(roofline.curved.rate, 300.0 / 10);
  EXPECT_EQ(roofline.curved.limiter, kHbm);
  EXPECT_DOUBLE_EQ(roofline.curved.PercentReached(300, 40), 25);
}

TEST(Roofline, NamesTheLimiter) {
  EXPECT_EQ(RooflineOf(RoundWork({10, 400, 0, 0}), RoundModel()).curved.limiter, kL2);
  const Roofline roofline = RooflineOf(RoundWork({20, 0, 0, 0}), RoundModel());
  EXPECT_EQ(roofline.curved.limiter, kComputeLimiter);
  EXPECT_DOUBLE_EQ(roofline.curved.rate, 300.0 / 5);
}

TEST(Roofline, IsUndefinedForScalarWork) {
  const Roofline roofline = RooflineOf({.scalar = 9, .bytes = {64, 64, 0, 0}}, RoundModel());
  EXPECT_EQ(LimiterName(roofline.curved.limiter), "Unknown");
  EXPECT_TRUE(std::isnan(roofline.curved.PercentReached(9, 10)));
}

TEST(ChooseRooflineGpu, SettlesWhatTheFilesSettle) {
  EXPECT_EQ(ChooseRooflineGpu("", {"gfx942", "AMD Instinct MI325X", 304})->label, "MI325X");
  EXPECT_EQ(ChooseRooflineGpu("", {"gfx942", "AMD Radeon Graphics", 228})->label, "MI300A");
  EXPECT_EQ(ChooseRooflineGpu("", {"gfx90a", "AMD Instinct MI250X/MI250", 104})->label, "MI250");
  EXPECT_THAT(ChooseRooflineGpu("", {"gfx942", "", 304}), FailsWith("one of MI300X, MI325X"));
  EXPECT_THAT(ChooseRooflineGpu("", {"gfx1151", "", 40}), FailsWith("known for gfx1151"));
}

TEST(ChooseRooflineGpu, ChecksArchAgainstTheData) {
  const std::vector<std::string> counters = {"TCC_EA0_RDREQ_sum"};
  EXPECT_THAT(ChooseRooflineGpu("MI250X", {"gfx942"}), FailsWith("recorded on a gfx942"));
  EXPECT_THAT(ChooseRooflineGpu("mi250x", {.counters = counters}), FailsWith("TCC_EA0_RDREQ_sum"));
  EXPECT_THAT(ChooseRooflineGpu("MI300X", {"gfx942", "MI325X"})->doubt, HasSubstr("'MI325X'"));
  EXPECT_THAT(ChooseRooflineGpu("MI300X", {"gfx942", "", 228})->doubt, HasSubstr("228"));
  EXPECT_THAT(ChooseRooflineGpu("MI355X", {.counters = counters})->doubt, HasSubstr("gfx942"));
  EXPECT_EQ(ChooseRooflineGpu("MI300X", {"gfx941", "", 304})->doubt, "");
}

TEST(ChooseRooflineGpu, TakesAChipWithThePeaksOfAnother) {
  EXPECT_EQ(ChooseRooflineGpu("MI210", {"gfx90a", "AMD Instinct MI210", 104})->label, "MI250");
}

TEST(ChooseRooflineGpu, ScalesAPartition) {
  ASSERT_OK_AND_ASSIGN(const RooflineGpu gpu, ChooseRooflineGpu("", {"gfx942", "MI300X", 38}));
  EXPECT_EQ(gpu.label, "MI300X (38 of 304 CUs)");
  EXPECT_DOUBLE_EQ(gpu.model.bandwidth[kHbm] * 8, Model("MI300X").bandwidth[kHbm]);
  EXPECT_DOUBLE_EQ(gpu.model.peak[kFmaF64] * 8, Model("MI300X").peak[kFmaF64]);
}

}  // namespace
}  // namespace purlin
