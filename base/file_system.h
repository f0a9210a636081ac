// The seam between stored data and the operating system, so that a test can discard whatever was
// not synced.
//
// Everything written survives a crash of the process. A crash of the machine keeps a file's bytes
// only after Sync, and its name only after SyncFolder of the folder that holds it.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_source.h"
#include "base/status.h"

namespace purlin {

class NewFile {
 public:
  virtual ~NewFile() = default;
  virtual absl::Status Append(std::string_view bytes) = 0;
  virtual absl::Status SyncAndClose() = 0;
};

// The methods are the real ones; a test overrides them. Any thread may call them.
class FileSystem {
 public:
  static FileSystem& Real();
  virtual ~FileSystem() = default;

  // Fails if the file exists. Only its owner can read it.
  virtual absl::StatusOr<std::unique_ptr<NewFile>> Create(const std::string& path);
  virtual absl::StatusOr<std::shared_ptr<const ByteSource>> Open(const std::string& path) {
    return BytesInFile(path);
  }
  // A folder that exists already is no error.
  virtual absl::Status MakeFolder(const std::string& path);
  virtual absl::Status SyncFolder(const std::string& path);
  virtual absl::Status Rename(const std::string& from, const std::string& to);
  // A file or an empty folder. One that is absent is no error.
  virtual absl::Status Remove(const std::string& path);
  // Names in byte order; none if the folder is absent.
  virtual absl::StatusOr<std::vector<std::string>> List(const std::string& folder);
};

// Makes the folder and any above it, so that they survive a crash of the machine.
absl::Status MakeDurableFolder(FileSystem& files, const std::string& path);

// After any crash, `path` holds all of `bytes` or what it held before.
absl::Status PublishFile(FileSystem& files, const std::string& path, std::string_view bytes);

}  // namespace purlin
