#include "ingest/read_files.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/digest.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "base/strings.h"
#include "ingest/formats/application.h"
#include "ingest/paths.h"
#include "proto/shard.h"
#include "proto/shard_schema.h"
#include "proto/skips.h"
#include "proto/trace_schema.h"
#include "proto/workload.h"

namespace purlin {
namespace {

constexpr uint64_t kLargeFileBytes = 16 << 20;

struct Folder {
  std::vector<std::string> names;  // without .gz
  bool is_workload = false;
};

struct Outcome {
  enum class Kind { kRead, kUnknown, kDerived, kUnreadable };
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
  if (const ShardTable* counters = shard.FindTable(schema::kCounters)) {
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
  if (info.has_rank() && info.rank() >= 0 && info.rank() < kMostRanks) read.rank = info.rank();
  if (info.has_process_id()) read.process_id = info.process_id();
  read.host = info.host();
  read.application = FindProperty(info.properties(), kApplicationProperty).value_or("");
  read.is_capture = FindProperty(info.properties(), schema::kCaptureProperty).has_value();
  read.has_host_activity =
      shard->FindTable(schema::kSpans) != nullptr || shard->FindTable(schema::kCopies) != nullptr;
  read.has_skips = !info.skips().empty();
  return DescribeLaunches(*shard, read);
}

absl::StatusOr<std::string> ReadHead(const std::string& location) {
  ASSIGN_OR_RETURN(auto stream, OpenFileStream(location));
  return ReadUpTo(*DecodeText(Decompress(std::move(stream))), InputFile::kHeadBytes);
}

class FileReader {
 public:
  FileReader(const FoundFile& found, const Folder& folder, std::shared_ptr<ScratchSpace> scratch)
      : found_(found), file_(found.input), folder_(folder), scratch_(std::move(scratch)) {}

  absl::StatusOr<Outcome> Read(Progress* progress) {
    if (!found_.problem.empty()) return Unreadable(found_.problem);
    absl::StatusOr<std::string> head = ReadHead(file_.location);
    if (!head.ok()) return Foreign(CauseOf(head.status()));
    file_.head = *std::move(head);
    const Format* format = RecogniseFormat(file_);
    if (format == nullptr) {
      return Foreign(Trim(file_.head).empty() ? "it is empty"
                                              : "it is not in a profiler format that purlin reads");
    }
    if (format->read == nullptr ||
        (format->superseded != nullptr && format->superseded(file_, folder_.names))) {
      return Outcome{Outcome::Kind::kDerived,
                     "it was derived from a profiler's files; give those, or their folder"};
    }
    ReadContext context(file_, scratch_, progress);
    const absl::Status status = format->read(context);
    if (!status.ok()) return Unreadable(CauseOf(status));
    return Collect(context, format->name);
  }

 private:
  // A report holds no absolute path.
  std::string CauseOf(const absl::Status& status) const {
    std::string cause = MessageOf(status);
    for (size_t at = 0; (at = cause.find(file_.location, at)) != std::string::npos;) {
      cause.replace(at, file_.location.size(), "it");
    }
    return cause.starts_with("it: ") ? cause.substr(4) : cause;
  }

  absl::StatusOr<Outcome> Foreign(const std::string& cause) {
    if (IsProfilerFileName(file_.name())) return Unreadable(cause);
    return Outcome{Outcome::Kind::kUnknown, cause};
  }

  // The warning travels in a shard, so that it is stored with the job.
  absl::StatusOr<Outcome> Unreadable(const std::string& cause) {
    ReadContext context(file_, scratch_, nullptr);
    CountSkip(*context.NewShard(pb::ShardInfo::CONTEXT).info().mutable_skips(),
              skips::kUnreadableFile, {.detail = cause});
    ASSIGN_OR_RETURN(Outcome outcome, Collect(context, "unreadable"));
    outcome.kind = Outcome::Kind::kUnreadable;
    outcome.cause = cause;
    outcome.shards.front().unreadable = true;
    return outcome;
  }

  absl::StatusOr<Outcome> Collect(ReadContext& context, std::string_view format) {
    ASSIGN_OR_RETURN(const auto finished, context.Finish(format));
    Outcome outcome;
    for (int part = 0; part < std::ssize(finished); ++part) {
      RETURN_IF_ERROR(DescribeContent(outcome.shards.emplace_back(
          ReadShard{.path = part == 0 ? file_.path : StrCat(file_.path, "#", part + 1),
                    .location = file_.location,
                    .bytes = finished[part],
                    .folder = std::string(file_.folder()),
                    .prefix = std::string(PrefixOf(file_.name())),
                    .part = part,
                    .in_workload = folder_.is_workload})));
    }
    return outcome;
  }

  const FoundFile& found_;
  InputFile file_;
  const Folder& folder_;
  std::shared_ptr<ScratchSpace> scratch_;
};

// Whether the file is the NAME.gz of a NAME that lies beside it and is no smaller.
bool IsPackedCopy(const FoundFiles& found, const InputFile& file) {
  if (!file.path.ends_with(".gz")) return false;
  const std::string plain = file.path.substr(0, file.path.size() - 3);
  const auto path_of = [](const FoundFile& other) -> const std::string& {
    return other.input.path;
  };
  const auto other = std::ranges::lower_bound(found.files, plain, {}, path_of);
  return other->input.path == plain && other->input.size >= file.size;
}

}  // namespace

absl::StatusOr<ReadFilesResult> ReadFiles(const FoundFiles& found,
                                          const std::shared_ptr<ScratchSpace>& scratch,
                                          Progress* progress) {
  std::map<std::string_view, Folder> folders;
  for (const FoundFile& file : found.files) {
    Folder& folder = folders[file.input.folder()];
    if (file.input.size > 0) folder.names.emplace_back(file.input.name());
    folder.is_workload |= IsWorkloadFileName(file.input.name());
  }

  // The largest first, so that the cores finish together.
  std::vector<size_t> order(found.files.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t i) { return found.files[i].input.size; });
  std::vector<Outcome> outcomes(order.size(), {Outcome::Kind::kDerived});
  RETURN_IF_ERROR(ParallelFor(order.size(), [&](size_t turn) -> absl::Status {
    const FoundFile& file = found.files[order[turn]];
    if (IsPackedCopy(found, file.input)) return absl::OkStatus();
    ASSIGN_OR_RETURN(outcomes[order[turn]],
                     FileReader(file, folders.at(file.input.folder()), scratch).Read(progress));
    // Shards outlive the buffers between which they lie, and the gaps would add up over the files.
    if (file.input.size > kLargeFileBytes) ReturnFreedMemory();
    return absl::OkStatus();
  }));

  ReadFilesResult result;
  for (size_t i = 0; i < outcomes.size(); ++i) {
    Outcome& outcome = outcomes[i];
    const std::string& path = found.files[i].input.path;
    const bool superfluous = outcome.kind == Outcome::Kind::kDerived && outcomes.size() > 1;
    if (found.files[i].named && outcome.kind != Outcome::Kind::kRead && !superfluous) {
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
