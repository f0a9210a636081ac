#include "store/store.h"

#include "base/file_descriptor.h"
#include "base/random_id.h"
#include "base/strings.h"
#include "store/keys.h"

namespace purlin {
namespace {

// The value of `key`, which becomes `value` if it has none.
absl::StatusOr<std::string> Settle(Catalogue& catalogue, const std::string& key,
                                   std::string value) {
  RETURN_IF_ERROR(catalogue.Update([&](Transaction& transaction) -> absl::Status {
    ASSIGN_OR_RETURN(const Entry entry, catalogue.Get(key));
    if (entry.exists()) {
      value = entry.value;
    } else {
      transaction.Expect(entry).Put(key, value);
    }
    return absl::OkStatus();
  }));
  return value;
}

absl::Status CheckVersion(Catalogue& catalogue) {
  const std::string ours = StrCat(kCatalogueVersion);
  ASSIGN_OR_RETURN(const std::string version, Settle(catalogue, keys::kFormat, ours));
  if (version == ours) return absl::OkStatus();
  return FailedPrecondition("the catalogue has format version %s, and this build reads version %s",
                            version, ours);
}

absl::Status FileIdentity(const Store& store, FileSystem& files, const std::string& path,
                          bool filed_before) {
  ASSIGN_OR_RETURN(const std::vector<Entry> jobs, store.catalogue->List(keys::kJobs, "", 1));
  ASSIGN_OR_RETURN(const std::vector<std::string> on_disk, store.files->ListJobIds());
  if (filed_before || !jobs.empty() || !on_disk.empty()) {
    return FailedPrecondition(
        "%s is missing, so that folder is not known to belong to this catalogue; is it mounted?",
        path);
  }
  ASSIGN_OR_RETURN(const std::string identity,
                   Settle(*store.catalogue, keys::kIdentity, RandomId()));
  return PublishFile(files, path, identity);
}

// The identity is put in the catalogue, then filed, then marked as filed. Reading in the opposite
// order lets servers start at the same moment.
absl::Status CheckIdentity(const Store& store, FileSystem& files, const std::string& folder) {
  const std::string path = folder + "/identity";
  ASSIGN_OR_RETURN(const Entry mark, store.catalogue->Get(keys::kIdentityFiled));
  const absl::StatusOr<std::string> filed = ReadWholeFile(path, 256);
  if (absl::IsNotFound(filed.status())) {
    RETURN_IF_ERROR(FileIdentity(store, files, path, mark.exists()));
  } else {
    RETURN_IF_ERROR(filed.status());
    ASSIGN_OR_RETURN(const Entry known, store.catalogue->Get(keys::kIdentity));
    if (*filed != known.value) {
      return FailedPrecondition(
          "%s holds the files of another catalogue; check --etcd and --shared-dir, or restore a "
          "backup into an empty folder",
          folder);
    }
  }
  return mark.exists() ? absl::OkStatus()
                       : store.catalogue->Commit(Transaction().Put(mark.key, "")).status();
}

}  // namespace

absl::StatusOr<Store> Store::Open(const StoreOptions& options) {
  const std::string& root = options.etcd ? options.shared_folder : options.folder;
  const std::string jobs = root + "/jobs";
  for (const std::string& folder : {options.folder, root, jobs}) {
    if (!folder.empty()) RETURN_IF_ERROR(MakeDurableFolder(*options.files, folder));
  }
  Store store = {.folder = options.folder,
                 .shared_folder = options.etcd ? options.shared_folder : "",
                 .opening_id = RandomId()};
  if (!options.folder.empty()) {
    store.results =
        std::make_shared<Results>(options.folder + "/results", options.max_result_bytes);
  }
  if (options.etcd) {
    ASSIGN_OR_RETURN(store.catalogue, OpenEtcdCatalogue(*options.etcd));
  } else {
    RETURN_IF_ERROR(MakeDurableFolder(*options.files, root + "/catalogue"));
    const auto make_room = [results = store.results] { results->GiveUpSpace(); };
    ASSIGN_OR_RETURN(store.catalogue,
                     OpenRocksCatalogue(root + "/catalogue", options.catalogue_env, make_room));
  }
  RETURN_IF_ERROR(WithContext(CheckVersion(*store.catalogue), root));
  store.files = std::make_unique<JobFiles>(*options.files, jobs);
  RETURN_IF_ERROR(CheckIdentity(store, *options.files, jobs));
  store.damage = std::make_unique<DamagedFiles>(*store.catalogue, *store.files);
  if (store.results != nullptr) RETURN_IF_ERROR(store.results->Open());
  return store;
}

}  // namespace purlin
