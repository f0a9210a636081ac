// An open file that closes itself, with reads and writes that finish the whole request.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/status.h"

namespace purlin {

class FileDescriptor {
 public:
  // `flags` and `mode` are those of open(2). Errors, here and later, name `path`.
  static absl::StatusOr<FileDescriptor> Open(const std::string& path, int flags, int mode = 0666);

  FileDescriptor() = default;
  FileDescriptor(int number, std::string name) : number_(number), name_(std::move(name)) {}
  FileDescriptor(FileDescriptor&& other) noexcept { *this = std::move(other); }
  FileDescriptor& operator=(FileDescriptor&& other) noexcept;
  ~FileDescriptor();

  int number() const { return number_; }
  absl::StatusOr<uint64_t> Size() const;

  // Fewer bytes than asked for means that the file has ended.
  absl::StatusOr<size_t> Read(std::span<char> out) const;
  absl::StatusOr<size_t> ReadAt(uint64_t offset, std::span<char> out) const;

  absl::Status Write(std::string_view bytes) const;
  absl::Status WriteAt(uint64_t offset, std::string_view bytes) const;

  // Reports the write errors that network file systems hold back until now.
  absl::Status Close();

 private:
  int number_ = -1;
  std::string name_;
};

absl::StatusOr<std::string> ReadWholeFile(const std::string& path, size_t max_bytes);

}  // namespace purlin
