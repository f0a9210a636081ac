// A store's own catalogue, with places where a test can fail a commit or get between two reads.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "store/store.h"

namespace purlin {

class HookedCatalogue : public Catalogue {
 public:
  static HookedCatalogue& Wrap(Store& store) {
    auto hooked = std::make_unique<HookedCatalogue>();
    HookedCatalogue& result = *hooked;
    result.real_ = std::exchange(store.catalogue, std::move(hooked));
    return result;
  }

  absl::StatusOr<Entry> Get(const std::string& key) override {
    absl::StatusOr<Entry> entry = real_->Get(key);
    if (after_get) after_get(key);
    return entry;
  }
  absl::StatusOr<std::vector<Entry>> List(const std::string& prefix, const std::string& after,
                                          size_t limit) override {
    return real_->List(prefix, after, limit);
  }
  absl::Status Snapshot(const std::function<absl::Status(const Entry&)>& visit) override {
    return real_->Snapshot(visit);
  }
  absl::StatusOr<bool> Commit(const Transaction& transaction) override {
    if (before_commit) RETURN_IF_ERROR(before_commit(transaction));
    return real_->Commit(transaction);
  }

  std::function<void(const std::string& key)> after_get;
  std::function<absl::Status(const Transaction&)> before_commit;

 private:
  std::unique_ptr<Catalogue> real_;
};

}  // namespace purlin
