#include "ingest/read_files.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <numeric>
#include <set>

#include "base/digest.h"
#include "base/machine_failure.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "base/strings.h"
#include "ingest/file_head.h"
#include "ingest/formats/application.h"
#include "ingest/formats/pytorch.h"
#include "ingest/front_ends.h"
#include "ingest/packed_copies.h"
#include "ingest/paths.h"
#include "shard/shard.h"
#include "shard/shard_schema.h"
#include "shard/skip_kinds.h"
#include "shard/trace_schema.h"
#include "shard/workload.h"

namespace purlin {
namespace {

// Freed memory is given back only after so many bytes of files, since the next file must then get
// its pages anew. The value is a judgement.
constexpr uint64_t kBytesBetweenTrims = 256 << 20;

struct Folder {
  void Add(const InputFile& file) {
    const std::string_view name = file.name();
    if (file.size > 0 && !HasUnsupportedCompression(file.path)) names.emplace_back(name);
    if (IsWorkloadFileName(name)) (name == "sysinfo.csv" ? has_system_info : has_passes) = true;
    if (IsProfilerFileName(name) && NumberNamed(PrefixOf(name))) processes.insert(PrefixOf(name));
  }
  // A workload is one process, so a sysinfo.csv beside the files of several only names their GPU.
  bool is_workload() const { return has_passes || (has_system_info && processes.size() < 2); }

  std::vector<std::string> names;  // without .gz
  std::set<std::string_view> processes;
  bool has_system_info = false;
  bool has_passes = false;
};

using Folders = std::map<std::string_view, Folder>;

struct Outcome {
  // kOpaque: empty or packed, so that its content cannot say whether a profiler wrote it.
  enum class Kind { kRead, kUnknown, kOpaque, kDerived, kUnreadable };
  Kind kind = Kind::kRead;
  std::string cause;  // for all but kRead
  std::vector<ReadShard> shards;
};

absl::Status DescribeLaunches(const Shard& shard, ReadShard& read) {
  const ShardTable* launches = shard.FindTable(schema::kLaunches);
  if (launches == nullptr) return absl::OkStatus();
  read.launches = static_cast<int64_t>(launches->rows());
  ASSIGN_OR_RETURN(const std::vector<int64_t> starts, launches->ReadIntegers(schema::kStart));
  ASSIGN_OR_RETURN(const std::vector<int64_t> ends, launches->ReadIntegers(schema::kEnd));
  for (size_t i = 0; i < starts.size(); ++i) {
    if (starts[i] <= 0 || ends[i] < starts[i]) continue;
    if (read.first_start == 0 || starts[i] < read.first_start) read.first_start = starts[i];
    read.last_end = std::max(read.last_end, ends[i]);
  }
  ASSIGN_OR_RETURN(const std::vector<int64_t> gpus, launches->ReadIntegers(schema::kGpu));
  for (const int64_t gpu : gpus) read.gpus |= gpu < 0 ? 0 : uint64_t{1} << gpu % 64;
  if (const ShardTable* counters = shard.FindTable(schema::kCounters)) {
    read.counters = counters->columns();
    for (size_t i = 0; i < counters->columns(); ++i) {
      read.counter_set += Checksum(counters->column_name(i));
    }
  }
  return absl::OkStatus();
}

absl::Status DescribeContent(ReadShard& read) {
  ASSIGN_OR_RETURN(const auto shard, Shard::Open(read.bytes));
  const pb::ShardInfo& info = shard->info();
  read.format = info.format();
  read.role = info.role();
  read.precedence = info.precedence();
  if (info.has_rank() && info.rank() >= 0 && info.rank() < kMaxRanks) read.rank = info.rank();
  const std::vector<RankWord> words = RankWordsIn(read.path);
  read.rank_past_limit =
      info.has_rank() ? info.rank() >= kMaxRanks : !words.empty() && !RankInPath(read.path);
  read.gpu_ordinals = info.gpu_ordinals();
  if (info.has_process_id()) read.process_id = info.process_id();
  read.host = info.host();
  read.application = FindProperty(info.properties(), kApplicationProperty).value_or("");
  read.world_size = info.world_size();
  read.merged = FindProperty(info.properties(), kMergedTraceProperty).has_value();
  read.mixes_ranks = std::ranges::any_of(
      info.skips(), [](const pb::Skip& skip) { return skip.kind() == skips::kMergedRanks.name; });
  read.cpu_only = FindProperty(info.properties(), kCpuOnlyProperty).has_value();
  read.parallel_ranks = ParallelRanksIn(read.merged ? read.application : read.prefix);
  read.is_capture = FindProperty(info.properties(), schema::kCaptureProperty).has_value();
  read.has_host_activity =
      shard->FindTable(schema::kSpans) != nullptr || shard->FindTable(schema::kCopies) != nullptr;
  read.has_skips = !info.skips().empty();
  RETURN_IF_ERROR(DescribeLaunches(*shard, read));
  if (read.format == kPytorchTrace.name && read.launches == 0 && !read.is_capture &&
      shard->FindTable(schema::kSpans) != nullptr) {
    read.host_bytes = read.bytes;
  }
  return absl::OkStatus();
}

// "pmc_perf.csv" for "pmc_perf.xlsx", and nothing for a file that is no workbook.
std::optional<std::string> CsvNameOfWorkbook(std::string_view name) {
  for (const std::string_view extension : {".xlsx", ".xls", ".ods", ".numbers"}) {
    if (Lower(name).ends_with(extension))
      return StrCat(name.substr(0, name.size() - extension.size()), ".csv");
  }
  return std::nullopt;
}

class FileReader {
 public:
  FileReader(const FoundFile& found, const Folder& folder, std::shared_ptr<ScratchSpace> scratch)
      : found_(found), file_(found.input), folder_(folder), scratch_(std::move(scratch)) {
    file_.in_workload = folder.is_workload();
  }

