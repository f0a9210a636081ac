#include "ingest/agent/torch_folders.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>

#include "base/file_system.h"
#include "base/numbers.h"
#include "base/strings.h"

namespace purlin {
namespace {

constexpr std::string_view kTorchFolderPrefix = ".torch-";
// A folder that could not be served, as on a full disk, is tried again this soon.
constexpr int64_t kDiscoveryMicros = 5'000'000;
// A job may import PyTorch long after its start. One that waits longer is not recorded.
constexpr int64_t kIdleFolderMicros = int64_t{86'400} * 1'000'000;

// A user gets one socket, and cannot take the name of another's. Root owns the folders of pods. One
// that root makes for a user is left alone until it is handed over, since the agent works in a
// folder with the rights of its first owner.
bool HasItsOwner(std::string_view name, uid_t owner) {
  if (name == StrCat(kTorchFolderPrefix, owner)) return true;
  return owner == 0 && !ParseInt(name.substr(kTorchFolderPrefix.size()));
}

}  // namespace

TorchFolders::TorchFolders(std::string root)
    : root_(std::move(root)), changes_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC), root_) {}

void TorchFolders::Serve(Milliseconds most) {
  std::vector<int> files = {changes_.number()};
  for (const auto& [name, served] : folders_) {
    if (served.socket.ok()) files.push_back((*served.socket)->number());
  }
  AwaitReadable(files, next_discovery_ == 0 ? Milliseconds(0) : most);
  const int64_t now = NowMicros();
  std::array<char, 4096> events;
  if (read(changes_.number(), events.data(), events.size()) > 0 || now >= next_discovery_) {
    next_discovery_ = now + kDiscoveryMicros;
    Sweep(now);
    Discover(now);
  }
  for (auto& [name, served] : folders_) {
    if (!served.socket.ok()) continue;
    (*served.socket)->Serve(now);
    if (!(*served.socket)->processes().empty()) served.last_use = now;
  }
}

void TorchFolders::Discover(int64_t now) {
  // Each time, since the capture folder may be made after the agent's start.
  inotify_add_watch(changes_.number(), root_.c_str(), IN_CREATE | IN_MOVED_TO | IN_ATTRIB);
  const std::vector<std::string> names =
      FileSystem::Real().List(root_).value_or(std::vector<std::string>());
  for (const std::string& name : names) {
    if (!name.starts_with(kTorchFolderPrefix) || folders_.contains(name)) continue;
    const std::string path = StrCat(root_, "/", name);
    struct stat facts{};
    if (lstat(path.c_str(), &facts) != 0 || !S_ISDIR(facts.st_mode)) continue;
    if (HasItsOwner(name, facts.st_uid)) folders_[name] = {TorchSocket::Open(path), now};
  }
}

void TorchFolders::Sweep(int64_t now) {
  std::erase_if(folders_, [&](const auto& entry) {
    const auto& [name, served] = entry;
    if (!served.socket.ok() || !(*served.socket)->Sweep(now)) return true;
    // The prolog touches the folder for each task.
    struct stat facts{};
    if (lstat(StrCat(root_, "/", name).c_str(), &facts) != 0) return true;
    const int64_t idle_since = now - kIdleFolderMicros;
    if (served.last_use > idle_since || facts.st_ctime > idle_since / 1'000'000) return false;
    (*served.socket)->RemoveFolder();
    return true;
  });
}

TorchProcesses TorchFolders::processes() const {
  TorchProcesses all;
  for (const auto& [name, served] : folders_) {
    if (!served.socket.ok()) continue;
    const TorchProcesses own = (*served.socket)->processes();
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

std::vector<absl::Status> TorchFolders::Problems() const {
  std::vector<absl::Status> problems;
  for (const auto& [name, served] : folders_) {
    const absl::Status status =
        served.socket.ok() ? (*served.socket)->Problem(NowMicros()) : served.socket.status();
    if (!status.ok()) problems.push_back(WithContext(status, "PyTorch cannot be recorded"));
  }
  return problems;
}

}  // namespace purlin
