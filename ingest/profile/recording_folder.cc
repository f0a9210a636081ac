#include "ingest/profile/recording_folder.h"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>

#include "base/file_descriptor.h"
#include "base/strings.h"
#include "ingest/profile/installed_profiler.h"
#include "ingest/profile/rocprof_commands.h"

namespace purlin {
namespace {

namespace fs = std::filesystem;

bool IsFree(const fs::path& path) {
  std::error_code error;
  return !fs::exists(fs::symlink_status(path, error)) ||
         (fs::is_directory(path, error) && fs::is_empty(path, error));
}

template <typename Test>
bool AnyFileBelow(const std::string& folder, const Test& test) {
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code ignored;
    if (!entry->is_directory(ignored) && test(entry->path())) return true;
  }
  return false;
}

}  // namespace

absl::StatusOr<RecordingFolder> RecordingFolder::Claim(const std::string& wanted, bool may_number) {
  return Choose(wanted, may_number, true);
}

absl::StatusOr<RecordingFolder> RecordingFolder::Preview(const std::string& wanted,
                                                         bool may_number) {
  return Choose(wanted, may_number, false);
}

absl::StatusOr<RecordingFolder> RecordingFolder::Choose(const std::string& wanted, bool may_number,
                                                        bool claim) {
  for (int number = 1; number == 1 || may_number; ++number) {
    RecordingFolder folder;
    folder.path_ = number == 1 ? wanted : StrCat(wanted, "_", number);
    std::error_code error;
    folder.absolute_ = fs::absolute(folder.path_, error);
    if (error) return SystemError(error.value(), folder.path_);
    while (folder.absolute_.size() > 1 && folder.absolute_.ends_with('/'))
      folder.absolute_.pop_back();
    if (const std::string found = PlaceholderIn(folder.absolute_); !found.empty()) {
      return InvalidArgument(
          "rocprofv3 would read the %s in %s as a placeholder; choose another folder with -o",
          found, folder.absolute_);
    }
    if (!IsFree(folder.path_)) continue;
    if (!claim) return folder;
    folder.is_new_ = fs::create_directories(folder.absolute_, error);
    if (!error && fs::create_directory(StrCat(folder.path_, "/", kSettingsFolder), error)) {
      return folder;
    }
    if (error) return SystemError(error.value(), folder.path_);
  }
  return FailedPrecondition(
      "%s exists and is not an empty folder. purlin never writes over an earlier run: choose "
      "another name, or move it away",
      wanted);
}

absl::Status RecordingFolder::WriteSettings(const std::map<std::string, std::string>& files) {
  RemoveSettings();
  for (const auto& [name, contents] : files) {
    const std::string path = fs::path(absolute_) / name;
    ASSIGN_OR_RETURN(FileDescriptor file, FileDescriptor::Open(path, O_WRONLY | O_CREAT | O_EXCL));
    written_.push_back(path);
    RETURN_IF_ERROR(file.Write(contents));
    RETURN_IF_ERROR(file.Close());
  }
  return absl::OkStatus();
}

void RecordingFolder::RemoveSettings() {
  std::error_code ignored;
  for (const std::string& path : written_) fs::remove(path, ignored);
  written_.clear();
}

bool RecordingFolder::HasKernels(std::string_view run) const {
  return AnyFileBelow(absolute_, [&](const fs::path& file) {
    const std::string path = file.string().substr(absolute_.size());
    return (run.empty() || Contains(path, StrCat("/", run, "/"))) &&
           (path.ends_with("kernel_trace.csv") || path.ends_with("counter_collection.csv") ||
            path.ends_with("results.json"));
  });
}

bool RecordingFolder::ReleaseIfUnused() {
  const auto is_foreign = [&](const fs::path& file) {
    return std::ranges::count(written_, file.string()) == 0;
  };
  if (AnyFileBelow(absolute_, is_foreign)) return false;
  RemoveSettings();
  // These remove only empty folders.
  std::error_code ignored;
  fs::remove(fs::path(absolute_) / kSettingsFolder, ignored);
  if (is_new_) fs::remove(absolute_, ignored);
  return true;
}

}  // namespace purlin
