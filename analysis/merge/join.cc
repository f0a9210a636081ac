// Rank::Join: which launches a rank has, and where their counters are.
#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "analysis/merge/multiplex.h"
#include "analysis/merge/pairing.h"
#include "analysis/merge/rank.h"
#include "analysis/merge/rank_facts.h"
#include "analysis/merge/run.h"
#include "analysis/merge/timing_pass.h"
#include "base/cancellation.h"
#include "base/parallel.h"
#include "base/utf8.h"
#include "gpu/driver_events.h"
#include "shard/shard_schema.h"
#include "shard/skip_kinds.h"

namespace purlin {
namespace {

// Stored shards may hold a trace whose driver's events were taken for counters, which made it a
// counter pass.
bool CountsOnlyDriverEvents(const Shard& shard) {
  const ShardTable* table = shard.FindTable(schema::kCounters);
  if (table == nullptr || table->columns() == 0) return false;
  for (size_t column = 0; column < table->columns(); ++column) {
    if (!IsDriverEvent(table->column_name(column))) return false;
  }
  return true;
}

pb::ShardInfo::Role RoleOf(const Shard& shard) {
  return CountsOnlyDriverEvents(shard) ? pb::ShardInfo::LAUNCHES : shard.info().role();
}

struct LoadedShard {
  std::shared_ptr<const Shard> shard;
  Run run;
  ShapePool shapes;  // of this run alone
};

absl::StatusOr<LoadedShard> LoadShard(const ShardRef& ref) {
  LoadedShard loaded;
  ASSIGN_OR_RETURN(std::shared_ptr<const ByteSource> bytes, ref.open());
  ASSIGN_OR_RETURN(loaded.shard, Shard::Open(std::move(bytes)));
  if (loaded.shard->info().role() != pb::ShardInfo::CONTEXT &&
      loaded.shard->FindTable(schema::kLaunches) != nullptr) {
    ASSIGN_OR_RETURN(loaded.run, Run::Load(*loaded.shard, loaded.shapes));
  }
  return loaded;
}

class Joiner {
 public:
  absl::StatusOr<Rank> Join(const RankShards& shards) && {
    rank_.number = shards.rank;
    rank_.host = shards.host;
    RETURN_IF_ERROR(Open(shards));
    DropReplacedShards();
    UniteProcessesOfPasses();
    if (std::ranges::any_of(runs_, [&](const Run& run) { return IsTrace(run); })) {
      RETURN_IF_ERROR(TimeByTraces());
    } else if (!runs_.empty()) {
      TimeByReruns();
    }
    PairPasses();
    SettleLaunches();
    IndexCounters();
    RETURN_IF_ERROR(FillMultiplexedCounters(rank_));
    NoteUntimedDatabases();
    CollectSkips();
    GatherRankFacts(rank_);
    return std::move(rank_);
  }

 private:
  const OpenShard& ShardOf(const Run& run) const { return rank_.shards[run.shard]; }
  const pb::ShardInfo& InfoOf(const Run& run) const { return ShardOf(run).shard->info(); }
  bool IsTrace(const Run& run) const {
    return RoleOf(*ShardOf(run).shard) == pb::ShardInfo::LAUNCHES;
  }

  static std::vector<uint32_t> ShardsOf(const Run& run) {
    std::vector<uint32_t> shards = {run.shard};
    shards.insert(shards.end(), run.appended_shards.begin(), run.appended_shards.end());
    return shards;
  }

  const ShardTable* CountersOf(const Run& run) const {
    const Shard& shard = *ShardOf(run).shard;
    const ShardTable* table = shard.FindTable(schema::kCounters);
    const bool usable = table != nullptr && table->columns() > 0 &&
                        !CountsOnlyDriverEvents(shard) &&
                        table->rows() == shard.FindTable(schema::kLaunches)->rows();
    return usable ? table : nullptr;
  }

  // A rank's files are read side by side, and taken in order.
  absl::Status Open(const RankShards& shards) {
    struct Outcome {
      absl::StatusOr<LoadedShard> loaded;
    };
    const auto load = [&](size_t i) { return Outcome{LoadShard(shards.shards[i])}; };
    const auto take = [&](size_t i, Outcome outcome) {
      const ShardRef& ref = shards.shards[i];
      const absl::Status status = outcome.loaded.status();
      if (status.ok()) {
        Take(ref, *std::move(outcome.loaded));
      } else if (absl::IsDataLoss(status) || absl::IsNotFound(status)) {
        CountSkip(rank_.skips, skips::kUnreadableFile,
                  {.detail = MessageOf(status), .file = ref.path});
      } else {
        // Any other failure, such as too many open files, may pass, and must not shape a result.
        return WithContext(status, ref.path);
      }
      return absl::OkStatus();
    };
    return ParallelMap<Outcome>(shards.shards.size(), load, take);
  }

