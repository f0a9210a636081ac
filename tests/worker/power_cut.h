// A file system, and RocksDB's view of one, that remember what has been synced, so that a test can
// copy exactly what a machine would find after losing power.
#pragma once

#include <rocksdb/env.h>

#include <filesystem>
#include <map>
#include <mutex>
#include <set>
#include <string>

#include "base/file_system.h"

namespace purlin {

class PowerCut : public FileSystem {
 public:
  explicit PowerCut(std::string root) : root_(std::move(root)) {}

  rocksdb::Env* catalogue_env() { return &env_; }

  void CopySurvivors(const std::string& target) {
    const std::lock_guard lock(mutex_);
    Copy(root_, target);
  }

  absl::StatusOr<std::unique_ptr<NewFile>> Create(const std::string& path) override {
    ASSIGN_OR_RETURN(std::unique_ptr<NewFile> file, FileSystem::Create(path));
    return std::make_unique<File>(*this, path, std::move(file));
  }

  absl::Status Rename(const std::string& from, const std::string& to) override {
    const std::lock_guard lock(mutex_);
    synced_bytes_[to] = synced_bytes_[from];
    return FileSystem::Rename(from, to);
  }

  absl::Status SyncFolder(const std::string& path) override {
    const std::lock_guard lock(mutex_);
    ASSIGN_OR_RETURN(synced_names_[path], List(path));
    return absl::OkStatus();
  }

 private:
  class File : public NewFile {
   public:
    File(PowerCut& owner, std::string path, std::unique_ptr<NewFile> file)
        : owner_(owner), path_(std::move(path)), file_(std::move(file)) {}
    absl::Status Append(std::string_view bytes) override { return file_->Append(bytes); }
    absl::Status SyncAndClose() override {
      RETURN_IF_ERROR(file_->SyncAndClose());
      owner_.NoteSynced(path_);
      return absl::OkStatus();
    }

   private:
    PowerCut& owner_;
    std::string path_;
    std::unique_ptr<NewFile> file_;
  };

  // Commits reach only the write-ahead log at first. RocksDB answers for its other files.
  class Log : public rocksdb::WritableFileWrapper {
   public:
    Log(PowerCut& owner, std::string path, std::unique_ptr<rocksdb::WritableFile> file)
        : WritableFileWrapper(file.get()),
          owner_(owner),
          path_(std::move(path)),
          file_(std::move(file)) {}
    rocksdb::Status Sync() override {
      owner_.NoteSynced(path_);
      return rocksdb::Status::OK();
    }

   private:
    PowerCut& owner_;
    std::string path_;
    std::unique_ptr<rocksdb::WritableFile> file_;
  };

  class Env : public rocksdb::EnvWrapper {
   public:
    explicit Env(PowerCut& owner) : EnvWrapper(rocksdb::Env::Default()), owner_(owner) {}
    rocksdb::Status NewWritableFile(const std::string& path,
                                    std::unique_ptr<rocksdb::WritableFile>* file,
                                    const rocksdb::EnvOptions& options) override {
      rocksdb::Status status = EnvWrapper::NewWritableFile(path, file, options);
      if (status.ok() && path.ends_with(".log"))
        *file = std::make_unique<Log>(owner_, path, std::move(*file));
      return status;
    }

   private:
    PowerCut& owner_;
  };

  void NoteSynced(const std::string& path) {
    const std::lock_guard lock(mutex_);
    synced_bytes_[path] = std::filesystem::file_size(path);
  }

  void Copy(const std::string& from, const std::string& to) {
    namespace fs = std::filesystem;
    const bool of_rocksdb = from.starts_with(root_ + "/catalogue");
    if (from == root_ + "/results" || !fs::exists(from)) return;
    if (fs::is_directory(from)) {
      fs::create_directories(to);
      for (const std::string& name : of_rocksdb ? *List(from) : synced_names_[from])
        Copy(fs::path(from) / name, fs::path(to) / name);
      return;
    }
    fs::copy_file(from, to);
    if (!of_rocksdb || from.ends_with(".log")) fs::resize_file(to, synced_bytes_[from]);
  }

  const std::string root_;
  Env env_{*this};
  std::mutex mutex_;  // guards the two below
  std::map<std::string, std::vector<std::string>> synced_names_;
  std::map<std::string, uintmax_t> synced_bytes_;
};

}  // namespace purlin
