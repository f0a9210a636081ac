#include "base/file_descriptor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/numbers.h"

namespace purlin {
namespace {

// Repeats `call(done)` until it has moved `size` bytes or returns 0.
template <typename Call>
absl::StatusOr<size_t> Transfer(size_t size, const std::string& name, Call call) {
  size_t done = 0;
  while (done < size) {
    const ssize_t moved = call(done);
    if (moved == 0) break;
    if (moved < 0 && errno != EINTR) return SystemError(errno, name);
    if (moved > 0) done += moved;
  }
  return done;
}

}  // namespace

absl::StatusOr<FileDescriptor> FileDescriptor::Open(const std::string& path, int flags, int mode) {
  const int number = open(path.c_str(), flags | O_CLOEXEC, mode);
  if (number < 0) return SystemError(errno, path);
  return FileDescriptor(number, path);
}

FileDescriptor& FileDescriptor::operator=(FileDescriptor&& other) noexcept {
  std::swap(number_, other.number_);
  std::swap(name_, other.name_);
  return *this;
}

FileDescriptor::~FileDescriptor() {
  if (number_ >= 0) close(number_);
}

absl::StatusOr<uint64_t> FileDescriptor::Size() const {
  struct stat facts{};
  if (fstat(number_, &facts) != 0) return SystemError(errno, name_);
  return facts.st_size;
}

absl::StatusOr<size_t> FileDescriptor::Read(std::span<char> out) const {
  return Transfer(out.size(), name_,
                  [&](size_t done) { return read(number_, &out[done], out.size() - done); });
}

absl::StatusOr<size_t> FileDescriptor::ReadAt(uint64_t offset, std::span<char> out) const {
  return Transfer(out.size(), name_, [&](size_t done) {
    return pread(number_, &out[done], out.size() - done, offset + done);
  });
}

absl::Status FileDescriptor::Write(std::string_view bytes) const {
  return Transfer(bytes.size(), name_,
                  [&](size_t done) { return write(number_, &bytes[done], bytes.size() - done); })
      .status();
}

absl::Status FileDescriptor::WriteAt(uint64_t offset, std::string_view bytes) const {
  const auto write_rest = [&](size_t done) {
    return pwrite(number_, &bytes[done], bytes.size() - done, offset + done);
  };
  return Transfer(bytes.size(), name_, write_rest).status();
}

absl::Status FileDescriptor::Close() {
  return close(std::exchange(number_, -1)) == 0 ? absl::OkStatus() : SystemError(errno, name_);
}

absl::StatusOr<std::string> ReadWholeFile(const std::string& path, size_t max_bytes) {
  ASSIGN_OR_RETURN(const FileDescriptor file, FileDescriptor::Open(path, O_RDONLY));
  // The capacity of a pipe on Linux. Most files that are read whole are smaller.
  constexpr size_t kReadBytes = 64 << 10;
  std::string contents;
  for (size_t got = kReadBytes; got == kReadBytes;) {
    const size_t size = contents.size();
    contents.resize(size + kReadBytes);
    ASSIGN_OR_RETURN(got, file.Read({&contents[size], kReadBytes}));
    contents.resize(size + got);
    if (contents.size() > max_bytes) {
      return InvalidArgument("%s is larger than the limit of %s", path,
                             HumanQuantity(static_cast<double>(max_bytes), "B"));
    }
  }
  return contents;
}

}  // namespace purlin