  void Take(const ShardRef& ref, LoadedShard loaded) {
    Run& run = loaded.run;
    run.shard = rank_.shards.size();
    for (LaunchSite& site : run.sites) {
      Shape shape = loaded.shapes[site.shape];
      shape.kernel = shapes_.kernels.Intern(loaded.shapes.kernels[shape.kernel]);
      site.shape = shapes_.Intern(shape);
      site.shard = run.shard;
    }
    if (!run.launches.empty()) runs_.push_back(std::move(run));
    rank_.shards.push_back({ref.epoch, ref.path, std::move(loaded.shard)});
  }

  // A file pushed again takes the place of its earlier self, except that passes add up. Of two
  // files with one execution, the fuller stays.
  void DropReplacedShards() {
    std::vector<bool> dropped(rank_.shards.size());
    StringMap<size_t> latest;
    for (size_t i = 0; i < rank_.shards.size(); ++i) {
      const Shard& shard = *rank_.shards[i].shard;
      if (RoleOf(shard) == pb::ShardInfo::RERUN || shard.tables().empty()) continue;
      const auto [entry, added] = latest.try_emplace(rank_.shards[i].path, i);
      if (!added) dropped[std::exchange(entry->second, i)] = true;
    }
    DropSecondCopies(dropped);

    std::erase_if(runs_, [&](const Run& run) { return dropped[run.shard]; });
    std::vector<uint32_t> new_index(dropped.size());
    std::vector<OpenShard> kept;
    for (size_t i = 0; i < dropped.size(); ++i) {
      new_index[i] = kept.size();
      if (!dropped[i]) kept.push_back(std::move(rank_.shards[i]));
    }
    rank_.shards = std::move(kept);
    for (Run& run : runs_) {
      run.shard = new_index[run.shard];
      for (LaunchSite& site : run.sites) site.shard = run.shard;
    }
  }

  void DropSecondCopies(std::vector<bool>& dropped) {
    std::vector<const Run*> traces;
    for (const Run& run : runs_) {
      if (IsTrace(run) && !dropped[run.shard]) traces.push_back(&run);
    }
    std::ranges::stable_sort(traces, std::greater<>(), [&](const Run* run) {
      return std::tuple(run->timed_launches, InfoOf(*run).precedence(), ShardOf(*run).epoch);
    });
    for (size_t i = 1; i < traces.size(); ++i) {
      const Run& run = *traces[i];
      Skips repeats;
      for (const Run* fuller : std::span(traces).first(i)) {
        if (dropped[fuller->shard]) continue;
        const Overlap overlap = OverlapOfTraces(run, *fuller);
        const auto place = [&](int64_t count) {
          return SkipPlace{
              .count = count, .detail = ShardOf(*fuller).path, .file = ShardOf(run).path};
        };
        // Not all: a .pftrace trims the launches that overlap.
        if (2 * static_cast<size_t>(overlap.alike) > run.timed_launches) {
          CountSkip(rank_.skips, skips::kBeyondFullerTrace, place(overlap.beyond));
          dropped[run.shard] = true;
          break;
        }
        CountSkip(repeats, skips::kInTwoTraces, place(overlap.identical));
      }
      if (!dropped[run.shard]) rank_.skips.MergeFrom(repeats);
    }
  }

  Overlap OverlapOfTraces(const Run& run, const Run& fuller) const {
    const pb::ShardInfo& a = InfoOf(run);
    const pb::ShardInfo& b = InfoOf(fuller);
    const bool one_format = a.format() == b.format() && a.gpu_ordinals() == b.gpu_ordinals();
    if (one_format && a.has_process_id() && b.has_process_id() &&
        a.process_id() != b.process_id()) {
      return {};
    }
    return OverlapOf(run, fuller, shapes_, one_format);
  }

