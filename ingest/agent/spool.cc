#include "ingest/agent/spool.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <filesystem>
#include <limits>

#include "base/digest.h"
#include "base/file_system.h"
#include "base/strings.h"
#include "shard/shard.h"

namespace purlin {
namespace {

constexpr std::string_view kVersion = "purlin spool 1";
// Keeps a damaged length from filling the memory. A server takes a quarter of this in one request.
constexpr uint64_t kMaxFooterBytes = 256 << 20;
// Four blocks of the usual size: for the state's growth, the version, and the ends of files that
// take a whole block.
constexpr int64_t kSpareBytes = 16 << 10;
// One for a new entry, and one for the state's next copy.
constexpr uint64_t kSpareInodes = 2;

struct Trailer {
  uint64_t length;
  uint64_t checksum;
};
using TrailerBytes = std::array<char, sizeof(Trailer)>;
static_assert(std::endian::native == std::endian::little);

class Slice : public ByteSource {
 public:
  Slice(std::shared_ptr<const ByteSource> whole, uint64_t offset, uint64_t size)
      : whole_(std::move(whole)), offset_(offset), size_(size) {}
  uint64_t size() const override { return size_; }

 private:
  absl::Status ReadWithinBounds(uint64_t offset, std::span<char> out) const override {
    return whole_->Read(offset_ + offset, out);
  }

