#include "ingest/find_files.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/strings.h"
#include "base/utf8.h"
#include "ingest/paths.h"

namespace purlin {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<std::vector<fs::directory_entry>> ListFolder(const fs::path& folder) {
  std::vector<fs::directory_entry> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    // Excel keeps a ~$NAME beside each file that it has open.
    if (!name.starts_with('.') && !name.starts_with("~$") && name != "__MACOSX")
      entries.push_back(*entry);
  }
  if (error) return SystemError(error.value(), "the folder cannot be listed");
  return entries;
}

class Finder {
 public:
  explicit Finder(fs::path root) : root_(std::move(root)) {}

  absl::Status AddFolder(const fs::path& folder) {
    std::error_code error;
    const std::string real = fs::canonical(folder, error);
    if (std::ranges::find(open_folders_, real) != open_folders_.end()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::vector<fs::directory_entry> entries, ListFolder(folder));
    open_folders_.push_back(real);
    for (const fs::directory_entry& entry : entries) AddEntry(entry);
    open_folders_.pop_back();
    return absl::OkStatus();
  }

  void AddNamedFile(const fs::path& file) {
    AddFile(file).named = true;
    const std::string name(NameOf(file.native()));
    const std::string_view prefix = PrefixOf(name);
    const std::string description = IsWorkloadFileName(name) ? "sysinfo.csv"
                                    : prefix.empty()         ? "agent_info.csv"
                                                             : StrCat(prefix, "_agent_info.csv");
    for (const char* ending : {"", ".gz"}) {
      std::error_code error;
      const fs::path beside = file.parent_path() / (description + ending);
      if (fs::is_regular_file(beside, error)) AddFile(beside);
    }
  }

  FoundFiles Finish() {
    FoundFiles found = {.root = root_};
    for (auto& [path, file] : files_) found.files.push_back(std::move(file));
    return found;
  }

 private:
  void AddEntry(const fs::directory_entry& entry) {
    std::error_code error;
    if (entry.is_symlink(error) && IsSecondName(entry.path())) return;
    if (entry.is_directory(error)) {
      const absl::Status status = AddFolder(entry.path());
      if (!status.ok()) AddFile(entry.path()).problem = status;
    } else if (entry.is_regular_file(error) ||
               (error && IsProfilerFileName(NameOf(entry.path().native())))) {
      AddFile(entry.path());
    }
  }

  // A link such as `latest` to something that the walk reaches anyway. One that names a rank of
  // its own is meant to count.
  bool IsSecondName(const fs::path& link) const {
    std::error_code error;
    const std::string target = fs::canonical(link, error);
    const std::string& top = open_folders_.front();
    if (error || !IsWithin(target, top) || Contains(target.substr(top.size()), "/.")) return false;
    const std::optional<int> rank = RankInPath(link.lexically_relative(root_).native());
    return !rank || rank == RankInPath(target.substr(top.size()));
  }

  FoundFile& AddFile(const fs::path& location) {
    const std::string path = ToValidUtf8(location.lexically_relative(root_).native());
    FoundFile& file = files_[path];
    std::error_code error;
    const uint64_t size = fs::file_size(location, error);
    file.input = {.location = location, .path = path, .size = error ? 0 : size};
    if (error) file.problem = SystemError(error.value(), location.native());
    return file;
  }

  fs::path root_;
  std::vector<std::string> open_folders_;  // without links, from the top down
  std::map<std::string, FoundFile> files_;
};

// Links are kept, since their names may say the rank, unless ".." would then lead elsewhere.
fs::path AbsolutePath(const std::string& path) {
  std::error_code error;
  fs::path absolute = fs::absolute(path, error).lexically_normal();
  if (!fs::equivalent(absolute, path, error)) absolute = fs::canonical(path, error);
  return absolute.has_filename() ? absolute : absolute.parent_path();
}

}  // namespace

absl::StatusOr<FoundFiles> FindFiles(std::span<const std::string> paths) {
  std::vector<bool> is_folder;
  fs::path root;
  for (const std::string& path : paths) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error) return SystemError(error.value(), path);
    if (!fs::is_directory(status) && !fs::is_regular_file(status)) {
      return InvalidArgument("%s is neither a file nor a folder; save it to a file first", path);
    }
    is_folder.push_back(fs::is_directory(status));
    const fs::path absolute = AbsolutePath(path);
    if (root.empty()) root = is_folder.back() ? absolute : absolute.parent_path();
    while (root.has_filename() && !IsWithin(absolute.native(), root.native())) {
      root = root.parent_path();
    }
  }
  Finder finder(root);
  for (size_t i = 0; i < paths.size(); ++i) {
    if (is_folder[i]) {
      RETURN_IF_ERROR(WithContext(finder.AddFolder(AbsolutePath(paths[i])), paths[i]));
    } else {
      finder.AddNamedFile(AbsolutePath(paths[i]));
    }
  }
  return finder.Finish();
}

absl::StatusOr<std::vector<std::string>> ListSubfolders(const std::string& folder) {
  const auto entries = ListFolder(folder);
  if (!entries.ok()) return WithContext(entries.status(), folder);
  std::error_code error;
  const fs::path real = fs::canonical(folder, error);
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : *entries) {
    const bool second_name =
        entry.is_symlink(error) && fs::canonical(entry, error).parent_path() == real;
    if (entry.is_directory(error) && !second_name) names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace purlin