  // Each process of a rank leaves its own file in the folder of a pass. Together they are one
  // rerun. So does each time that the pass was run, and those stay apart.
  void UniteProcessesOfPasses() {
    const auto traces = static_cast<size_t>(
        std::ranges::count_if(runs_, [&](const Run& run) { return IsTrace(run); }));
    struct Pass {
      size_t run;
      std::set<int64_t> processes;
    };
    // By epoch, folder, format and counters.
    std::map<std::tuple<int64_t, std::string, std::string, std::set<std::string>>, Pass> passes;
    std::vector<Run> united;
    for (Run& run : runs_) {
      const ShardTable* counters = CountersOf(run);
      if (!IsTrace(run) && counters != nullptr && InfoOf(run).has_process_id()) {
        std::set<std::string> names;
        for (size_t i = 0; i < counters->columns(); ++i) names.emplace(counters->column_name(i));
        const OpenShard& open = ShardOf(run);
        const auto [entry, is_first] =
            passes.try_emplace({open.epoch, open.path.substr(0, open.path.rfind('/') + 1),
                                InfoOf(run).format(), std::move(names)},
                               Pass{united.size()});
        Pass& pass = entry->second;
        if (!is_first && pass.processes.size() >= traces && Repeats(run, united[pass.run]))
          pass = {united.size()};
        if (pass.processes.insert(InfoOf(run).process_id()).second && pass.run < united.size()) {
          united[pass.run].Append(run);
          continue;
        }
      }
      united.push_back(std::move(run));
    }
    runs_ = std::move(united);
  }

  absl::Status TimeByTraces() {
    for (Run& run : runs_) {
      if (!IsTrace(run)) continue;
      RETURN_IF_ERROR(EndOverruns(ShardOf(run), run, rank_.skips));
      timed_.has_ids = timed_.launches.empty() && run.has_ids;
      timed_.has_times |= run.has_times;
      // Nothing reads a trace's own list again, and it can take hundreds of megabytes.
      if (timed_.launches.empty()) {
        timed_.launches.swap(run.launches);
        timed_.sites.swap(run.sites);
      } else {
        timed_.AddLaunches(run);
        run.launches = std::vector<Launch>();
      }
      timing_shards_.push_back(run.shard);
    }
    rank_.timing = Rank::Timing::kTraced;
    return absl::OkStatus();
  }

  // The first pass gives the launches, and its peers add any that it lacks.
  void TimeByReruns() {
    const auto merit = [&](const Run& run) {
      return std::tuple(run.timed_launches > 0, -ShardOf(run).epoch, InfoOf(run).precedence());
    };
    const Run& first = *std::ranges::max_element(runs_, {}, merit);
    const Run* timing_pass = TimingPassBeside(first);
    const TimingPassCheck check = timing_pass != nullptr
                                      ? CheckAgainstTimingPass(first, *timing_pass, shapes_)
                                      : TimingPassCheck();
    rank_.timing = check.copied ? Rank::Timing::kTraced : Rank::Timing::kUnderCounters;
    // A damaged file lacks launches for a reason that its own warning gives.
    const int64_t disagreeing =
        std::max(check.misplaced, InfoOf(first).skips().empty() ? check.dropped : 0);
    if (disagreeing > 0) {
      CountSkip(rank_.skips, skips::kTimesByRow,
                {.count = disagreeing,
                 .detail = ShardOf(*timing_pass).path,
                 .file = ShardOf(first).path});
      timed_ = *timing_pass;
      timing_shards_ = ShardsOf(*timing_pass);
      return;
    }
    timed_ = first;
    timed_.has_times = first.timed_launches > 0;
    timing_shards_ = ShardsOf(first);
    bool has_one_process = first.appended_shards.empty();
    for (const Run& run : runs_) {
      if (&run == &first || merit(run) != merit(first)) continue;
      std::vector<bool> paired(run.launches.size());
      for (const int32_t partner : PairLaunches(timed_, run, shapes_)) {
        if (partner != kNoRow) paired[partner] = true;
      }
      if (std::ranges::find(paired, false) == paired.end()) continue;
      timed_.AddLaunches(run, paired);
      has_one_process &= run.appended_shards.empty();
      timed_.has_ids &= has_one_process;
      if (has_one_process) std::ranges::stable_sort(timed_.launches, {}, &Launch::id);
    }
  }

