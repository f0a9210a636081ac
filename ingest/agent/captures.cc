#include "ingest/agent/captures.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "base/digest.h"
#include "base/file_descriptor.h"
#include "base/file_system.h"
#include "base/random_id.h"
#include "base/strings.h"
#include "base/times.h"

namespace purlin {
namespace {

constexpr std::string_view kLeftover = ".purlin-removed-";
// These keep a user's folder from using up the agent's stack, time or memory. By judgement they are
// far above what a profiler writes. Removal goes deeper, so that a refused capture can still go.
constexpr int kMaxDepth = 32;
constexpr int kMaxDepthToRemove = 256;
constexpr int64_t kMaxEntries = 100'000;
constexpr size_t kMaxDescriptionBytes = 64 << 10;

int64_t Micros(const timespec& time) {
  // Users can set any time on a file, and its microseconds must fit in 64 bits.
  constexpr int64_t kMaxSeconds = int64_t{1} << 40;
  return std::clamp<int64_t>(time.tv_sec, 0, kMaxSeconds) * 1'000'000 + time.tv_nsec / 1000;
}

absl::StatusOr<FileDescriptor> OpenWithin(int folder, const std::string& name, int flags) {
  const int file =
      openat(folder, name.c_str(), flags | O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return SystemError(errno, name);
  return FileDescriptor(file, name);
}

// At most `most` of them, in byte order.
absl::StatusOr<std::vector<std::string>> NamesIn(const FileDescriptor& folder, int64_t most) {
  const int copy = fcntl(folder.number(), F_DUPFD_CLOEXEC, 0);
  DIR* listing = copy < 0 ? nullptr : fdopendir(copy);
  if (listing == nullptr) return SystemError(errno, "listing a folder");
  std::vector<std::string> names;
  while (const dirent* entry = std::ssize(names) < most ? readdir(listing) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  closedir(listing);
  std::ranges::sort(names);
  return names;
}

class Walk {
 public:
  explicit Walk(Capture& capture) : capture_(capture) {}

  absl::Status Folder(const FileDescriptor& folder, const std::string& prefix, int depth) {
    ASSIGN_OR_RETURN(const auto names, NamesIn(folder, kMaxEntries + 1));
    entries_ += std::ssize(names);
    if (depth > kMaxDepth || entries_ > kMaxEntries) {
      return InvalidArgument("it has over %d files or %d levels of folders", kMaxEntries,
                             kMaxDepth);
    }
    for (const std::string& name : names) {
      struct stat facts{};
      if (fstatat(folder.number(), name.c_str(), &facts, AT_SYMLINK_NOFOLLOW) != 0) continue;
      capture_.changed = std::max(capture_.changed, Micros(facts.st_ctim));
      const std::string path = prefix + name;
      if (!S_ISDIR(facts.st_mode)) {
        File(path, facts);
      } else if (const auto inner = OpenWithin(folder.number(), name, O_DIRECTORY); inner.ok()) {
        RETURN_IF_ERROR(Folder(*inner, path + "/", depth + 1));
      } else if (!absl::IsNotFound(inner.status())) {
        return inner.status();
      }
    }
    return absl::OkStatus();
  }

  const std::string& digest() const { return digest_; }

 private:
  void File(const std::string& path, const struct stat& facts) {
    // Blocks, since a sparse file may claim any size.
    capture_.bytes += std::min<int64_t>(facts.st_size, facts.st_blocks * 512);
    capture_.oldest = std::min(capture_.oldest, Micros(facts.st_mtim));
    if (path.starts_with('.') || Contains(path, "/.")) return;
    if (S_ISLNK(facts.st_mode)) capture_.link = path;
    ++capture_.files;
    capture_.written = std::max(capture_.written, Micros(facts.st_mtim));
    digest_ = Digest(StrCat(digest_, path, "/", facts.st_size, " ", Micros(facts.st_mtim)));
  }

  Capture& capture_;
  int64_t entries_ = 0;
  std::string digest_;
};

struct Note {
  std::string text;
  int64_t time = 0;
};

absl::StatusOr<std::optional<Note>> ReadNote(const FileDescriptor& folder, const std::string& name,
                                             uid_t owner) {
  const absl::StatusOr<FileDescriptor> file = OpenWithin(folder.number(), name, 0);
  if (absl::IsNotFound(file.status())) return std::nullopt;
  RETURN_IF_ERROR(file.status());
  struct stat facts{};
  if (fstat(file->number(), &facts) != 0) return SystemError(errno, name);
  if (!S_ISREG(facts.st_mode) || facts.st_uid != owner ||
      std::cmp_greater(facts.st_size, kMaxDescriptionBytes)) {
    return InvalidArgument("%s must be a plain file of the folder's owner, of at most %d bytes",
                           name, kMaxDescriptionBytes);
  }
  Note note = {std::string(facts.st_size, '\0'), Micros(facts.st_mtim)};
  ASSIGN_OR_RETURN(const size_t got, file->Read(note.text));
  note.text.resize(got);
  return note;
}

absl::Status ReadNotes(const FileDescriptor& folder, Capture& capture) {
  // The mark first: whatever was written before it is then seen.
  ASSIGN_OR_RETURN(const auto done, ReadNote(folder, ".purlin-done", capture.owner));
  if (done) capture.ended = done->time;
  ASSIGN_OR_RETURN(const auto description, ReadNote(folder, ".purlin-env", capture.owner));
  if (description) {
    capture.description = description->text;
    capture.began = description->time;
  }
  ASSIGN_OR_RETURN(const auto labels, ReadNote(folder, ".purlin-pod-labels", capture.owner));
  if (labels) capture.pod_labels = labels->text;
  return absl::OkStatus();
}

// `capture` has the name that goes into its id, and `name` is where it lies now.
absl::StatusOr<Capture> Look(Capture capture, const std::string& name) {
  const std::string path = StrCat(capture.root, "/", name);
  struct stat facts{};
  if (lstat(path.c_str(), &facts) != 0) return SystemError(errno, path);
  if (!S_ISDIR(facts.st_mode))
    return InvalidArgument("it is not a folder; give each job or rank a folder of its own");
  ASSIGN_OR_RETURN(const FileDescriptor folder, OpenWithin(AT_FDCWD, path, O_DIRECTORY));
  if (fstat(folder.number(), &facts) != 0) return SystemError(errno, path);
  capture.owner = facts.st_uid;
  capture.group = facts.st_gid;
  capture.changed = Micros(facts.st_ctim);
  absl::Status status = ReadNotes(folder, capture);
  Walk walk(capture);
  status.Update(walk.Folder(folder, "", 0));
  capture.problem = MessageOf(status);
  capture.id = Digest(StrCat(capture.path(), "/", walk.digest(), capture.problem,
                             capture.description.value_or(""), capture.began));
  return capture;
}

absl::Status RemoveTree(int parent, const std::string& name, dev_t device, int depth) {
  if (unlinkat(parent, name.c_str(), 0) == 0 || errno == ENOENT) return absl::OkStatus();
  ASSIGN_OR_RETURN(const FileDescriptor folder, OpenWithin(parent, name, O_DIRECTORY));
  struct stat facts{};
  if (fstat(folder.number(), &facts) != 0) return SystemError(errno, name);
  if (facts.st_dev != device || depth > kMaxDepthToRemove)
    return FailedPrecondition("%s is on another file system, or too deep", name);
  ASSIGN_OR_RETURN(const auto names, NamesIn(folder, kMaxEntries));
  absl::Status status;
  for (const std::string& inner : names)
    status.Update(RemoveTree(folder.number(), inner, device, depth + 1));
  if (unlinkat(parent, name.c_str(), AT_REMOVEDIR) != 0) status.Update(SystemError(errno, name));
  return status;
}

}  // namespace

absl::Status ClaimCaptureFolder(const std::string& root) {
  // Every user may add to it, and none can list it or remove another's captures.
  if (mkdir(root.c_str(), 0700) == 0 ? chmod(root.c_str(), 01733) != 0 : errno != EEXIST)
    return SystemError(errno, root);
  const std::string mark = root + "/.purlin-capture-folder";
  if (struct stat facts{}; lstat(mark.c_str(), &facts) == 0 && facts.st_uid == geteuid())
    return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<std::string> names, FileSystem::Real().List(root));
  for (const std::string& name : names) {
    if (name.starts_with('.') || name == "lost+found") continue;
    const absl::StatusOr<Capture> capture = LookAtCapture(root, name);
    // Writers may start a moment before the agent does.
    const int64_t recently = NowMicros() - 60'000'000;
    if (capture.ok() &&
        (capture->description || (capture->problem.empty() && capture->oldest > recently)))
      continue;
    return FailedPrecondition(
        "%s already holds %s, and the agent deletes what is in its --capture-dir; give it an empty "
        "folder, or use --watch",
        root, name);
  }
  return PublishFile(FileSystem::Real(), mark, "");
}

absl::StatusOr<Capture> LookAtCapture(const std::string& root, const std::string& name) {
  return Look({.root = root, .name = name}, name);
}

absl::Status RemoveCapture(const Capture& capture) {
  const std::string hidden = StrCat(kLeftover, RandomId());
  const std::string aside = StrCat(capture.root, "/", hidden);
  const auto is_same = [&](const std::string& name) {
    const absl::StatusOr<Capture> now = Look({.root = capture.root, .name = capture.name}, name);
    return now.ok() && now->id == capture.id;
  };
  if (!is_same(capture.name)) return absl::AbortedError("it has changed");
  if (std::rename(capture.path().c_str(), aside.c_str()) != 0)
    return SystemError(errno, capture.path());
  if (!is_same(hidden)) {
    // A writer may have made the folder anew.
    if (std::rename(aside.c_str(), capture.path().c_str()) != 0)
      std::rename(aside.c_str(), StrCat(capture.path(), "-", RandomId()).c_str());
    return absl::AbortedError("it has changed");
  }
  return RemoveLeftovers(capture.root, {hidden});
}

absl::Status RemoveLeftovers(const std::string& root, const std::vector<std::string>& names) {
  ASSIGN_OR_RETURN(const FileDescriptor folder, FileDescriptor::Open(root, O_RDONLY | O_DIRECTORY));
  struct stat facts{};
  if (fstat(folder.number(), &facts) != 0) return SystemError(errno, root);
  absl::Status status;
  for (const std::string& name : names) {
    if (!name.starts_with(kLeftover)) continue;
    status.Update(WithContext(RemoveTree(folder.number(), name, facts.st_dev, 0),
                              StrCat("removing ", root, "/", name)));
  }
  return status;
}

}  // namespace purlin
