#include "base/byte_source.h"

#include <fcntl.h>

#include <utility>

#include "base/file_descriptor.h"

namespace purlin {
namespace {

class MemorySource : public ByteSource {
 public:
  explicit MemorySource(std::string bytes) : bytes_(std::move(bytes)) {}
  uint64_t size() const override { return bytes_.size(); }

 private:
  absl::Status ReadWithinBounds(uint64_t offset, std::span<char> out) const override {
    bytes_.copy(out.data(), out.size(), offset);
    return absl::OkStatus();
  }

  std::string bytes_;
};

class FileSource : public ByteSource {
 public:
  FileSource(FileDescriptor file, uint64_t size) : file_(std::move(file)), size_(size) {}
  uint64_t size() const override { return size_; }

 private:
  absl::Status ReadWithinBounds(uint64_t offset, std::span<char> out) const override {
    ASSIGN_OR_RETURN(const size_t got, file_.ReadAt(offset, out));
    return got == out.size() ? absl::OkStatus() : DataLoss("the file shrank while it was read");
  }

  FileDescriptor file_;
  uint64_t size_;
};

}  // namespace

absl::Status ByteSource::Read(uint64_t offset, std::span<char> out) const {
  if (offset > size() || out.size() > size() - offset) return DataLoss("the data ends too early");
  return ReadWithinBounds(offset, out);
}

std::shared_ptr<const ByteSource> BytesInMemory(std::string bytes) {
  return std::make_shared<MemorySource>(std::move(bytes));
}

absl::StatusOr<std::shared_ptr<const ByteSource>> BytesInFile(const std::string& path) {
  ASSIGN_OR_RETURN(FileDescriptor file, FileDescriptor::Open(path, O_RDONLY));
  ASSIGN_OR_RETURN(const uint64_t size, file.Size());
  return std::make_shared<FileSource>(std::move(file), size);
}

}  // namespace purlin
