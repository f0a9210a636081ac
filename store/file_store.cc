#include "store/file_store.h"

#include <algorithm>
#include <utility>

#include "base/file_stamp.h"
#include "base/strings.h"

namespace purlin {
namespace {

std::string ParentOf(const std::string& path) { return path.substr(0, path.rfind('/')); }

class FileWithDurableName : public NewFile {
 public:
  FileWithDurableName(std::unique_ptr<NewFile> file, FileSystem& files, std::string folder)
      : file_(std::move(file)), files_(files), folder_(std::move(folder)) {}

  absl::Status Append(std::string_view bytes) override { return file_->Append(bytes); }
  absl::Status SyncAndClose() override {
    RETURN_IF_ERROR(file_->SyncAndClose());
    return files_.SyncFolder(folder_);
  }

 private:
  const std::unique_ptr<NewFile> file_;
  FileSystem& files_;
  const std::string folder_;
};

class FolderStore : public FileStore {
 public:
  FolderStore(FileSystem& files, std::string root) : files_(files), root_(std::move(root)) {}

  std::string Describe(const std::string& path) const override { return PathOnDisk(path); }
  std::string PathOnDisk(const std::string& path) const override {
    return path.empty() ? root_ : StrCat(root_, "/", path);
  }

  absl::StatusOr<std::unique_ptr<NewFile>> Create(const std::string& path) override {
    const std::string folder = ParentOf(PathOnDisk(path));
    // Whoever made the folder above may not have synced its name yet.
    RETURN_IF_ERROR(MakeDurableFolder(files_, ParentOf(folder)));
    RETURN_IF_ERROR(MakeDurableFolder(files_, folder));
    ASSIGN_OR_RETURN(std::unique_ptr<NewFile> file, files_.Create(PathOnDisk(path)));
    return std::make_unique<FileWithDurableName>(std::move(file), files_, folder);
  }

  absl::Status Replace(const std::string& path, std::string_view bytes) override {
    // A job's folder must not come back once it is removed, but those at the top may be new.
    if (std::ranges::count(path, '/') <= 1)
      RETURN_IF_ERROR(MakeDurableFolder(files_, ParentOf(PathOnDisk(path))));
    return PublishFile(files_, PathOnDisk(path), bytes);
  }

  absl::StatusOr<std::shared_ptr<const ByteSource>> Open(const std::string& path) override {
    return files_.Open(PathOnDisk(path));
  }

  std::string StampOf(const std::string& path) override {
    const FileStamp stamp = FileStamp::Of(PathOnDisk(path));
    return StrCat(stamp.size, " ", stamp.written.time_since_epoch().count());
  }

  absl::StatusOr<std::vector<std::string>> List(const std::string& folder) override {
    return files_.List(PathOnDisk(folder));
  }

  absl::StatusOr<FileCounts> CountInSubfolders(const std::string& folder,
                                               bool (*wanted)(const std::string&)) override {
    ASSIGN_OR_RETURN(const std::vector<std::string> subfolders, List(folder));
    FileCounts counts;
    for (const std::string& name : subfolders) {
      if (!wanted(name)) continue;
      ASSIGN_OR_RETURN(const std::vector<std::string> files, List(StrCat(folder, "/", name)));
      counts[name] = std::ssize(files);
    }
    return counts;
  }

  absl::Status Remove(const std::string& folder, std::span<const std::string> names) override {
    for (const std::string& name : names)
      RETURN_IF_ERROR(files_.Remove(StrCat(PathOnDisk(folder), "/", name)));
    return absl::OkStatus();
  }

  absl::Status RemoveFolder(const std::string& folder) override {
    ASSIGN_OR_RETURN(const std::vector<std::string> names, List(folder));
    RETURN_IF_ERROR(Remove(folder, names));
    RETURN_IF_ERROR(files_.Remove(PathOnDisk(folder)));
    return names.empty() ? absl::OkStatus() : files_.SyncFolder(ParentOf(PathOnDisk(folder)));
  }

 private:
  FileSystem& files_;
  const std::string root_;
};

}  // namespace

std::unique_ptr<FileStore> FilesInFolder(FileSystem& files, std::string root) {
  return std::make_unique<FolderStore>(files, std::move(root));
}

absl::StatusOr<std::string> ReadStoredFile(FileStore& store, const std::string& path,
                                           uint64_t max_bytes) {
  ASSIGN_OR_RETURN(const auto file, store.Open(path));
  if (file->size() > max_bytes)
    return DataLoss("%s has more than %d bytes", store.Describe(path), max_bytes);
  std::string bytes(file->size(), '\0');
  RETURN_IF_ERROR(file->Read(0, bytes));
  return bytes;
}

}  // namespace purlin