  // The timing pass of the workload that `counted` belongs to, or null.
  const Run* TimingPassBeside(const Run& counted) const {
    const auto folder_of = [&](const Run& run) {
      const std::string_view path = ShardOf(run).path;
      return path.substr(0, path.rfind('/') + 1);
    };
    const auto found = std::ranges::find_if(runs_, [&](const Run& run) {
      return CountersOf(run) == nullptr && InfoOf(run).precedence() < schema::kPrimary &&
             InfoOf(run).precedence() > schema::kLossyCopy && folder_of(run) == folder_of(counted);
    });
    return found == runs_.end() ? nullptr : &*found;
  }

  void PairPasses() {
    completed_.resize(shapes_.size());
    for (uint32_t i = 0; i < completed_.size(); ++i) completed_[i] = shapes_[i];
    for (const Run& run : runs_) {
      const ShardTable* counters = CountersOf(run);
      if (counters == nullptr) continue;
      if (!IsTrace(run)) {
        PairRerun(run);
        continue;
      }
      CounterPass& pass = rank_.passes.emplace_back(CounterPass{run.shard, counters});
      for (const Launch& launch : timed_.launches) {
        pass.rows.push_back(
            timed_.SiteOf(launch).shard == run.shard ? static_cast<int32_t>(launch.row) : kNoRow);
      }
      rank_.timing = Rank::Timing::kUnderCounters;
    }
  }

  void PairRerun(const Run& run) {
    const std::vector<int32_t> partners = PairLaunches(timed_, run, shapes_);
    const std::vector<uint32_t> shards = ShardsOf(run);
    for (const uint32_t shard : shards) {
      rank_.passes.push_back({shard, rank_.shards[shard].shard->FindTable(schema::kCounters),
                              std::vector<int32_t>(partners.size(), kNoRow)});
    }
    const std::span<CounterPass> passes = std::span(rank_.passes).last(shards.size());
    int64_t paired = 0;
    int64_t lacking = 0;
    int64_t same_times = 0;
    for (size_t i = 0; i < partners.size(); ++i) {
      const Launch& launch = timed_.launches[i];
      if (partners[i] == kNoRow) {
        lacking += static_cast<int64_t>(!IsLeftOut(launch));
        continue;
      }
      const Launch& partner = run.launches[partners[i]];
      const LaunchSite& site = run.SiteOf(partner);
      std::ranges::lower_bound(passes, site.shard, {}, &CounterPass::shard)->rows[i] =
          static_cast<int32_t>(partner.row);
      Complete(completed_[timed_.SiteOf(launch).shape], shapes_[site.shape]);
      ++paired;
      same_times += static_cast<int64_t>(launch.start > 0 && launch.start == partner.start);
    }
    const OpenShard& timing = rank_.shards[timing_shards_.front()];
    const bool traced = RoleOf(*timing.shard) == pb::ShardInfo::LAUNCHES;
    // The trace was taken in the very run that counted.
    if (traced && 2 * same_times > paired) rank_.timing = Rank::Timing::kUnderCounters;

    const int precedence = InfoOf(run).precedence();
    if (precedence <= schema::kLossyCopy) return;
    CountSkip(rank_.skips, skips::kPassLacksLaunches,
              {.count = lacking, .file = ShardOf(run).path});
    // A workload's side files often list more launches than its main file kept.
    if (!traced && precedence < timing.shard->info().precedence()) return;
    for (const CounterPass& pass : passes) {
      const int64_t used = std::ssize(pass.rows) - std::ranges::count(pass.rows, kNoRow);
      CountSkip(rank_.skips, skips::kPassHasExtraLaunches,
                {.count = static_cast<int64_t>(pass.table->rows()) - used,
                 .file = rank_.shards[pass.shard].path});
    }
  }

  // Traces of ROCm 6 lack the register counts that the passes have.
  static void Complete(Shape& shape, const Shape& from) {
    for (int64_t Shape::* field :
         {&Shape::lds, &Shape::scratch, &Shape::vgprs, &Shape::accum_vgprs, &Shape::sgprs}) {
      if (shape.*field == kNullInt) shape.*field = from.*field;
    }
  }

  bool IsLeftOut(const Launch& launch) const {
    return timed_.has_times && launch.duration == kBadDuration;
  }

