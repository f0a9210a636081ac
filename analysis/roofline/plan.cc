#include "analysis/roofline/plan.h"

#include <algorithm>
#include <tuple>

#include "analysis/merge/counter_names.h"
#include "analysis/merge/left_out_files.h"
#include "analysis/merge/spread_scan.h"
#include "analysis/operators/lost_kernel_check.h"
#include "analysis/wording.h"
#include "base/strings.h"
#include "proto/messages.h"
#include "shard/shard_schema.h"

namespace purlin {
namespace {

// Whether the file that gave the rank's first launch has the column.
absl::StatusOr<bool> TraceHas(const Rank& rank, std::string_view column) {
  if (rank.launches.empty()) return false;
  const Launch& first = rank.launches.front();
  ASSIGN_OR_RETURN(const std::vector<int64_t> values, rank.shards[rank.SiteOf(first).shard]
                                                          .shard->FindTable(schema::kLaunches)
                                                          ->ReadIntegers(column));
  return values[first.row] != kNullInt;
}

int UnpartitionedDies(const pb::Gpu& gpu) {
  const auto partition = FindProperty(gpu.properties(), "compute_partition");
  return EqualsIgnoringCase(partition.value_or(""), "SPX") ? gpu.dies() : 0;
}

size_t IndexOfGpu(RooflineGpu gpu, RooflinePlan& plan) {
  const size_t index =
      std::ranges::find(plan.gpus, gpu.label, &RooflineGpu::label) - plan.gpus.begin();
  if (index == plan.gpus.size()) plan.gpus.push_back(std::move(gpu));
  return index;
}

class JobPlanner {
 public:
  JobPlanner(const RooflineSurvey::Job& job, std::string_view arch, RooflinePlan& plan)
      : job_(job), arch_(arch), plan_(plan), counters_(job.counters.begin(), job.counters.end()) {}

  absl::Status PlaceRanks(size_t job_index, std::set<std::string>& doubts) {
    if (counters_.empty()) {
      return FailedPrecondition(
          "the source has no hardware counters, which a roofline needs. `purlin profile` collects "
          "them; `purlin analyze` shows the timings");
    }
    const auto knows_gpu = [](const RooflineSurvey::RankFacts& rank) {
      return !rank.gfx.empty() || !rank.product.empty();
    };
    const auto known = std::ranges::find_if(job_.ranks, knows_gpu);
    // In this order, so that nobody collects counters, or looks up their GPU model, in vain.
    if (arch_.empty() && known != job_.ranks.end())
      RETURN_IF_ERROR(CheckHasCeilings(EvidenceOf(*known)));
    if (std::ranges::none_of(counters_, [](const std::string& name) {
          return name.starts_with("SQ_INSTS_VALU_");
        })) {
      return FailedPrecondition(
          "the source has the counters %s, but none of the SQ_INSTS_VALU_* that a roofline needs. "
          "`purlin profile` collects them",
          ListSome(counters_, 3));
    }
    std::map<std::tuple<std::string, std::string, int, int>, RooflinePlan::Place> places;
    for (const RooflineSurvey::RankFacts& rank : job_.ranks) {
      const RooflineSurvey::RankFacts& facts =
          knows_gpu(rank) || known == job_.ranks.end() ? rank : *known;
      const auto [place, is_new] = places.try_emplace(
          {facts.gfx, facts.product, facts.compute_units, facts.unpartitioned_dies});
      if (is_new) {
        ASSIGN_OR_RETURN(place->second, PlaceOf(facts, doubts));
      }
      plan_.places[{job_index, rank.number}] = place->second;
    }
    return absl::OkStatus();
  }

 private:
  GpuEvidence EvidenceOf(const RooflineSurvey::RankFacts& facts) const {
    return {facts.gfx, facts.product, facts.compute_units, counters_, facts.unpartitioned_dies};
  }

  absl::StatusOr<RooflinePlan::Place> PlaceOf(const RooflineSurvey::RankFacts& facts,
                                              std::set<std::string>& doubts) {
    ASSIGN_OR_RETURN(RooflineGpu gpu, ChooseRooflineGpu(arch_, EvidenceOf(facts)));
    std::vector<std::string> collected = plan_.counters;
    for (std::string& name : collected) {
      if (!job_.counters.contains(name)) name.clear();
    }
    ASSIGN_OR_RETURN(CounterRecipe recipe, CounterRecipe::For(collected, gpu.model));
    if (!gpu.doubt.empty()) doubts.insert(gpu.doubt);
    plan_.recipes.push_back(std::move(recipe));
    return RooflinePlan::Place{IndexOfGpu(std::move(gpu), plan_), plan_.recipes.size() - 1};
  }

