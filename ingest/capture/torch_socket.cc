#include "ingest/capture/torch_socket.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include "base/embedded_file.h"
#include "base/numbers.h"
#include "base/strings.h"

namespace purlin {

std::span<const EmbeddedFile> ExitGuardFiles();

struct TorchSocket::Datagram {
  // Nothing if none waits.
  static std::optional<Datagram> Receive(int socket);

  std::string bytes;
  std::string address;  // as the sender bound it
  ucred sender{};
  int64_t sent = 0;
};

namespace {

constexpr const char* kDaemonName = "dynolog";
constexpr const char* kGuardModule = "purlin_exit_guard.py";
constexpr const char* kGuardPackage = "purlin_exit_guard-1.dist-info";
// Kineto waits 90 ms for a reply, and takes a later one for the reply to its next poll.
constexpr int64_t kFreshPollMicros = 40'000;
// Any process that is running has polled within this time, even on a node that is overloaded.
constexpr int64_t kLeftBehindMicros = 600'000'000;
// These keep one user from taking all of the agent's time and memory.
constexpr int kMaxPollsInTurn = 256;
constexpr size_t kMaxPollers = 2048;

absl::StatusOr<sockaddr_un> UnixAddress(const std::string& path) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path)
    return InvalidArgument("%s is too long for the name of a socket", path);
  path.copy(address.sun_path, path.size());
  return address;
}

// The entry point comes last, since `import torch` fails on one whose module is missing. The Slurm
// prolog does the same, for a node whose agent is not running.
absl::Status InstallExitGuard(const UserFolder& folder) {
  RETURN_IF_ERROR(folder.Write(kGuardModule, ContentsOf(ExitGuardFiles(), kGuardModule)));
  ASSIGN_OR_RETURN(const UserFolder package, folder.Subfolder(kGuardPackage));
  RETURN_IF_ERROR(
      package.Write("METADATA", "Metadata-Version: 2.1\nName: purlin_exit_guard\nVersion: 1\n"));
  return package.Write("entry_points.txt",
                       "[torch.backends]\npurlin_exit_guard = purlin_exit_guard:install\n");
}

absl::StatusOr<FileDescriptor> BindDaemonSocket(const UserFolder& folder) {
  const std::string path = StrCat(folder.path(), "/", kDaemonName);
  ASSIGN_OR_RETURN(const sockaddr_un address, UnixAddress(path));
  FileDescriptor bound(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), path);
  for (const int option : {SO_PASSCRED, SO_TIMESTAMP}) {
    const int on = 1;
    if (setsockopt(bound.number(), SOL_SOCKET, option, &on, sizeof on) != 0)
      return SystemError(errno, path);
  }
  folder.Remove(kDaemonName);
  // It has to be bound by its path, which the owner can lead elsewhere.
  const FileRightsOf owner(folder.facts().st_uid, folder.facts().st_gid);
  if (bind(bound.number(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return SystemError(errno, path);
  ASSIGN_OR_RETURN(const FileDescriptor file, folder.Pin(kDaemonName));
  struct stat facts{};
  if (fstat(file.number(), &facts) != 0 || !S_ISSOCK(facts.st_mode) ||
      chmod(PathOfOpenFile(file).c_str(), 0666) != 0) {
    return FailedPrecondition("%s was replaced", path);
  }
  return bound;
}

// Asked for a file that it may not write, Kineto records all the same, under another name. Neither
// the exit guard nor the agent would see that recording, and it would be asked for again and again.
absl::Status CheckTraceFolder(const JobProcess& process, const std::string& folder) {
  if (!KinetoCanNameFolder(folder)) {
    return FailedPrecondition(
        "PyTorch cannot be told to write to %s, whose name has '#', '=', '..' or '.json'", folder);
  }
  // Otherwise the program has set its variables itself, and /proc does not show them.
  if (process.Variable("KINETO_IPC_SOCKET_DIR").empty()) return absl::OkStatus();
  std::string allowed = process.Variable("KINETO_ONDEMAND_TRACE_DIR");
  if (allowed.empty()) allowed = "/tmp";
  if (!allowed.ends_with('/')) allowed += '/';
  if ((folder + "/").starts_with(allowed)) return absl::OkStatus();
  return FailedPrecondition(
      "a process would write its traces elsewhere; its KINETO_ONDEMAND_TRACE_DIR must be %s",
      folder);
}

// The number in NAME_PID or NAME_PID.ENDING.
std::optional<int64_t> PidInName(std::string_view name) {
  name = name.substr(0, name.find('.'));
  return ParseInt(name.substr(name.rfind('_') + 1));
}

}  // namespace

std::optional<TorchSocket::Datagram> TorchSocket::Datagram::Receive(int socket) {
  // A poll lists at most 32 pids.
  Datagram datagram = {.bytes = std::string(1024, '\0')};
  iovec piece = {datagram.bytes.data(), datagram.bytes.size()};
  sockaddr_un address{};
  // No room for any file that a sender passes along, which the kernel then closes.
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(timeval)) + CMSG_SPACE(sizeof(ucred))> notes;
  msghdr header = {&address, sizeof address, &piece, 1, notes.data(), notes.size(), 0};
  const ssize_t size = recvmsg(socket, &header, 0);
  if (size < 0) return std::nullopt;
  datagram.bytes.resize(size);
  datagram.address.assign(address.sun_path, strnlen(address.sun_path, sizeof address.sun_path));
  for (cmsghdr* note = CMSG_FIRSTHDR(&header); note != nullptr; note = CMSG_NXTHDR(&header, note)) {
    if (note->cmsg_type == SCM_CREDENTIALS)
      std::memcpy(&datagram.sender, CMSG_DATA(note), sizeof datagram.sender);
    if (note->cmsg_type != SCM_TIMESTAMP) continue;
    timeval time{};
    std::memcpy(&time, CMSG_DATA(note), sizeof time);
    datagram.sent = time.tv_sec * 1'000'000 + time.tv_usec;
  }
  return datagram;
}