  absl::StatusOr<Outcome> Read(Progress* progress) {
    if (!found_.problem.ok()) return Failed(found_.problem);
    absl::StatusOr<std::string> head = ReadHead(file_.location);
    if (!head.ok()) {
      if (IsMachineFailure(head.status()) || HasDataExtension(file_.name())) {
        return Failed(head.status());
      }
      return Foreign(Outcome::Kind::kUnknown, CauseOf(head.status()));
    }
    file_.head = *std::move(head);
    const Format* format = RecogniseFormat(file_);
    if (const std::optional<std::string> csv = CsvNameOfWorkbook(file_.name());
        csv && format == nullptr) {
      const std::string cause = "it is a spreadsheet's workbook; save it as CSV";
      const bool replaces_csv =
          IsProfilerFileName(*csv) && std::ranges::count(folder_.names, *csv) == 0;
      if (replaces_csv) return Unreadable(cause);
      return Outcome{Outcome::Kind::kUnknown, cause};
    }
    if (const std::string_view packing = UnsupportedCompressionOf(file_.head); !packing.empty()) {
      return Foreign(Outcome::Kind::kOpaque,
                     StrCat("it is compressed with ", packing, "; unpack it, or use gzip"));
    }
    if (format == nullptr) {
      if (Trim(file_.head).empty()) return Foreign(Outcome::Kind::kOpaque, "it is empty");
      return Foreign(Outcome::Kind::kUnknown, "it is not in a profiler format that purlin reads");
    }
    if (format->read == nullptr ||
        (format->superseded != nullptr && format->superseded(file_, folder_.names))) {
      return Outcome{Outcome::Kind::kDerived,
                     "it was derived from a profiler's files; give those, or their folder"};
    }
    if (file_.head.size() == kMaxHeadBytes &&
        file_.head.find_first_of("\r\n") == std::string::npos) {
      return Unreadable(
          StrCat("its header is longer than the limit of ", kMaxHeadBytes >> 20, " MiB"));
    }
    return ReadAs(*format, progress);
  }

