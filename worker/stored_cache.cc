#include "worker/stored_cache.h"

#include <utility>

#include "base/cancellation.h"
#include "base/strings.h"
#include "commands/computing_worker.h"
#include "commands/registry.h"
#include "worker/revisions.h"

namespace purlin {
namespace {

std::string PrefixOfCache(const pb::JobRecord& job) {
  return StrCat(ResultPrefix(job), "derived/");
}

class StoredCache : public ResultCache {
 public:
  StoredCache(Results& results, std::string prefix, std::shared_ptr<const ShardAccess> access)
      : results_(results), prefix_(std::move(prefix)), access_(std::move(access)) {}

  std::optional<std::string> Get(const std::string& key) override {
    return results_.Get(prefix_ + key);
  }

  void Put(const std::string& key, std::string_view value) override {
    if (!access_->failed && access_->Outage().ok() && CheckCancelled().ok())
      results_.Put(prefix_ + key, value);
  }

 private:
  Results& results_;
  const std::string prefix_;
  const std::shared_ptr<const ShardAccess> access_;
};

}  // namespace

std::shared_ptr<ResultCache> CacheOfJob(const Store& store, const pb::JobRecord& job,
                                        const std::string& build,
                                        std::shared_ptr<const ShardAccess> access) {
  return std::make_shared<StoredCache>(*store.results, StrCat(PrefixOfCache(job), build, "/"),
                                       std::move(access));
}

std::optional<Report> AnswerFromCaches(const Store& store, const std::string& build,
                                       std::span<const ResolvedSource> sources,
                                       const Query& query) {
  const Command* command = FindReportCommand(query.command);
  if (command == nullptr || !command->answers_from_caches || sources.size() != 1)
    return std::nullopt;
  Workload workload = {.warnings = sources[0].warnings};
  const auto access = std::make_shared<ShardAccess>();
  for (const ResolvedSource::Member& member : sources[0].members)
    workload.jobs.push_back(
        {.name = member.name, .cache = CacheOfJob(store, member.job, build, access)});
  absl::StatusOr<Report> report = RunAnalysis(query.command, std::move(workload), query.flags);
  return report.ok() ? std::optional(*std::move(report)) : std::nullopt;
}

void DropCaches(const Store& store, std::span<const ResolvedSource> sources) {
  for (const ResolvedSource& source : sources) {
    for (const ResolvedSource::Member& member : source.members)
      store.results->Drop(PrefixOfCache(member.job));
  }
}

}  // namespace purlin