  const RooflineSurvey::Job& job_;
  std::string_view arch_;
  RooflinePlan& plan_;
  std::vector<std::string> counters_;
};

void WarnOfRanksWithoutCounters(const RooflineSurvey::Job& job, const std::string& name,
                                Diagnostics& diagnostics) {
  std::vector<int64_t> ranks;
  for (const RooflineSurvey::RankFacts& rank : job.ranks) {
    if (!rank.has_counters) ranks.push_back(rank.number);
  }
  if (ranks.empty()) return;
  diagnostics.AddWarning(StrCat(JobPrefix(name), "no counters for ", RankOrRanks(ranks)));
}

struct SurveyScan {
  static constexpr std::string_view kName = "roofline survey";
  struct Part {
    RooflineSurvey::RankFacts facts;
    bool has_rocm6_trace = false;
    bool has_streams = false;
    std::vector<std::string> counters;
    Skips lost_kernels;
  };

  static absl::StatusOr<Part> Reduce(const JobShards& /*job*/, const Rank& rank) {
    ASSIGN_OR_RETURN(const bool has_registers, TraceHas(rank, schema::kVgprs));
    ASSIGN_OR_RETURN(const bool has_streams, TraceHas(rank, schema::kStream));
    Part part = {{rank.number, rank.gpu.gfx(), rank.gpu.product(), rank.gpu.compute_units(),
                  UnpartitionedDies(rank.gpu), rank.counters.size() > 0 || rank.launches.empty()},
                 !rank.launches.empty() && !has_registers,
                 has_streams,
                 CounterNamesOf(rank)};
    ASSIGN_OR_RETURN(part.lost_kernels, CheckForLostKernels(rank));
    return part;
  }
};

}  // namespace

absl::StatusOr<RooflineSurvey> RooflineSurvey::Of(const Workload& workload,
                                                  Diagnostics& diagnostics) {
  RooflineSurvey survey = {.jobs = std::vector<Job>(workload.jobs.size())};
  std::vector<std::string> last_counters;
  const auto merge = [&](const ScanPiece& piece, SurveyScan::Part part) {
    Job& job = survey.jobs[piece.job_index];
    if (job.ranks.empty() || part.counters != last_counters)
      job.counters.insert(part.counters.begin(), part.counters.end());
    last_counters = std::move(part.counters);
    job.ranks.push_back(std::move(part.facts));
    survey.has_rocm6_trace |= part.has_rocm6_trace;
    survey.has_streams |= part.has_streams;
    for (const pb::Skip& skip : part.lost_kernels) diagnostics.Add(*piece.job, skip);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(SpreadScan(workload, &diagnostics, SurveyScan(), merge));
  return survey;
}

std::vector<std::string> RooflineSurvey::AllCounters() const {
  std::set<std::string> all;
  for (const Job& job : jobs) all.insert(job.counters.begin(), job.counters.end());
  return {all.begin(), all.end()};
}

absl::StatusOr<RooflinePlan> RooflinePlan::Make(const Workload& workload,
                                                const RooflineSurvey& survey, std::string_view arch,
                                                bool all_counters, Diagnostics& diagnostics) {
  RooflinePlan plan = {.counters = survey.AllCounters()};
  if (!all_counters) {
    std::erase_if(plan.counters, [](const std::string& name) {
      return !std::ranges::binary_search(RooflineCounterNames(), name);
    });
  }
  std::set<std::string> doubts;
  std::vector<absl::Status> failures;
  for (size_t i = 0; i < workload.jobs.size(); ++i) {
    const JobShards& job = workload.jobs[i];
    const size_t gpus = plan.gpus.size();
    const size_t recipes = plan.recipes.size();
    absl::Status status =
        JobPlanner(survey.jobs[i], arch.empty() ? job.arch : arch, plan).PlaceRanks(i, doubts);
    if (status.ok()) {
      WarnOfRanksWithoutCounters(survey.jobs[i], job.name, diagnostics);
      continue;
    }
    plan.gpus.resize(gpus);
    plan.recipes.resize(recipes);
    plan.places.erase(plan.places.lower_bound({i, 0}), plan.places.end());
    if (!job.name.empty()) status = WithContext(status, job.name);
    if (!absl::IsFailedPrecondition(status) && !arch.empty()) return status;
    failures.push_back(status);
  }
  if (plan.places.empty()) {
    if (failures.empty()) return FailedPrecondition("the source holds no ranks");
    return WithLeftOutFiles(failures.front(), diagnostics);
  }
  for (const absl::Status& failure : failures) {
    diagnostics.AddWarning(StrCat("left out of the roofline: ", MessageOf(failure)));
  }
  for (const std::string& doubt : doubts) diagnostics.AddWarning(doubt);
  return plan;
}

const RooflinePlan::Place* RooflinePlan::PlaceOf(size_t job, int rank) const {
  const auto found = places.find({job, rank});
  return found == places.end() ? nullptr : &found->second;
}

}  // namespace purlin
