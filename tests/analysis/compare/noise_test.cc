// Seeded trials of the statistics, on summaries made in memory.
#include "analysis/compare/noise.h"

#include <gmock/gmock.h>

#include <random>

#include "analysis/compare/change_points.h"
#include "analysis/compare/comparison.h"
#include "base/strings.h"

namespace purlin {
namespace {

using Draw = std::function<double(int kernel)>;

// One rank that launches each kernel 50 times, for `time(kernel)` each.
ComparedRun MadeRun(int kernels, const Draw& time, bool by_steps = false, int steps = 1) {
  const auto source = std::make_shared<pb::SourceSummary>();
  source->add_jobs()->set_weight(1);
  pb::Summary& summary = *source->mutable_jobs(0)->mutable_summary();
  summary.add_ranks()->set_timing(pb::RankRow::TRACED);
  int64_t all = 0;
  for (int i = 0; i < kernels; ++i) {
    pb::KernelSummary& kernel = *summary.add_kernels();
    kernel.set_name(StrCat("kernel", i));
    kernel.set_ranks(1);
    kernel.set_count(50 * steps);
    kernel.set_total_ns(std::llround(50 * steps * time(i)));
    kernel.set_step_launches(kernel.count());
    kernel.set_step_total_ns(kernel.total_ns());
    kernel.add_shapes()->set_count(kernel.count());
    kernel.mutable_shapes(0)->set_capped_total_ns(static_cast<double>(kernel.total_ns()));
    all += kernel.total_ns();
  }
  summary.mutable_timeline()->set_busy_ns(all);
  summary.mutable_timeline()->set_elapsed_ns(all);
  summary.mutable_steady_steps()->set_count(steps);
  *summary.mutable_steady_steps()->mutable_timeline() = summary.timeline();
  return RunOf("run", source, by_steps);
}

struct Rates {
  int alarms = 0;
  int found = 0;
};

Rates Trials(int trials, int kernels, int runs, const Draw& deviation, double slowdown) {
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  const auto usual = [&](int kernel) { return 1e5 * std::exp(deviation(kernel) * normal(random)); };
  Rates rates;
  for (int trial = 0; trial < trials; ++trial) {
    std::vector<ComparedRun> baseline(runs);
    for (ComparedRun& run : baseline) run = MadeRun(kernels, usual);
    const ComparedRun same = MadeRun(kernels, usual);
    const Comparison unchanged = Compare(baseline, same, {});
    rates.alarms += unchanged.kernels[0].change.verdict != Verdict::kSame ||
                    unchanged.change.verdict == Verdict::kSlower;
    const ComparedRun slow =
        MadeRun(kernels, [&](int kernel) { return usual(kernel) * (kernel == 0 ? slowdown : 1); });
    const KernelChange first = Compare(baseline, slow, {}).kernels[0];
    rates.found += first.name == "kernel0" && first.change.verdict == Verdict::kSlower;
  }
  return rates;
}

TEST(NoiseTest, CriticalValuesAreThoseOfTheTables) {
  EXPECT_NEAR(CriticalT(7, 0.01), 3.499, 1e-3);
  EXPECT_NEAR(CriticalT(1e6, 0.05), 1.960, 1e-3);
}

TEST(NoiseTest, FindsSevenDeviationsAndRarelyAnythingElse) {
  const Rates rates = Trials(300, 40, 8, [](int) { return 0.04; }, 1.33);
  EXPECT_GE(rates.found, 288);
  EXPECT_LE(rates.alarms, 9);
}

TEST(NoiseTest, PoolingMakesThreeRunsEnoughEvenAmongThousandsOfKernels) {
  const Rates rates = Trials(20, 2000, 3, [](int) { return 0.01; }, 1.1);
  EXPECT_GE(rates.found, 19);
  EXPECT_LE(rates.alarms, 1);
}

TEST(NoiseTest, KernelsThatAreNoisierThanTheRestRaiseNoAlarm) {
  const Rates rates =
      Trials(200, 40, 8, [](int kernel) { return 0.002 * std::pow(1.1, kernel); }, 1.1);
  EXPECT_GE(rates.found, 190);
  EXPECT_LE(rates.alarms, 10);
}

TEST(NoiseTest, SixStepsAgainstFiveIsNoRegression) {
  const auto time = [](int) { return 1e5; };
  for (const bool by_steps : {true, false}) {
    const std::array baseline = {MadeRun(3, time, by_steps, 5)};
    const ComparedRun longer = MadeRun(3, time, by_steps, 6);
    EXPECT_NEAR(Compare(baseline, longer, {}).change.percent, by_steps ? 0 : 20, 1e-9);
  }
}

TEST(NoiseTest, WorkThatMovedBetweenAnOperatorsKernelsIsNoRegression) {
  const auto with_operator = [](int kernels, const Draw& time) {
    pb::SourceSummary source = *MadeRun(kernels, time).source;
    for (pb::KernelSummary& kernel :
         *source.mutable_jobs(0)->mutable_summary()->mutable_kernels()) {
      pb::OperatorUse& use = *kernel.add_operators();
      use.set_name("aten::addmm");
      use.set_shape("bf16[64,64]");
      use.set_count(kernel.count());
      use.set_total_ns(kernel.total_ns());
    }
    return RunOf("run", std::make_shared<pb::SourceSummary>(source), false);
  };
  const std::array apart = {with_operator(2, [](int kernel) { return kernel == 0 ? 8e4 : 2e4; })};
  for (const double fused_time : {1e5, 1.3e5}) {
    const ComparedRun fused = with_operator(1, [&](int) { return fused_time; });
    const std::vector<KernelChange> kernels = Compare(apart, fused, {}).kernels;
    EXPECT_EQ(std::ranges::find(kernels, "kernel0", &KernelChange::name)->change.verdict,
              fused_time == 1e5 ? Verdict::kSame : Verdict::kSlower);
  }
}

std::vector<size_t> RisesIn(const std::string& levels, int seed) {
  std::mt19937 random(seed);
  std::normal_distribution<double> noise(0, 0.007);
  std::vector<double> values;
  for (const char level : levels) values.push_back(0.06 * (level - '0') + noise(random));
  std::vector<size_t> starts;
  for (const Rise& rise :
       LastingRises(values, {.variance = 0.007 * 0.007, .degrees = 100}, 1e-4, 0.02))
    starts.push_back(rise.first);
  return starts;
}

TEST(ChangePointsTest, OnlyRisesThatLastAreFound) {
  const std::map<std::string, std::vector<size_t>> cases = {
      {"111111111111", {}}, {"111111222222", {6}},    {"111111111122", {10}}, {"111111111119", {}},
      {"111191111111", {}}, {"911111111111", {}},     {"111122221111", {}},   {"111111113331", {}},
      {"222222111111", {}}, {"111122224444", {4, 8}}, {"111191122222", {7}},  {"111111222922", {6}},
      {"222221122222", {}}, {"111111191119", {}}};
  for (const auto& [levels, expected] : cases) {
    for (int seed = 0; seed < 20; ++seed)
      EXPECT_EQ(RisesIn(levels, seed), expected) << levels << " seed " << seed;
  }
}

}  // namespace

}  // namespace purlin
