#include "worker/stored_cache.h"

#include <utility>

#include "base/cancellation.h"
#include "base/strings.h"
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

void DropCacheOfJob(const Store& store, const pb::JobRecord& job) {
  store.results->Drop(PrefixOfCache(job));
}

}  // namespace purlin