  // Launches with impossible timestamps go only now, having kept the others in step.
  void SettleLaunches() {
    std::vector<Launch>& launches = timed_.launches;
    if (!timed_.has_times) rank_.timing = Rank::Timing::kNone;
    if (!launches.empty() &&
        rank_.shards[timed_.SiteOf(launches.front()).shard].shard->info().long_workload()) {
      NumberFromZero(timed_);
    }
    ShapePool used;
    std::vector<std::optional<uint32_t>> used_sites(timed_.sites.size());
    std::vector<int64_t> left_out(rank_.shards.size());
    size_t kept = 0;
    for (size_t i = 0; i < launches.size(); ++i) {
      UnwindIfCancelled();
      Launch launch = launches[i];
      if (IsLeftOut(launch)) {
        ++left_out[timed_.SiteOf(launch).shard];
        continue;
      }
      if (!timed_.has_times) launch.start = launch.duration = 0;
      std::optional<uint32_t>& used_site = used_sites[launch.site];
      if (!used_site) {
        used_site = rank_.sites.size();
        LaunchSite& site = rank_.sites.emplace_back(timed_.SiteOf(launch));
        site.shape = used.Intern(completed_[site.shape]);
      }
      launch.site = *used_site;
      if (kept < i) {
        for (CounterPass& pass : rank_.passes) pass.rows[kept] = pass.rows[i];
      }
      launches[kept++] = launch;
    }
    launches.resize(kept);
    for (CounterPass& pass : rank_.passes) pass.rows.resize(kept);
    for (size_t i = 0; i < left_out.size(); ++i) {
      CountSkip(rank_.skips, skips::kBadTimestamps,
                {.count = left_out[i], .file = rank_.shards[i].path});
    }
    for (uint32_t i = 0; i < used.size(); ++i) rank_.shapes.push_back(used[i]);
    rank_.launches = std::move(launches);
    rank_.kernels = std::move(shapes_.kernels);
  }

  static void NumberFromZero(Run& run) {
    int64_t id = 0;
    for (Launch& launch : run.launches) launch.id = id++;
    const std::vector<int64_t> gpus = GpusOf(run.sites);
    for (LaunchSite& site : run.sites) {
      if (site.gpu != kNullInt) site.gpu = std::ranges::lower_bound(gpus, site.gpu) - gpus.begin();
    }
  }

  void IndexCounters() {
    std::vector<uint32_t> best_first(rank_.passes.size());
    std::iota(best_first.begin(), best_first.end(), 0);
    std::ranges::stable_sort(best_first, std::greater<>(), [&](uint32_t pass) {
      const OpenShard& open = rank_.shards[rank_.passes[pass].shard];
      const pb::ShardInfo& info = open.shard->info();
      return std::tuple(open.epoch, info.precedence(), info.long_workload() ? pass : 0);
    });
    for (const uint32_t pass : best_first) {
      const ShardTable& table = *rank_.passes[pass].table;
      for (uint32_t column = 0; column < table.columns(); ++column) {
        if (IsDriverEvent(table.column_name(column))) continue;
        const uint32_t counter = rank_.counters.Intern(table.column_name(column));
        rank_.counter_columns.resize(rank_.counters.size());
        rank_.counter_columns[counter].push_back({pass, column});
      }
    }
  }

  // Stored shards of rocpd's schema 4 have no times, and say nothing of it.
  void NoteUntimedDatabases() {
    for (const Run& run : runs_) {
      const pb::ShardInfo& info = InfoOf(run);
      if (info.format() == "rocpd" && !run.has_times && info.skips().empty())
        CountSkip(rank_.skips, skips::kUntimedDatabase, {.file = ShardOf(run).path});
    }
  }

  void CollectSkips() {
    for (uint32_t i = 0; i < rank_.shards.size(); ++i) {
      const bool gives_times = std::ranges::find(timing_shards_, i) != timing_shards_.end();
      for (pb::Skip skip : rank_.shards[i].shard->info().skips()) {
        if (skip.kind() == skips::kRoundedTimestamps.name && !gives_times) continue;
        skip.set_file(ToValidUtf8(rank_.shards[i].path));
        AddSkip(rank_.skips, skip);
      }
    }
  }

  Rank rank_;
  ShapePool shapes_;
  std::vector<Run> runs_;
  Run timed_;  // the rank's launches, from one run or several
  std::vector<uint32_t> timing_shards_;
  std::vector<Shape> completed_;  // `shapes_`, with gaps filled from the passes
};

}  // namespace

absl::StatusOr<Rank> Rank::Join(const RankShards& shards) { return Joiner().Join(shards); }

}  // namespace purlin
