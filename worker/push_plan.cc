#include "worker/push_plan.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>

#include "base/digest.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "proto/names.h"
#include "shard/workload.h"

namespace purlin {
namespace {

// These keep a shard's record small. The first is Linux's PATH_MAX, and the second holds any host
// name.
constexpr size_t kMaxPathBytes = 4096;
constexpr size_t kMaxFieldBytes = 256;
// Ranks end moments apart, and rewriting the job's record for each would make all uploads retry.
constexpr double kMinRiseOfHours = 1.01;

using Identity = std::tuple<int, std::string_view, std::string_view>;
Identity IdentityOf(const pb::SourceFile& file) {
  return {file.rank(), file.path(), file.digest()};
}

absl::Status Clash(const pb::SourceFile& file, std::string_view reason) {
  return absl::AlreadyExistsError(absl::StrFormat(
      "%s cannot be added as rank %d: %s. Push the whole job with --replace, or give this "
      "folder's rank with --rank",
      Printable(file.path()), file.rank(), reason));
}

bool OfAnotherProcess(const pb::SourceFile& a, const pb::SourceFile& b) {
  return (!a.host().empty() && !b.host().empty() && a.host() != b.host()) ||
         (a.has_process_id() && b.has_process_id() && a.process_id() != b.process_id());
}

// The job's shards that the push does not list.
class OtherShards {
 public:
  void Add(const pb::ShardRecord& shard) {
    by_rank_[shard.source().rank()].push_back(&shard);
    by_digest_[shard.source().digest()].emplace(shard.source().rank(), &shard);
  }
  bool empty() const { return by_rank_.empty(); }

  std::span<const pb::ShardRecord* const> OfRank(int rank) { return by_rank_[rank]; }

  // The same bytes in the same rank under another path; null if there are none.
  absl::StatusOr<const pb::ShardRecord*> FindCopy(const pb::SourceFile& file, bool ranks_given) {
    const auto& copies = by_digest_[file.digest()];
    if (const auto copy = copies.find(file.rank()); copy != copies.end()) return copy->second;
    // System information is alike in every rank.
    if (copies.empty() || ranks_given || file.role() == pb::ShardInfo::CONTEXT) return nullptr;
    return Clash(file, StrCat("the job has the same file as rank ", copies.begin()->first));
  }

  absl::Status CheckTrace(const pb::SourceFile& file, bool ranks_given) {
    for (const pb::ShardRecord* shard : OfRank(file.rank())) {
      const pb::SourceFile& other = shard->source();
      if (other.role() != pb::ShardInfo::LAUNCHES) continue;
      if (other.path() == file.path()) return Clash(file, "it has another trace of that name");
      if (!ranks_given && file.role() == pb::ShardInfo::LAUNCHES && OfAnotherProcess(file, other)) {
        return Clash(file, StrCat("its trace ", Printable(other.path()), " is of another process"));
      }
    }
    return absl::OkStatus();
  }

