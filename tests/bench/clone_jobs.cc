// Gives a stopped server a long history: copies its jobs into further series, spread over the last
// three years. The copies are as --retain-shards leaves them, and share the originals' files.
//
//   clone_jobs DATA_DIR COPIES
#include <filesystem>
#include <iostream>

#include "base/exceptions.h"
#include "base/numbers.h"
#include "base/random_id.h"
#include "base/times.h"
#include "store/jobs.h"
#include "store/keys.h"
#include "store/store.h"

namespace purlin {
namespace {

constexpr int64_t kHistoryMicros = int64_t{3} * 365 * 86400 * 1'000'000;

std::filesystem::path FolderOf(const Store& store, const pb::JobRecord& job) {
  return StrCat(store.folder, "/jobs/", job.id().substr(0, 2), "/", job.id());
}

void AddCopy(const Store& store, const pb::JobRecord& original, int64_t copy, int64_t time,
             Transaction& batch) {
  pb::JobRecord job = original;
  job.set_id(RandomId());
  job.set_name(StrCat("c", copy, "/", original.name()));
  job.set_created(time);
  job.set_changed(time);
  job.mutable_settings()->set_time(time);
  SetProperty(*job.mutable_settings()->mutable_labels(), "series", StrCat("c", copy));
  pb::Revision& revision = *job.mutable_revision();
  revision.set_stem(JobFiles::NewStem(revision.number()));
  revision.set_shards_dropped(time);
  revision.clear_shards();
  revision.clear_bytes();

  std::filesystem::create_directories(FolderOf(store, job));
  for (const auto name : {JobFiles::ManifestName, JobFiles::SummaryName}) {
    std::filesystem::create_hard_link(FolderOf(store, original) / name(original),
                                      FolderOf(store, job) / name(job));
  }
  batch.Put(keys::Job(job.team(), job.id()), job.SerializeAsString())
      .Put(keys::Name(job.team(), job.name()), job.id());
  for (const pb::Property& label : job.settings().labels())
    batch.Put(keys::Label(job.team(), label, job.id()), job.name());
}

absl::Status Clone(const std::string& folder, int64_t copies) {
  ASSIGN_OR_RETURN(const Store store, Store::Open({.folder = folder}));
  ASSIGN_OR_RETURN(const std::vector<pb::JobRecord> originals,
                   TeamJobs(*store.catalogue, "default").Matching({}));
  if (originals.empty() || copies < 1) return InvalidArgument("there is nothing to copy");
  const int64_t step = kHistoryMicros / (copies * std::ssize(originals));
  int64_t time = NowMicros() - kHistoryMicros;
  Transaction batch;
  for (const pb::JobRecord& original : originals) {
    for (int64_t copy = 0; copy < copies; ++copy, time += step) {
      AddCopy(store, original, copy, time, batch);
      if (batch.writes.size() + 2 + original.settings().labels_size() >= kMaxOperations)
        RETURN_IF_ERROR(store.catalogue->Commit(std::exchange(batch, {})).status());
    }
  }
  return store.catalogue->Commit(batch).status();
}

}  // namespace
}  // namespace purlin

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 3 ? purlin::CatchExceptions(
                      [&] { return purlin::Clone(argv[1], purlin::ParseInt(argv[2]).value_or(0)); })
                : purlin::InvalidArgument("usage: clone_jobs DATA_DIR COPIES");
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
