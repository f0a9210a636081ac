#include <algorithm>
#include <initializer_list>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "analysis/fleet/accepted_regressions.h"
#include "analysis/fleet/gpu_hours.h"
#include "analysis/fleet/job_search.h"
#include "analysis/fleet/label_comparison.h"
#include "analysis/fleet/open_regressions.h"
#include "analysis/fleet/series_status.h"
#include "base/strings.h"
#include "tests/support/solver_job.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::IsEmpty;

constexpr int64_t kDayMicros = 86'400'000'000;

class FleetTest : public testing::Test {
 protected:
  // A run a day, so many of each kind. Each has 100 GPU hours, and `rocm` goes from 6 to 7 at
  // run 6.
  void AddSeries(const std::string& name,
                 const std::vector<std::pair<int, SolverKernels>>& levels) {
    int run = 0;
    for (const auto& [count, kernels] : levels) {
      for (int i = 0; i < count; ++i, ++run) {
        pb::JobRecord& record = records_.emplace_back();
        record.set_name(StrCat(name, run));
        pb::JobSettings& settings = *record.mutable_settings();
        settings.set_time(run * kDayMicros);
        settings.set_gpu_hours(100);
        SetProperty(*settings.mutable_labels(), kSeriesLabel, name);
        SetProperty(*settings.mutable_labels(), "commit", record.name());
        SetProperty(*settings.mutable_labels(), "rocm", run < 6 ? "6" : "7");
        entries_.push_back(std::make_shared<JobIndexEntry>(
            IndexEntryOf(SummaryOfRanks({kernels}, records_.size()), settings, names_)));
      }
    }
  }

  std::vector<FleetJob> Jobs() const {
    std::vector<FleetJob> jobs;
    jobs.reserve(records_.size());
    for (size_t i = 0; i < records_.size(); ++i) jobs.push_back({&records_[i], entries_[i]});
    return jobs;
  }
  const std::vector<Series>& AllSeries() { return series_ = SeriesOf(records_, Jobs()); }
  OpenRegressions Open(const OpenRegressionOptions& options = {}) {
    return CollectOpenRegressions(AllSeries(), options);
  }

  // Accepts the open regression of that kernel and first slow run, as a listing would show it.
  pb::AcceptedRegression& Accept(const std::string& kernel, size_t first) {
    pb::AcceptedRegression accepted;
    for (const OpenRegression& each : Open().regressions) {
      if (each.first == first && *each.kernel == kernel)
        accepted = AcceptanceOf(*each.series, each);
    }
    EXPECT_EQ(accepted.kernel(), kernel);
    return *records_[first].add_accepted_regressions() = accepted;
  }
  // "flux@6"
  std::set<std::string> OpenNames() {
    std::set<std::string> names;
    for (const OpenRegression& each : Open().regressions)
      names.insert(StrCat(each.kernel != nullptr ? *each.kernel : "total", "@", each.first));
    return names;
  }

  pb::JobRecord& record(size_t i) { return records_[i]; }
  JobIndexEntry& entry(size_t i) { return *entries_[i]; }

 private:
  NamePool names_;
  std::vector<pb::JobRecord> records_;
  std::vector<std::shared_ptr<JobIndexEntry>> entries_;
  std::vector<Series> series_;
};