  // The warning travels in a shard, so that it is stored with the job.
  absl::StatusOr<Outcome> Unreadable(const std::string& cause) {
    ReadContext context(file_, scratch_, nullptr);
    CountSkip(*context.NewShard(pb::ShardInfo::CONTEXT).info().mutable_skips(),
              skips::kUnreadableFile, {.detail = cause});
    ASSIGN_OR_RETURN(Outcome outcome, Collect(context, kUnreadableFormat));
    outcome.kind = Outcome::Kind::kUnreadable;
    outcome.cause = cause;
    outcome.shards.front().unreadable = true;
    return outcome;
  }

 private:
  absl::StatusOr<Outcome> ReadAs(const Format& format, Progress* progress) {
    ReadContext context(file_, scratch_, progress);
    const absl::Status status = format.read(context);
    if (!context.failure().ok()) return Failed(context.failure());
    if (!status.ok()) return Failed(status);
    ASSIGN_OR_RETURN(Outcome outcome, Collect(context, format.name));
    for (const ReadShard& shard : outcome.shards) {
      const absl::Status within_limit = CheckCounterCount(shard.counters);
      if (!within_limit.ok()) return Failed(within_limit);
    }
    for (ReadShard& shard : outcome.shards) {
      if (shard.cpu_only) RETURN_IF_ERROR(KeepOnlyWarning(shard));
    }
    if (!outcome.shards.empty() && std::ranges::all_of(outcome.shards, &ReadShard::cpu_only)) {
      outcome.kind = Outcome::Kind::kUnreadable;
      ASSIGN_OR_RETURN(outcome.cause, WhyNoGpuEvents(outcome.shards.front()));
    }
    return outcome;
  }

  // What the shard says about its process stays, since it tells whether the warning is due.
  absl::Status KeepOnlyWarning(ReadShard& shard) {
    ASSIGN_OR_RETURN(const std::string cause, WhyNoGpuEvents(shard));
    ASSIGN_OR_RETURN(const Outcome warning, Unreadable(cause));
    shard.bytes = warning.shards.front().bytes;
    shard.format = kUnreadableFormat;
    shard.unreadable = true;
    shard.has_skips = true;
    shard.has_host_activity = false;
    return absl::OkStatus();
  }

  absl::StatusOr<Outcome> Failed(const absl::Status& status) {
    if (!IsMachineFailure(status)) return Unreadable(CauseOf(status));
    return absl::ResourceExhaustedError(StrCat(file_.path, ": ", CauseOf(status)));
  }

  // A report holds no absolute path.
  std::string CauseOf(const absl::Status& status) const {
    std::string cause = MessageOf(status);
    for (size_t at = 0; (at = cause.find(file_.location, at)) != std::string::npos;) {
      cause.replace(at, file_.location.size(), "it");
    }
    return cause.starts_with("it: ") ? cause.substr(4) : cause;
  }

  absl::StatusOr<Outcome> Foreign(Outcome::Kind kind, const std::string& cause) {
    if (IsProfilerFileName(file_.name())) return Unreadable(cause);
    return Outcome{kind, cause};
  }

  absl::StatusOr<Outcome> Collect(ReadContext& context, std::string_view format) {
    ASSIGN_OR_RETURN(const auto finished, context.Finish(format));
    Outcome outcome;
    for (int part = 0; part < std::ssize(finished); ++part) {
      RETURN_IF_ERROR(DescribeContent(outcome.shards.emplace_back(
          ReadShard{.path = part == 0 ? file_.path : StrCat(file_.path, "#", part + 1),
                    .location = file_.location,
                    .stamp = stamp_,
                    .bytes = finished[part],
                    .folder = std::string(file_.folder()),
                    .prefix = std::string(PrefixOf(file_.name())),
                    .part = part,
                    .in_workload = file_.in_workload,
                    .named = found_.named})));
    }
    return outcome;
  }