 private:
  std::map<int, std::vector<const pb::ShardRecord*>> by_rank_;
  std::map<std::string_view, std::map<int, const pb::ShardRecord*>> by_digest_;
};

}  // namespace

absl::Status CheckFile(const pb::SourceFile& file) {
  if (file.rank() < 0 || file.rank() >= kMaxRanks) {
    return InvalidArgument("a rank is from 0 to %d, not %d", kMaxRanks - 1, file.rank());
  }
  if (file.path().empty() || file.path().size() > kMaxPathBytes) {
    return InvalidArgument("a path has 1 to %d bytes, not %d", kMaxPathBytes, file.path().size());
  }
  if (file.digest().empty() ||
      std::max(file.digest().size(), file.host().size()) > kMaxFieldBytes) {
    return InvalidArgument("%s needs a digest, and neither that nor its host may exceed %d bytes",
                           Printable(file.path()), kMaxFieldBytes);
  }
  return absl::OkStatus();
}

absl::Status CheckPush(const pb::OpenJobRequest& request) {
  RETURN_IF_ERROR(CheckName("job", request.name()));
  RETURN_IF_ERROR(CheckSettings(request.settings()));
  if (!pb::Existing_IsValid(request.existing())) {
    return InvalidArgument("this server does not know mode %d of pushing", request.existing());
  }
  std::set<std::pair<int, std::string_view>> names;
  for (const pb::SourceFile& file : request.files()) {
    RETURN_IF_ERROR(CheckFile(file));
    if (!names.emplace(file.rank(), file.path()).second) {
      return InvalidArgument("%s is listed twice for rank %d", Printable(file.path()), file.rank());
    }
  }
  return absl::OkStatus();
}

std::string DigestOfPush(const pb::OpenJobRequest& request) {
  std::set<Identity> files;
  for (const pb::SourceFile& file : request.files()) files.insert(IdentityOf(file));
  std::string text;
  for (const auto& [rank, path, digest] : files) {
    StrAppend(&text, rank, " ", path.size(), " ", path, digest, "\n");
  }
  return Digest(text);
}

pb::JobSettings MergeSettings(pb::JobSettings known, const pb::JobSettings& stated) {
  for (const pb::Property& label : stated.labels()) {
    SetProperty(*known.mutable_labels(), label.name(), label.value());
  }
  std::sort(known.mutable_labels()->begin(), known.mutable_labels()->end(),
            [](const pb::Property& a, const pb::Property& b) { return a.name() < b.name(); });
  if (stated.has_time()) known.set_time(stated.time());
  if (!stated.arch().empty()) known.set_arch(stated.arch());
  if (stated.windowed()) known.set_windowed(true);
  if (stated.expected_ranks() != 0) known.set_expected_ranks(stated.expected_ranks());
  if (stated.gpu_hours() != 0) known.set_gpu_hours(stated.gpu_hours());
  const std::set<std::string> warned(known.warnings().begin(), known.warnings().end());
  for (const std::string& warning : stated.warnings()) {
    if (!warned.contains(warning)) known.add_warnings(warning);
  }
  return known;
}

pb::JobSettings MergeAgentsSettings(const pb::JobRecord& job, const pb::JobSettings& stated) {
  const pb::JobSettings& kept = job.settings();
  pb::JobSettings settings = MergeSettings(MergeSettings(kept, stated), kept);
  if (!job.set_by_agents()) return settings;
  settings.set_expected_ranks(std::max(kept.expected_ranks(), stated.expected_ranks()));
  if (stated.gpu_hours() > kept.gpu_hours() * kMinRiseOfHours)
    settings.set_gpu_hours(stated.gpu_hours());
  return settings;
}

absl::StatusOr<PushPlan> PlanPush(const pb::OpenJobRequest& request,
                                  std::span<const pb::ShardRecord> known, bool adding) {
  std::map<Identity, int64_t> epochs;  // 0 for a file that the job lacks
  for (const pb::SourceFile& file : request.files()) epochs[IdentityOf(file)] = 0;
  OtherShards others;
  for (const pb::ShardRecord& shard : known) {
    if (const auto found = epochs.find(IdentityOf(shard.source())); found != epochs.end()) {
      found->second = shard.epoch();
    } else {
      others.Add(shard);
    }
  }
  PushPlan plan = {.job_has_more = !others.empty()};
  for (int i = 0; i < request.files_size(); ++i) {
    const pb::SourceFile& file = request.files(i);
    int64_t epoch = epochs[IdentityOf(file)];
    if (epoch == 0 && adding) {
      ASSIGN_OR_RETURN(const pb::ShardRecord* copy, others.FindCopy(file, request.ranks_given()));
      if (copy != nullptr) epoch = copy->epoch();
      if (copy == nullptr) RETURN_IF_ERROR(others.CheckTrace(file, request.ranks_given()));
    }
    plan.last_epoch = std::max(plan.last_epoch, epoch);
    if (epoch != 0) continue;
    plan.wanted.push_back(i);
    for (const pb::ShardRecord* other : others.OfRank(file.rank())) {
      if (other->source().path() != file.path()) continue;
      plan.clashing_epoch = std::max(plan.clashing_epoch, other->epoch());
    }
  }
  return plan;
}

}  // namespace purlin
