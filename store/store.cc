#include "store/store.h"

#include "store/keys.h"

namespace purlin {
namespace {

absl::Status CheckVersion(Catalogue& catalogue) {
  const std::string ours = StrCat(kCatalogueVersion);
  return catalogue.Update([&](Transaction& transaction) -> absl::Status {
    ASSIGN_OR_RETURN(const Entry format, catalogue.Get(keys::kFormat));
    if (!format.exists()) transaction.Expect(format).Put(format.key, ours);
    if (!format.exists() || format.value == ours) return absl::OkStatus();
    return FailedPrecondition(
        "the catalogue has format version %s, and this build reads version %s", format.value, ours);
  });
}

}  // namespace

absl::StatusOr<Store> Store::OpenEmbedded(const StoreOptions& options) {
  const std::string catalogue = options.folder + "/catalogue";
  const std::string jobs = options.folder + "/jobs";
  for (const std::string& folder : {options.folder, catalogue, jobs}) {
    RETURN_IF_ERROR(MakeDurableFolder(*options.files, folder));
  }
  Store store;
  ASSIGN_OR_RETURN(store.catalogue, OpenRocksCatalogue(catalogue, options.catalogue_env));
  RETURN_IF_ERROR(WithContext(CheckVersion(*store.catalogue), options.folder));
  store.files = std::make_unique<JobFiles>(*options.files, jobs);
  ASSIGN_OR_RETURN(store.results,
                   Results::Open(options.folder + "/results", options.most_result_bytes));
  return store;
}

}  // namespace purlin