  const FoundFile& found_;
  InputFile file_;
  FileStamp stamp_ = FileStamp::Of(file_.location);
  const Folder& folder_;
  std::shared_ptr<ScratchSpace> scratch_;
};

// An empty or packed results.csv is a rank's lost data if other ranks have theirs under that name.
absl::Status WarnOfEmptyOrPackedFiles(const FoundFiles& found, const Folders& folders,
                                      const std::shared_ptr<ScratchSpace>& scratch,
                                      std::vector<Outcome>& outcomes) {
  const auto pattern = [&](size_t i) { return WithoutDigits(found.files[i].input.name()); };
  std::set<std::string> with_launches;
  for (size_t i = 0; i < outcomes.size(); ++i) {
    if (std::ranges::any_of(outcomes[i].shards, &ReadShard::launches)) {
      with_launches.insert(pattern(i));
    }
  }
  for (size_t i = 0; i < outcomes.size(); ++i) {
    if (outcomes[i].kind != Outcome::Kind::kOpaque) continue;
    outcomes[i].kind = Outcome::Kind::kUnknown;
    if (!with_launches.contains(pattern(i))) continue;
    FileReader reader(found.files[i], folders.at(found.files[i].input.folder()), scratch);
    ASSIGN_OR_RETURN(outcomes[i], reader.Unreadable(outcomes[i].cause));
  }
  return absl::OkStatus();
}

}  // namespace

std::optional<int> ReadShard::StatedRank() const {
  return rank || merged ? rank : RankInPath(path);
}

absl::StatusOr<ReadFilesResult> ReadFiles(const FoundFiles& found,
                                          const std::shared_ptr<ScratchSpace>& scratch,
                                          Progress* progress) {
  Folders folders;
  for (const FoundFile& file : found.files) folders[file.input.folder()].Add(file.input);

  // The largest first, so that the cores finish together.
  std::vector<size_t> order(found.files.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t i) { return found.files[i].input.size; });
  std::vector<Outcome> outcomes(order.size(), {Outcome::Kind::kDerived});
  std::atomic<uint64_t> bytes_read = 0;
  RETURN_IF_ERROR(ParallelFor(order.size(), [&](size_t turn) -> absl::Status {
    const FoundFile& file = found.files[order[turn]];
    ASSIGN_OR_RETURN(const bool is_redundant, IsRedundantCopy(found, file.input));
    if (is_redundant) return absl::OkStatus();
    ASSIGN_OR_RETURN(outcomes[order[turn]],
                     FileReader(file, folders.at(file.input.folder()), scratch).Read(progress));
    // Shards outlive the buffers between which they lie, and the gaps would add up over the files.
    const uint64_t before = bytes_read.fetch_add(file.input.size);
    if ((before + file.input.size) / kBytesBetweenTrims > before / kBytesBetweenTrims)
      ReturnFreedMemory();
    return absl::OkStatus();
  }));
  RETURN_IF_ERROR(WarnOfEmptyOrPackedFiles(found, folders, scratch, outcomes));

  ReadFilesResult result;
  for (size_t i = 0; i < outcomes.size(); ++i) {
    Outcome& outcome = outcomes[i];
    const std::string& path = found.files[i].input.path;
    const bool may_be_front_end = std::ranges::any_of(outcome.shards, &ReadShard::cpu_only);
    const bool superfluous =
        (outcome.kind == Outcome::Kind::kDerived || may_be_front_end) && outcomes.size() > 1;
    const bool is_usable = outcome.kind == Outcome::Kind::kRead ||
                           std::ranges::any_of(outcome.shards, [](const ReadShard& shard) {
                             return shard.host_bytes != nullptr;
                           });
    if (found.files[i].named && !is_usable && !superfluous) {
      return InvalidArgument("%s: %s", path, outcome.cause);
    }
    if (outcome.kind == Outcome::Kind::kUnknown) result.unknown.push_back(path);
    if (outcome.kind == Outcome::Kind::kDerived) result.derived.push_back(path);
    if (outcome.kind == Outcome::Kind::kUnreadable) {
      result.problems.push_back(StrCat(path, ": ", outcome.cause));
    }
    std::ranges::move(outcome.shards, std::back_inserter(result.shards));
  }
  return result;
}

}  // namespace purlin
