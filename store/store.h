// The three places where a server keeps things, and the layout of an embedded server's folder.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "store/job_files.h"
#include "store/results.h"
#include "store/rocks_catalogue.h"

namespace purlin {

// Frozen: the version of the catalogue's keys and records that this build reads and writes.
inline constexpr int kCatalogueVersion = 1;

struct StoreOptions {
  std::string folder;
  uint64_t most_result_bytes = uint64_t{4} << 30;
  // The seams to the operating system, for tests.
  FileSystem* files = &FileSystem::Real();
  rocksdb::Env* catalogue_env = nullptr;
};

struct Store {
  static absl::StatusOr<Store> OpenEmbedded(const StoreOptions& options);

  std::unique_ptr<Catalogue> catalogue;
  std::unique_ptr<JobFiles> files;
  std::unique_ptr<Results> results;
};

}  // namespace purlin