absl::StatusOr<std::unique_ptr<TorchSocket>> TorchSocket::Open(const std::string& path) {
  ASSIGN_OR_RETURN(UserFolder folder, UserFolder::Open(path));
  const mode_t mode = folder.facts().st_mode;
  if (folder.facts().st_uid != 0 && (mode & 077) != 0)
    return FailedPrecondition("other users can enter %s; its mode must be 700", path);
  // The kubelet gives a pod's folder the mode of the capture folder, but Python must list it.
  if ((mode & S_IWOTH) != 0 && fchmod(folder.number(), 01777) != 0) return SystemError(errno, path);
  RETURN_IF_ERROR(InstallExitGuard(folder));
  ASSIGN_OR_RETURN(FileDescriptor socket, BindDaemonSocket(folder));
  return std::make_unique<TorchSocket>(std::make_shared<UserFolder>(std::move(folder)),
                                       std::move(socket));
}

TorchSocket::TorchSocket(std::shared_ptr<const UserFolder> folder, FileDescriptor socket)
    : folder_(std::move(folder)), socket_(std::move(socket)), bound_(folder_->Look(kDaemonName)) {}

TorchSocket::~TorchSocket() { folder_->Remove(kDaemonName); }

void TorchSocket::Serve(int64_t now) {
  for (int turn = 0; turn < kMaxPollsInTurn; ++turn) {
    const std::optional<Datagram> datagram = Datagram::Receive(socket_.number());
    if (!datagram) break;
    const absl::Status status = Answer(*datagram, now);
    if (absl::IsFailedPrecondition(status)) {
      problem_ = status;
      problem_time_ = now;
    }
  }
  std::erase_if(pollers_, [&](const auto& entry) {
    const Poller& poller = entry.second;
    poller.process->Observe(now);
    if (!poller.process->has_ended()) return false;
    folder_->Remove(poller.socket_name);
    for (const char* mark : {"guard_", "due_", "calls_", "cut_"})
      folder_->Remove(StrCat(mark, poller.process->own_pid()));
    return true;
  });
}