  std::shared_ptr<const ByteSource> whole_;
  uint64_t offset_;
  uint64_t size_;
};

// Returns where the footer starts.
absl::StatusOr<uint64_t> ReadFooter(const ByteSource& file, const std::string& path,
                                    google::protobuf::MessageLite& message) {
  const absl::Status damaged = DataLoss("%s is damaged", path);
  TrailerBytes end{};
  if (file.size() < end.size()) return damaged;
  const uint64_t before = file.size() - end.size();
  RETURN_IF_ERROR(file.Read(before, end));
  const auto trailer = std::bit_cast<Trailer>(end);
  if (trailer.length > std::min(before, kMaxFooterBytes)) return damaged;
  std::string bytes(trailer.length, '\0');
  RETURN_IF_ERROR(file.Read(before - trailer.length, bytes));
  if (Checksum(bytes) != trailer.checksum || !message.ParseFromString(bytes)) return damaged;
  return before - trailer.length;
}

absl::Status CheckVersion(const std::string& folder) {
  const absl::StatusOr<std::string> text = ReadWholeFile(folder + "/version", 256);
  if (absl::IsNotFound(text.status())) return NotFound("no agent has used %s as its spool", folder);
  RETURN_IF_ERROR(text.status());
  if (Trim(*text) == kVersion) return absl::OkStatus();
  return FailedPrecondition(
      "%s is a '%s', and this purlin reads a '%s'; let the purlin that wrote it deliver it", folder,
      Trim(*text), kVersion);
}

}  // namespace

std::string SpoolFooter(const google::protobuf::MessageLite& message) {
  std::string bytes = message.SerializeAsString();
  const auto end = std::bit_cast<TrailerBytes>(Trailer{bytes.size(), Checksum(bytes)});
  return bytes.append(end.data(), end.size());
}

absl::Status SpoolAtItsLimit() {
  return absl::ResourceExhaustedError(
      "the spool is full, so new captures wait until the server has taken what it holds; see that "
      "the server can be reached, or raise --spool-mb");
}

absl::Status SpoolOnFullDisk() {
  return absl::ResourceExhaustedError(
      "the spool is full, since its file system has no room, so new captures wait; free some space "
      "there, and the agent resumes by itself");
}

absl::StatusOr<SpooledCapture> SpooledCapture::Open(const std::string& path) {
  SpooledCapture spooled;
  ASSIGN_OR_RETURN(spooled.file, BytesInFile(path));
  ASSIGN_OR_RETURN(spooled.shard_bytes, ReadFooter(*spooled.file, path, spooled.entry));
  return spooled;
}

ShardRef SpooledCapture::ShardOf(const pb::SpoolEntry::Shard& shard) const {
  const std::shared_ptr<const ByteSource> bytes =
      std::make_shared<Slice>(file, shard.offset(), shard.bytes());
  return {.path = shard.source().path(),
          .open = [bytes]() -> absl::StatusOr<std::shared_ptr<const ByteSource>> { return bytes; }};
}

absl::Status SpooledCapture::Verify() const {
  for (const pb::SpoolEntry::Shard& each : entry.shards()) {
    ASSIGN_OR_RETURN(auto bytes, ShardOf(each).open());
    ASSIGN_OR_RETURN(const auto shard, Shard::Open(std::move(bytes)));
    RETURN_IF_ERROR(shard->Verify());
  }
  return absl::OkStatus();
}

absl::StatusOr<Spool> Spool::Open(const std::string& folder) {
  FileSystem& files = FileSystem::Real();
  RETURN_IF_ERROR(MakeDurableFolder(files, folder));
  ASSIGN_OR_RETURN(std::vector<std::string> names, files.List(folder));
  const absl::Status version = CheckVersion(folder);
  const auto is_foreign = [](const std::string& name) {
    return name != "lock" && name != "lost+found" && !name.starts_with("version.");
  };
  if (!absl::IsNotFound(version)) {
    RETURN_IF_ERROR(version);
  } else if (std::ranges::any_of(names, is_foreign)) {
    return FailedPrecondition("%s holds other files; the spool needs a folder of its own", folder);
  }

  Spool spool;
  spool.folder_ = folder;
  ASSIGN_OR_RETURN(spool.lock_, FileDescriptor::Open(folder + "/lock", O_RDWR | O_CREAT, 0600));
  // This kind of lock ends with the process, though a reader that it started may linger.
  struct flock lock = {.l_type = F_WRLCK};
  if (fcntl(spool.lock_.number(), F_SETLK, &lock) != 0)
    return FailedPrecondition("another agent is using the spool %s", folder);
  spool.has_version_ = version.ok();

  ASSIGN_OR_RETURN(names, files.List(folder));
  for (const std::string& name : names) {
    const std::string path = StrCat(folder, "/", name);
    if (name.ends_with(".tmp")) RETURN_IF_ERROR(files.Remove(path));
    if (!name.ends_with(".entry")) continue;
    ASSIGN_OR_RETURN(const auto file, files.Open(path));
    spool.sizes_[name.substr(0, name.rfind('.'))] = static_cast<int64_t>(file->size());
  }
  if (const absl::Status written = spool.WriteVersion(); !absl::IsResourceExhausted(written))
    RETURN_IF_ERROR(written);
  return spool;
}

absl::Status Spool::WriteVersion() {
  if (has_version_) return absl::OkStatus();
  RETURN_IF_ERROR(PublishFile(FileSystem::Real(), folder_ + "/version", StrCat(kVersion, "\n")));
  has_version_ = true;
  return absl::OkStatus();
}

int64_t Spool::RoomOnDisk(const std::string& folder) {
  struct statvfs disk{};
  std::error_code error;
  std::filesystem::path path = std::filesystem::absolute(folder, error);
  while (statvfs(path.c_str(), &disk) != 0) {
    if (errno != ENOENT || !path.has_relative_path()) return std::numeric_limits<int64_t>::max();
    path = path.parent_path();
  }
  // A file system without a limit states a total of 0.
  if (disk.f_files > 0 && disk.f_favail < kSpareInodes) return 0;
  if (disk.f_blocks == 0) return std::numeric_limits<int64_t>::max();
  struct stat state{};
  const int64_t kept =
      kSpareBytes + (stat((folder + "/state").c_str(), &state) == 0 ? state.st_size : 0);
  return std::max<int64_t>(0, static_cast<int64_t>(disk.f_bavail * disk.f_frsize) - kept);
}

absl::StatusOr<pb::AgentState> Spool::ReadState(const std::string& folder) {
  RETURN_IF_ERROR(CheckVersion(folder));
  pb::AgentState state;
  const std::string path = folder + "/state";
  const auto file = BytesInFile(path);
  if (absl::IsNotFound(file.status())) return state;
  RETURN_IF_ERROR(file.status());
  RETURN_IF_ERROR(ReadFooter(**file, path, state).status());
  return state;
}

bool Spool::IsInUse(const std::string& folder) {
  const absl::StatusOr<FileDescriptor> file = FileDescriptor::Open(folder + "/lock", O_RDONLY);
  struct flock lock = {.l_type = F_RDLCK};
  return file.ok() && fcntl(file->number(), F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

absl::StatusOr<FileDescriptor> Spool::CreateNewEntry() {
  RETURN_IF_ERROR(WriteVersion());
  return FileDescriptor::Open(new_entry_path(), O_WRONLY | O_CREAT | O_EXCL, 0600);
}

absl::Status Spool::WriteState(const pb::AgentState& state) {
  RETURN_IF_ERROR(WriteVersion());
  return PublishFile(FileSystem::Real(), folder_ + "/state", SpoolFooter(state));
}

absl::Status Spool::Keep(const SpooledCapture& read) {
  const std::string footer = SpoolFooter(read.entry);
  const auto size = static_cast<int64_t>(read.shard_bytes + footer.size());
  ASSIGN_OR_RETURN(FileDescriptor file, FileDescriptor::Open(new_entry_path(), O_WRONLY));
  RETURN_IF_ERROR(file.WriteAt(read.shard_bytes, footer));
  if (ftruncate(file.number(), size) != 0 || fdatasync(file.number()) != 0)
    return SystemError(errno, new_entry_path());
  RETURN_IF_ERROR(file.Close());
  const std::string& id = read.entry.capture().id();
  RETURN_IF_ERROR(FileSystem::Real().Rename(new_entry_path(), PathOf(id)));
  sizes_[id] = size;
  return FileSystem::Real().SyncFolder(folder_);
}

absl::Status Spool::Remove(const std::string& id) {
  RETURN_IF_ERROR(FileSystem::Real().Remove(PathOf(id)));
  sizes_.erase(id);
  return absl::OkStatus();
}

int64_t Spool::bytes() const {
  int64_t total = 0;
  for (const auto& [id, size] : sizes_) total += size;
  return total;
}

}  // namespace purlin
