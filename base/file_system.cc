#include "base/file_system.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <utility>

#include "base/file_descriptor.h"
#include "base/random_id.h"
#include "base/strings.h"

namespace purlin {
namespace {

class RealFile : public NewFile {
 public:
  RealFile(FileDescriptor file, std::string path)
      : file_(std::move(file)), path_(std::move(path)) {}

  absl::Status Append(std::string_view bytes) override { return file_.Write(bytes); }
  absl::Status SyncAndClose() override {
    if (fdatasync(file_.number()) != 0) return SystemError(errno, path_);
    return file_.Close();
  }

 private:
  FileDescriptor file_;
  std::string path_;
};

std::string FolderOf(std::string_view path) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  const std::string folder = std::filesystem::path(path).parent_path();
  return folder.empty() ? "." : folder;
}

}  // namespace

FileSystem& FileSystem::Real() {
  static FileSystem real;
  return real;
}

absl::StatusOr<std::unique_ptr<NewFile>> FileSystem::Create(const std::string& path) {
  ASSIGN_OR_RETURN(FileDescriptor file,
                   FileDescriptor::Open(path, O_WRONLY | O_CREAT | O_EXCL, 0600));
  return std::make_unique<RealFile>(std::move(file), path);
}

absl::Status FileSystem::MakeFolder(const std::string& path) {
  if (mkdir(path.c_str(), 0700) == 0) return absl::OkStatus();
  if (errno != EEXIST) return SystemError(errno, path);
  std::error_code error;
  return std::filesystem::is_directory(path, error) ? absl::OkStatus() : SystemError(ENOTDIR, path);
}

absl::Status FileSystem::SyncFolder(const std::string& path) {
  ASSIGN_OR_RETURN(const FileDescriptor folder, FileDescriptor::Open(path, O_RDONLY | O_DIRECTORY));
  // Some network file systems change folders synchronously, and refuse the call.
  if (fsync(folder.number()) != 0 && errno != EINVAL) return SystemError(errno, path);
  return absl::OkStatus();
}

absl::Status FileSystem::Rename(const std::string& from, const std::string& to) {
  return std::rename(from.c_str(), to.c_str()) == 0 ? absl::OkStatus() : SystemError(errno, to);
}

absl::Status FileSystem::Remove(const std::string& path) {
  if (std::remove(path.c_str()) != 0 && errno != ENOENT) return SystemError(errno, path);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> FileSystem::List(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error && error.value() != ENOENT) return SystemError(error.value(), folder);
  std::ranges::sort(names);
  return names;
}

absl::Status MakeDurableFolder(FileSystem& files, const std::string& path) {
  const std::string parent = FolderOf(path);
  if (access(parent.c_str(), F_OK) != 0 && parent != path) {
    RETURN_IF_ERROR(MakeDurableFolder(files, parent));
  }
  RETURN_IF_ERROR(files.MakeFolder(path));
  // Even if the folder was there: whoever made it may not have synced yet. A parent that this user
  // cannot read was prepared by someone else.
  const absl::Status synced = files.SyncFolder(parent);
  return absl::IsPermissionDenied(synced) ? absl::OkStatus() : synced;
}

absl::Status PublishFile(FileSystem& files, const std::string& path, std::string_view bytes) {
  const std::string temporary = StrCat(path, ".", RandomId(), ".tmp");
  ASSIGN_OR_RETURN(const std::unique_ptr<NewFile> file, files.Create(temporary));
  absl::Status status = file->Append(bytes);
  if (status.ok()) status = file->SyncAndClose();
  if (status.ok()) status = files.Rename(temporary, path);
  if (status.ok()) return files.SyncFolder(FolderOf(path));
  files.Remove(temporary).IgnoreError();
  return status;
}

}  // namespace purlin
