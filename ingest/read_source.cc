#include "ingest/read_source.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/machine_failure.h"
#include "base/parallel.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "ingest/copies.h"
#include "ingest/find_files.h"
#include "ingest/front_ends.h"
#include "ingest/paths.h"
#include "ingest/ranks.h"
#include "ingest/read_files.h"
#include "ingest/replicas.h"
#include "shard/shard.h"
#include "shard/skip_kinds.h"

namespace purlin {
namespace {

// A message names this many files and counts the rest, so that it stays readable.
constexpr size_t kMaxListed = 3;

struct LocalJob {
  JobShards shards;
  LocalFiles files;
  std::vector<std::string> warnings;
  std::vector<std::string> notes;
  std::string lack;  // why it has no launches
  bool timed = false;
  bool host_only = false;
};

void AddNote(LocalJob& job, const std::vector<std::string>& paths, std::string_view reason) {
  if (paths.empty()) return;
  job.notes.push_back(StrCat("passed over ", ListSome(paths, kMaxListed), ": ", reason));
}

// Nobody needs to be told that a log or a list of counters was not analysed.
bool IsPlainlyNotData(std::string_view path) { return !HasDataExtension(NameOf(path)); }

std::string WhyNoLaunches(const FoundFiles& found, const ReadFilesResult& read) {
  if (found.files.empty()) return "the folder is empty: it holds no profiler files";
  std::vector<std::string> causes(
      read.problems.begin(), read.problems.begin() + std::min(read.problems.size(), kMaxListed));
  std::vector<std::string> without_launches;
  for (const ReadShard& shard : read.shards) {
    if (shard.unreadable || shard.part != 0) continue;
    without_launches.push_back(shard.path);
    if (!shard.has_skips || causes.size() >= kMaxListed) continue;
    // What was set aside may have been the launches.
    if (const auto open = Shard::Open(shard.bytes); open.ok())
      causes.push_back(StrCat(shard.path, ": ", DescribeSkip((*open)->info().skips(0))));
  }
  const auto add = [&](const std::vector<std::string>& paths, std::string_view cause) {
    if (!paths.empty()) causes.push_back(StrCat(ListSome(paths, kMaxListed), ": ", cause));
  };
  add(without_launches, "no kernel is recorded there");
  add(read.derived, "derived from a profiler's files, which are needed instead");
  add(read.unknown, "not in a profiler format that purlin reads");
  return StrCat("no kernel launches found (", Join(causes, "; "), ")");
}

// --rank_regex: its group `rank`, or else its first, overrides what the files state.
absl::Status TakeRanksFromPattern(const std::string& pattern, const std::string& root,
                                  std::vector<ReadShard>& shards) {
  const RE2 regex(pattern, RE2::Quiet);
  if (!regex.ok() || regex.NumberOfCapturingGroups() == 0) {
    return InvalidArgument("--rank_regex '%s': %s", pattern,
                           regex.ok() ? "it needs a group, such as (?P<rank>\\d+)" : regex.error());
  }
  const auto named = regex.NamedCapturingGroups().find("rank");
  const int group = named == regex.NamedCapturingGroups().end() ? 1 : named->second;
  std::vector<re2::StringPiece> groups(group + 1);
  // A number in the folders above several files is common to them all, and so is no rank.
  const bool alone = std::ranges::count_if(shards, &ReadShard::records_process) == 1;
  const auto rank_in = [&](const std::string& text, size_t from) -> std::optional<int64_t> {
    if (!regex.Match(text, 0, text.size(), RE2::UNANCHORED, groups.data(), group + 1)) return {};
    if (groups[group].empty() || groups[group].data() < text.data() + from) return {};
    return NumberNamed({groups[group].data(), groups[group].size()});
  };
  for (ReadShard& shard : shards) {
    if (shard.merged) continue;
    std::optional<int64_t> rank = rank_in(shard.path, 0);
    if (!rank) rank = rank_in(StrCat(root, "/", shard.path), alone ? 0 : root.size());
    if (rank && *rank < kMaxRanks) {
      shard.rank = static_cast<int>(*rank);
      shard.rank_past_limit = false;
    } else if (shard.records_process()) {
      return InvalidArgument("--rank_regex '%s' finds no rank in %s", pattern, shard.path);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<LocalJob> ReadJob(const FoundFiles& found, const std::string& rank_pattern,
                                 const std::shared_ptr<ScratchSpace>& scratch, Progress* progress) {
  ASSIGN_OR_RETURN(ReadFilesResult read, ReadFiles(found, scratch, progress));
  LocalJob job;
  if (std::ranges::none_of(read.shards, &ReadShard::launches)) {
    RETURN_IF_ERROR(AcceptHostOnlyTraces(read.shards, scratch));
    job.host_only = true;
  }
  if (std::ranges::none_of(read.shards, &ReadShard::records_process)) {
    job.lack = WhyNoLaunches(found, read);
    return job;
  }
  const std::vector<std::string> front_ends = DropFrontEnds(read.shards);
  for (const ReadShard& shard : read.shards) {
    if (shard.cpu_only && shard.named && !shard.merged) {
      ASSIGN_OR_RETURN(const std::string cause, WhyNoGpuEvents(shard));
      return InvalidArgument("%s: %s", shard.path, cause);
    }
  }
  if (!rank_pattern.empty()) {
    RETURN_IF_ERROR(TakeRanksFromPattern(rank_pattern, found.root, read.shards));
  }
  ASSIGN_OR_RETURN(const std::vector<std::string> copies, DropCopies(read.shards));
  std::string replicas;
  if (rank_pattern.empty()) {
    ASSIGN_OR_RETURN(replicas, NumberReplicas(read.shards, scratch));
  }
  RankedShards ranked = AssignRanks(read.shards, found.root);
  job.shards.ranks = std::move(ranked.ranks);
  job.warnings = std::move(ranked.warnings);
  job.notes = std::move(ranked.notes);
  if (!replicas.empty()) job.notes.push_back(std::move(replicas));
  for (const ReadShard& shard : read.shards) {
    job.files[shard.path] = {shard.location, shard.stamp};
    job.timed |= shard.first_start > 0;
  }
  std::erase_if(read.unknown, IsPlainlyNotData);
  AddNote(job, read.unknown, "not profiler data");
  AddNote(job, read.derived, "derived from other files");
  AddNote(job, copies, "the same records are in other files");
  AddNote(job, front_ends, "the CPU-only trace of a process that is no rank, such as a front end");
  AddNote(job, ranked.unused, "of no process that launched a kernel");
  return job;
}

void BeginReading(std::span<const FoundFiles> jobs, Progress* progress) {
  int64_t bytes = 0;
  for (const FoundFiles& found : jobs) {
    for (const FoundFile& file : found.files) bytes += static_cast<int64_t>(file.input.size);
  }
  if (progress != nullptr) progress->Begin("Reading", bytes);
}

void Append(LocalJob job, LocalWorkload& local) {
  const std::string context = job.shards.name.empty() ? "" : job.shards.name + ": ";
  for (const std::string& note : job.notes) local.notes.push_back(context + note);
  for (const std::string& warning : job.warnings) {
    local.workload.warnings.push_back(context + warning);
  }
  local.workload.jobs.push_back(std::move(job.shards));
  local.files.push_back(std::move(job.files));
}

absl::Status ReadPaths(const Source& source, LocalWorkload& local) {
  std::vector<std::string> paths = {source.name};
  paths.insert(paths.end(), source.more_paths.begin(), source.more_paths.end());
  ASSIGN_OR_RETURN(const FoundFiles found, FindFiles(paths));
  BeginReading({&found, 1}, local.workload.progress);
  ASSIGN_OR_RETURN(LocalJob job,
                   ReadJob(found, source.rank_pattern, std::make_shared<ScratchSpace>(),
                           local.workload.progress));
  if (!job.lack.empty()) return InvalidArgument("%s: %s", Join(paths, ", "), job.lack);
  Append(std::move(job), local);
  return absl::OkStatus();
}

absl::Status ReadBundle(const Source& source, LocalWorkload& local) {
  const std::string& folder = source.name;
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ListSubfolders(folder));
  if (names.empty()) {
    return InvalidArgument("%s has no subfolders, and -D reads each subfolder as a job", folder);
  }
  std::vector<FoundFiles> members;
  std::vector<std::string> unlisted;
  for (const std::string& name : names) {
    const std::string path = StrCat(folder, "/", name);
    absl::StatusOr<FoundFiles> found = FindFiles({&path, 1});
    if (IsMachineFailure(found.status())) return AsMachineFailure(found.status());
    unlisted.push_back(found.ok() ? "" : "it cannot be listed");
    members.push_back(std::move(found).value_or(FoundFiles()));
  }
  BeginReading(members, local.workload.progress);
  const auto scratch = std::make_shared<ScratchSpace>();
  RETURN_IF_ERROR(ParallelMap<LocalJob>(
      members.size(),
      [&](size_t i) {
        return ReadJob(members[i], source.rank_pattern, scratch, local.workload.progress);
      },
      [&](size_t i, LocalJob job) {
        job.shards.name = ToValidUtf8(names[i]);
        if (job.host_only && job.lack.empty()) job.lack = skips::kNoKernels.one;
        if (!unlisted[i].empty()) job.lack = unlisted[i];
        if (job.timed) {
          Append(std::move(job), local);
        } else {
          local.workload.warnings.push_back(
              StrCat(job.shards.name, ": the subfolder was skipped: ",
                     job.lack.empty() ? "it has no timings, such as a kernel trace" : job.lack));
        }
        return absl::OkStatus();
      }));
  if (!local.workload.jobs.empty()) return absl::OkStatus();
  return InvalidArgument("%s: no subfolder holds timed kernels (%s)", folder,
                         ListSome(local.workload.warnings, kMaxListed));
}

}  // namespace

absl::StatusOr<LocalWorkload> ReadSource(const Source& source, Progress* progress) {
  LocalWorkload local;
  local.workload.progress = progress;
  RETURN_IF_ERROR(source.kind == Source::Kind::kBundleFolder ? ReadBundle(source, local)
                                                             : ReadPaths(source, local));
  return local;
}

}  // namespace purlin