TEST_F(FleetTest, ARiseOfTheTotalIsGivenItsCause) {
  SolverKernels idle = Solver();
  idle[1].gap_ns = 60'000;
  SolverKernels more = Solver();
  more[1].launches = 3;
  SolverKernels longer = Solver();
  longer.push_back({"limiter", 200'000});
  AddSeries("a", {{6, Solver()}, {3, idle}});
  AddSeries("b", {{6, Solver()}, {3, more}});
  AddSeries("c", {{6, Solver()}, {3, longer}});
  std::vector<RegressionCause> causes;
  for (const Series& series : AllSeries()) {
    for (const SeriesRegression& regression : FindRegressions(series)) {
      EXPECT_EQ(regression.first, 6);
      causes.push_back(regression.cause);
    }
  }
  using enum RegressionCause;
  EXPECT_THAT(causes, ElementsAre(kIdle, kMoreLaunches, kNewKernel));
}

// The solver, with 63 µs more between the kernels of a round, or with 60 µs in a further kernel.
SolverKernels WithGaps(SolverKernels kernels) {
  for (SolverKernel& kernel : kernels) kernel.gap_ns += 7000;
  return kernels;
}
SolverKernels WithLimiter(SolverKernels kernels) {
  kernels.push_back({"limiter", 60'000, 1, 0});
  return kernels;
}

TEST_F(FleetTest, ARiseOfTheTotalIsFoundBesideAKernelsRegression) {
  for (int total_at = 3; total_at <= 13; ++total_at) {
    for (const auto change : {WithGaps, WithLimiter}) {
      std::vector<std::pair<int, SolverKernels>> levels;
      for (int run = 0; run < 17; ++run) {
        const SolverKernels kernels = Slowed(Solver(), 0, run >= 8 ? 1.25 : 1);
        levels.emplace_back(1, run >= total_at ? change(kernels) : kernels);
      }
      AddSeries(StrCat(change == WithGaps ? "gaps" : "limiter", "-", total_at, "-"), levels);
    }
  }
  for (const Series& series : AllSeries()) {
    SCOPED_TRACE(series.name);
    std::vector<SeriesRegression> found = FindRegressions(series);
    std::ranges::sort(found, {}, &SeriesRegression::cause);
    EXPECT_EQ(found.size(), 2);
    if (found.size() != 2) continue;
    EXPECT_EQ(found[0].first, 8);
    const bool is_idle = found[1].cause == RegressionCause::kIdle;
    EXPECT_TRUE(is_idle || found[1].cause == RegressionCause::kNewKernel);
    EXPECT_EQ(series.name, StrCat(is_idle ? "gaps" : "limiter", "-", found[1].first, "-"));
    EXPECT_NEAR(found[1].added_ns / found[0].added_ns, 0.615, 0.08);
  }
}

TEST_F(FleetTest, ARiseOfTheTotalIsHiddenNeitherByAnotherNorByAKernelThatAddsNoTime) {
  AddSeries("a", {{6, Solver()}, {2, WithGaps(Solver())}, {6, WithLimiter(WithGaps(Solver()))}});
  // The GPU waits for the host, so the slower kernel only shortens the gap after it.
  SolverKernels waiting = Solver();
  waiting[2].gap_ns += 100'000;
  const SolverKernels slower = Slowed(Solver(), 0, 1.25);
  AddSeries("b", {{8, waiting}, {3, slower}, {5, WithGaps(WithGaps(slower))}});
  EXPECT_EQ(OpenNames(), (std::set<std::string>{"total@6", "limiter@8", "flux@8", "total@11"}));
}

TEST_F(FleetTest, TheHoursLostAddUp) {
  AddSeries("all", {{6, Solver()}, {3, AllSlowed(Solver(), 3)}});
  double lost = 0;
  for (const SharedCause& cause : Open().causes) lost += cause.gpu_hours_lost;
  EXPECT_NEAR(lost, 300.0 * 2 * 854 / (3 * 854 + 18), 3);
}

TEST_F(FleetTest, ACreepCountsWhole) {
  std::vector<std::pair<int, SolverKernels>> levels = {{1, Solver()}};
  while (levels.size() < 30) levels.emplace_back(1, Slowed(levels.back().second, 0, 1.004));
  AddSeries("creep", levels);
  double percent = 0;
  for (const OpenRegression& each : Open().regressions) {
    if (each.kernel != nullptr && *each.kernel == "flux") percent += each.percent;
  }
  EXPECT_NEAR(percent, 10, 3);
}

TEST_F(FleetTest, AnUpgradeIsOneCauseWithOnlyTheLabelThatItsSeriesShare) {
  for (const char* name : {"a", "b"})
    AddSeries(name, {{6, Solver()}, {3, Slowed(Solver(), 0, 1.25)}});
  const OpenRegressions open = Open();
  ASSERT_EQ(open.causes.size(), 1);
  EXPECT_EQ(*open.causes[0].kernel, "flux");
  EXPECT_THAT(open.causes[0].series,
              ElementsAre(Field(&Series::name, "a"), Field(&Series::name, "b")));
  EXPECT_THAT(open.causes[0].labels, ElementsAre(LabelChange{"rocm", "6", "7"}));
  EXPECT_NEAR(open.causes[0].gpu_hours_lost, 600.0 * 100 / 972, 4);
  EXPECT_EQ(open.regressions[0].labels.back().name, "commit");
  EXPECT_EQ(HistoryOf(*open.regressions[0].series, open).kernels.size(), 9);
  EXPECT_THAT(Open({.since = 7 * kDayMicros}).regressions, IsEmpty());
}

TEST_F(FleetTest, ATimeSetsEarlierRegressionsApartAndClosesNone) {
  AddSeries("a", {{6, Solver()}, {3, Slowed(Solver(), 0, 1.25)}});
  const OpenRegressions open = Open({.since = 7 * kDayMicros});
  ASSERT_EQ(open.earlier.size(), 1);
  EXPECT_EQ(HistoryOf(*open.earlier[0].series, open).kernels.size(), 9);
}

TEST_F(FleetTest, AcceptingOneRegressionLeavesTheOthersOpen) {
  const SolverKernels first = Slowed(Solver(), 0, 1.25);
  const SolverKernels second = Slowed(Slowed(first, 0, 1.25), 1, 1.25);
  const std::string other = Solver()[1].name + "@9";
  AddSeries("a", {{6, Solver()}, {3, first}, {3, second}});
  EXPECT_EQ(OpenNames(), (std::set<std::string>{"flux@6", "flux@9", other}));
  Accept("flux", 9);
  EXPECT_EQ(OpenNames(), (std::set<std::string>{"flux@6", other}));
  EXPECT_EQ(Open().accepted.size(), 1);
  record(9).clear_accepted_regressions();
  Accept("flux", 6);
  EXPECT_EQ(OpenNames(), (std::set<std::string>{"flux@9", other}));
}

TEST_F(FleetTest, AnAcceptanceFollowsItsRegressionButCoversNoOther) {
  SolverKernels renamed = Slowed(Solver(), 0, 1.25);
  renamed[0].name = "flux_v2";
  AddSeries("a", {{6, Solver()}, {3, Slowed(Solver(), 0, 1.25)}, {3, renamed}});
  pb::AcceptedRegression& accepted = Accept("flux_v2", 6);
  accepted.set_kernel("flux");
  accepted.set_time(7 * kDayMicros);
  EXPECT_THAT(OpenNames(), IsEmpty());

  const auto reopens = [&](auto change) {
    const pb::AcceptedRegression was = accepted;
    change();
    const bool is_open = !OpenNames().empty();
    accepted = was;
    return is_open;
  };
  EXPECT_TRUE(reopens([&] { accepted.set_percent(10); }));
  EXPECT_TRUE(reopens([&] { accepted.set_latest_run_time(5 * kDayMicros); }));
  EXPECT_TRUE(reopens([&] { accepted.set_time(0); }));
  EXPECT_TRUE(reopens([&] { accepted.set_world_size(64); }));
}

TEST_F(FleetTest, ABaselineMovesOnlyAsFarAsEverythingIsAccepted) {
  const SolverKernels first = Slowed(Solver(), 0, 1.25);
  AddSeries("a", {{6, Solver()}, {3, first}, {3, Slowed(first, 1, 1.25)}});
  const Series& series = AllSeries()[0];
  const std::vector<SeriesRegression> found = FindRegressions(series);
  ASSERT_EQ(found.size(), 2);
  const auto starts = [&](std::initializer_list<size_t> chosen) {
    std::vector<pb::AcceptedRegression> accepted;
    for (const size_t i : chosen) accepted.push_back(AcceptanceOf(series, found[i]));
    MarkStartOfBaseline(series, found, accepted);
    const auto start = std::ranges::find_if(accepted, &pb::AcceptedRegression::starts_baseline);
    return start == accepted.end() ? "" : start->job();
  };
  EXPECT_EQ(starts({1}), "");
  EXPECT_EQ(starts({0}), "a6");
  EXPECT_EQ(starts({1, 0}), "a9");
}

TEST_F(FleetTest, TeamsShareNoJobOrSeries) {
  AddSeries("a", {{1, Solver()}});
  AddSeries("a", {{1, Solver()}});
  record(1).set_team("physics");
  for (const char* by : {"job", "series", "label:series"})
    EXPECT_EQ(CountGpuHours(Jobs(), {.by = by}).groups.size(), 2) << by;
  EXPECT_EQ(CountGpuHours(Jobs(), {.by = "rocm"}).groups.size(), 1);
}

TEST_F(FleetTest, TheJobsOfAKernelAddUpToItsHours) {
  SolverKernels newer = Solver();
  newer[0].name = "flux_v2";
  AddSeries("a", {{2, Solver()}, {1, newer}});
  const std::vector<FleetJob> jobs = Jobs();
  EXPECT_EQ(SearchJobs(jobs, {.kernel_pattern = "flux"}).size(), 3);
  for (const GpuHoursGroup& group : CountGpuHours(jobs, {}).groups) {
    const std::vector<FoundJob> found = SearchJobs(jobs, {.kernel_name = group.name});
    double hours = 0;
    for (const FoundJob& each : found) hours += each.kernel_hours;
    EXPECT_EQ(found.size(), group.jobs);
    EXPECT_NEAR(hours, group.hours, 1e-9);
  }
}

TEST_F(FleetTest, IncompleteAndAcceptedRunsOpenNothing) {
  AddSeries("a", {{6, Solver()}, {2, Slowed(Solver(), 0, 1.25)}});
  entry(7).missing_ranks = 1;
  EXPECT_THAT(Open().regressions, IsEmpty());
  entry(7).missing_ranks = 0;
  EXPECT_EQ(Open().regressions.size(), 1);
  record(6).set_accepted(true);
  EXPECT_THAT(Open().regressions, IsEmpty());
}

TEST_F(FleetTest, EachSeriesGetsAVerdictAcrossALabel) {
  AddSeries("a", {{6, Solver()}, {3, Slowed(Solver(), 0, 1.25)}});
  AddSeries("b", {{6, Solver()}, {3, AllSlowed(Solver(), 0.9)}});
  AddSeries("c", {{9, Solver()}});
  AddSeries("d", {{7, Solver()}});
  AddSeries("e", {{4, Solver()}});
  AddSeries("f", {{6, Solver()}, {3, Slowed(Solver(), 4, 1.1)}});
  LabelComparisonOptions options;
  options.old_label.set_name("rocm");
  options.new_label.set_name("rocm");
  options.old_label.set_value("6");
  options.new_label.set_value("7");
  std::vector<LabelComparison> results;
  std::vector<LabelComparison::Verdict> verdicts;
  for (const Series& series : AllSeries())
    verdicts.push_back(results.emplace_back(CompareLabels(series, options)).verdict);
  using enum LabelComparison::Verdict;
  ASSERT_THAT(verdicts, ElementsAre(kSlower, kFaster, kWithinNoise, kTooFewRuns, kNotRun, kSlower));
  EXPECT_EQ(results[0].basis, LabelComparison::Basis::kElapsedTime);
  EXPECT_NEAR(results[0].percent, 100.0 * 100 / 872, 1);
  EXPECT_EQ(results[5].basis, LabelComparison::Basis::kKernels);
  EXPECT_EQ(*results[5].kernel, "norm");
  EXPECT_NEAR(results[5].percent, 100.0 * 2 / 872, 0.05);
}

TEST_F(FleetTest, KernelsHoldKernelTimeAndOtherGroupsWholeJobs) {
  AddSeries("a", {{3, Solver()}});
  AddSeries("b", {{1, Solver()}});
  entry(0).missing_ranks = 1;
  const FleetGpuHours kernels = CountGpuHours(Jobs(), {});
  EXPECT_NEAR(kernels.total.hours, 400, 1e-9);
  EXPECT_NEAR(kernels.kernel_hours, 400.0 * 854 / 872, 0.5);
  EXPECT_EQ(kernels.groups[0].name, "flux");
  EXPECT_NEAR(kernels.groups[0].percent, 100.0 * 400 / 854, 0.5);
  EXPECT_THAT(kernels.groups[0].recoverable_hours, testing::IsNan());
  EXPECT_EQ(kernels.scaled_lacking_ranks, 1);
  const FleetGpuHours series = CountGpuHours(Jobs(), {.by = "label:series"});
  EXPECT_EQ(series.groups[0].jobs, 3);
  EXPECT_NEAR(series.groups[0].percent, 75, 1e-9);
}

TEST_F(FleetTest, TheBaselineOfASeriesEndsBeforeItsOpenRegression) {
  AddSeries("a", {{4, Solver()}, {8, Slowed(Solver(), 0, 1.25)}});
  const Series& series = AllSeries()[0];
  const SeriesStatus status = StatusOfSeries(series, FindRegressions(series), 12 * kDayMicros);
  EXPECT_NEAR(status.elapsed_seconds.latest / status.elapsed_seconds.baseline, 972.0 / 872, 0.015);
  EXPECT_THAT(status.step_seconds.latest, testing::IsNan());
  EXPECT_EQ(status.kernels[0], "flux");
  EXPECT_NEAR(status.kernel_seconds[0].baseline, 12 * 400e-6, 1e-4);
  EXPECT_EQ(status.kernel_seconds.back().latest, 0);
  EXPECT_NEAR(status.regression_share, 100.0 / 872, 0.01);
  EXPECT_EQ(status.week_gpu_hours, 600);
}

}  // namespace
}  // namespace purlin
