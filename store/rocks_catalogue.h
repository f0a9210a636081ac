// The catalogue of an embedded server. A commit has reached the disk when it returns.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "store/catalogue.h"

namespace rocksdb {
class Env;
}

namespace purlin {

// Only one process can have `folder` open. A test may supply RocksDB's seam to the system, `env`.
// It opens on a full disk too. `make_room` is called when a commit has used up the reserve.
absl::StatusOr<std::unique_ptr<Catalogue>> OpenRocksCatalogue(
    const std::string& folder, rocksdb::Env* env = nullptr,
    std::function<void()> make_room = [] {});

}  // namespace purlin