absl::Status TorchSocket::Answer(const Datagram& datagram, int64_t now) {
  ASSIGN_OR_RETURN(const KinetoMessage message, ParseKinetoMessage(datagram.bytes));
  const uid_t owner = folder_->facts().st_uid;
  if (owner != 0 && datagram.sender.uid != owner) return InvalidArgument("not the folder's owner");
  const size_t slash = datagram.address.rfind('/');
  if (slash == std::string::npos) return InvalidArgument("the sender is in no folder");
  const std::string folder_name = datagram.address.substr(0, slash);
  const std::string name = datagram.address.substr(slash + 1);
  if (!(folder_->path() + "/").starts_with(folder_name + "/")) {
    return FailedPrecondition(
        "a process knows %s as %s, and a reply would crash it; its KINETO_IPC_SOCKET_DIR must be "
        "that path, or the start of it",
        folder_->path(), folder_name);
  }
  if (!message.is_poll) {
    // A late one would be taken for a configuration.
    if (NowMicros() - datagram.sent < kFreshPollMicros) Reply(datagram, name, KinetoContextReply());
    return absl::OkStatus();
  }

  const pid_t pid = datagram.sender.pid;
  if (pid == 0) {
    return FailedPrecondition(
        "a process in %s cannot be seen from the agent's container, which needs hostPID",
        folder_->path());
  }
  if (!pollers_.contains(pid)) {
    absl::StatusOr<JobProcess> process = ReadJobProcess(pid);
    if (absl::IsPermissionDenied(process.status())) {
      return FailedPrecondition(
          "cannot read the variables of a process in %s; the agent needs CAP_SYS_PTRACE",
          folder_->path());
    }
    RETURN_IF_ERROR(process.status());
    // The poll may have waited for so long that the pid is another process's.
    if (process->user != datagram.sender.uid || pollers_.size() >= kMaxPollers)
      return InvalidArgument("not the sender");
    RETURN_IF_ERROR(CheckTraceFolder(*process, folder_name));
    pollers_[pid] = {
        std::make_shared<TorchProcess>(*std::move(process), folder_, message.own_pid, now), name};
  }
  Poller& poller = pollers_[pid];
  const std::string configuration = poller.process->AnswerPoll(message, folder_name, now);
  // Kineto reads one reply at each poll, so each late one would delay all later ones by a poll.
  // Without a reply it only waits a little, in a thread of its own.
  const bool is_fresh = NowMicros() - datagram.sent < kFreshPollMicros;
  if (!configuration.empty() || (is_fresh && !poller.owes_a_read))
    Reply(datagram, name, KinetoPollReply(configuration));
  poller.owes_a_read = !configuration.empty();
  return absl::OkStatus();
}

void TorchSocket::Reply(const Datagram& datagram, const std::string& name,
                        std::string_view bytes) const {
  // The sender may since have put a link to anybody's socket in the place of its own.
  const absl::StatusOr<FileDescriptor> target = folder_->Pin(name);
  struct stat facts{};
  if (!target.ok() || fstat(target->number(), &facts) != 0 || !S_ISSOCK(facts.st_mode) ||
      facts.st_uid != datagram.sender.uid) {
    return;
  }
  const sockaddr_un address = *UnixAddress(PathOfOpenFile(*target));
  sendto(socket_.number(), bytes.data(), bytes.size(), MSG_NOSIGNAL,
         reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

std::vector<std::shared_ptr<TorchProcess>> TorchSocket::processes() const {
  std::vector<std::shared_ptr<TorchProcess>> all;
  all.reserve(pollers_.size());
  for (const auto& [pid, poller] : pollers_) all.push_back(poller.process);
  return all;
}

absl::Status TorchSocket::Problem(int64_t now) const {
  return now - problem_time_ < 60'000'000 ? problem_ : absl::OkStatus();
}

bool TorchSocket::Sweep(int64_t now) const {
  const std::optional<struct stat> daemon = folder_->Look(kDaemonName);
  if (!daemon || !bound_ || daemon->st_ino != bound_->st_ino) return false;
  if (now - daemon->st_mtime * 1'000'000 < kLeftBehindMicros) return true;
  std::set<std::string> kept = {kDaemonName, kGuardModule};
  std::set<int64_t> pids;
  for (const auto& [pid, poller] : pollers_) {
    kept.insert(poller.socket_name);
    pids.insert(poller.process->own_pid());
  }
  for (const std::string& name : folder_->Names()) {
    // A complete trace that is this old is of a request that was withdrawn.
    const bool is_in_use = pids.contains(PidInName(name).value_or(0)) && !name.ends_with(".json");
    const std::optional<struct stat> facts = folder_->Look(name);
    if (!is_in_use && !kept.contains(name) && facts &&
        facts->st_ctime < (now - kLeftBehindMicros) / 1'000'000) {
      folder_->Remove(name);
    }
  }
  return true;
}

void TorchSocket::RemoveFolder() const {
  for (const char* name : {kGuardPackage, "__pycache__"}) {
    const absl::StatusOr<UserFolder> inner = folder_->Subfolder(name);
    if (!inner.ok()) continue;
    for (const std::string& file : inner->Names()) inner->Remove(file);
    unlinkat(folder_->number(), name, AT_REMOVEDIR);
  }
  folder_->Remove(kGuardModule);
  folder_->Remove(kDaemonName);
  rmdir(folder_->path().c_str());
}

void AwaitReadable(const std::vector<int>& files, Milliseconds most) {
  std::vector<pollfd> watched;
  watched.reserve(files.size());
  for (const int file : files) watched.push_back({file, POLLIN, 0});
  poll(watched.data(), watched.size(), static_cast<int>(most.count()));
}

}  // namespace purlin
