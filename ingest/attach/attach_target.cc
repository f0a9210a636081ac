#include "ingest/attach/attach_target.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "base/base_name.h"
#include "base/strings.h"
#include "ingest/profile/installed_profiler.h"

namespace purlin {
namespace {

constexpr std::string_view kAttachLibrary = "librocprofiler-sdk-attach.so";
constexpr std::string_view kToolLibrary = "librocprofiler-sdk-tool.so";

class MappedLibraries {
 public:
  explicit MappedLibraries(std::set<std::string> paths) : paths_(std::move(paths)) {}

  // The path of one whose name starts so; empty if there is none.
  std::string Find(std::string_view name) const {
    for (const std::string& path : paths_) {
      if (BaseName(path).starts_with(name)) return path;
    }
    return "";
  }
  bool Has(std::string_view name) const { return !Find(name).empty(); }

 private:
  std::set<std::string> paths_;
};

std::string InstallationOf(const std::string& library) {
  return std::filesystem::path(library).parent_path().parent_path();
}

absl::Status FindRocm(const MappedLibraries& libraries, AttachTarget& target) {
  if (libraries.Has("libtorch")) {
    return FailedPrecondition(
        "it is a PyTorch program, which is recorded through PyTorch's own profiler");
  }
  target.was_attached = libraries.Has(kToolLibrary);
  const std::string library = libraries.Find(kAttachLibrary);
  if (libraries.Has("libroctracer") || libraries.Has("librocprofiler64") ||
      (libraries.Has("librocprofiler-sdk.so") && (library.empty() || !target.was_attached))) {
    return FailedPrecondition("it has loaded a profiler of its own");
  }
  const std::string runtime = libraries.Find("libhsa-runtime64.so");
  if (runtime.empty()) return FailedPrecondition("it has not loaded ROCm's runtime");
  if (runtime.ends_with(" (deleted)"))
    return FailedPrecondition("its ROCm was replaced after it started");
  target.rocm = InstallationOf(runtime);
  std::error_code ignored;
  if (library.empty()) {
    if (!std::filesystem::exists(target.Reach(StrCat(target.rocm, "/lib/", kAttachLibrary)),
                                 ignored)) {
      return FailedPrecondition("its ROCm, %s, is too old or incomplete: attaching needs ROCm 7.1",
                                target.rocm);
    }
    return FailedPrecondition("it was started without ROCP_TOOL_ATTACH=1");
  }
  if (InstallationOf(library) != target.rocm) {
    return FailedPrecondition("it has loaded two installations of ROCm, %s and %s", target.rocm,
                              InstallationOf(library));
  }
  if (!std::filesystem::exists(target.Reach(target.profiler()), ignored))
    return FailedPrecondition("its ROCm, %s, has no rocprofv3", target.rocm);
  return absl::OkStatus();
}

// rocprofv3 runs as the process's user, and is not its ancestor. From scope 1 on, Yama allows that
// only with CAP_SYS_PTRACE, which no user may be lent, and at scope 3 not at all.
absl::Status CheckYama(const AttachTarget& target, const std::string& node_root) {
  int scope = 0;
  std::ifstream(node_root + "/proc/sys/kernel/yama/ptrace_scope") >> scope;
  const bool is_root = target.process.user == 0 && !target.in_container;
  if (scope < (is_root ? 3 : 1)) return absl::OkStatus();
  return FailedPrecondition(
      "ptrace is not allowed: attaching needs kernel.yama.ptrace_scope to be 0, and it is %d",
      scope);
}

absl::Status ReadCredentials(AttachTarget& target) {
  ASSIGN_OR_RETURN(ProcessStatus status, target.process.ReadStatus());
  if (status.is_stopped) return FailedPrecondition("it is stopped");
  if (status.is_traced) return FailedPrecondition("a debugger or profiler is attached to it");
  if (target.in_container && status.has_capabilities) {
    return FailedPrecondition(
        "ptrace is not allowed: it has capabilities, which rocprofv3 is not given in a container. "
        "Run it as another user than root, or drop them all");
  }
  target.inner_pid = target.in_container ? status.inner_pid : target.process.pid;
  target.groups = std::move(status.groups);
  return absl::OkStatus();
}

}  // namespace

std::string AttachTarget::Reach(const std::string& path) const {
  return StrCat("/proc/", process.pid, "/root", path);
}

bool HasProfilerLibrary(const JobProcess& process) {
  const absl::StatusOr<std::set<std::string>> libraries = process.ReadLibraries();
  return libraries.ok() && MappedLibraries(*libraries).Has(kToolLibrary);
}

absl::Status CheckRoomFor(const AttachTarget& target, const std::string& folder) {
  // Some hundred thousand launches. The value is a judgement.
  constexpr uint64_t kLeastFreeBytes = 100'000'000;
  const std::string path = target.Reach(folder);
  struct stat facts = {};
  struct statvfs disk = {};
  if (stat(path.c_str(), &facts) != 0 || statvfs(path.c_str(), &disk) != 0)
    return FailedPrecondition("it cannot see the folder %s", folder);
  const bool may_write = (facts.st_mode & S_IWOTH) != 0 ||
                         (facts.st_uid == target.process.user && (facts.st_mode & S_IWUSR) != 0);
  if (!S_ISDIR(facts.st_mode) || !may_write || (disk.f_flag & ST_RDONLY) != 0)
    return FailedPrecondition("it cannot write to %s", folder);
  if (disk.f_bavail * disk.f_frsize < kLeastFreeBytes || (disk.f_files > 0 && disk.f_favail == 0))
    return FailedPrecondition("%s has less than %d MB free", folder, kLeastFreeBytes / 1'000'000);
  return absl::OkStatus();
}

absl::StatusOr<AttachTarget> InspectAttachTarget(const JobProcess& process,
                                                 const std::string& node_root) {
  AttachTarget target = {.process = process};
  if (geteuid() != 0 && geteuid() != process.user)
    return FailedPrecondition("ptrace is not allowed: it belongs to another user");
  std::error_code error;
  target.in_container = !std::filesystem::equivalent(target.Reach("/"), "/", error);
  if (!process.IsRunning()) return NotFound("it has ended");
  if (error) return SystemError(error.value(), "ptrace is not allowed");
  ASSIGN_OR_RETURN(std::set<std::string> libraries, process.ReadLibraries());
  RETURN_IF_ERROR(FindRocm(MappedLibraries(std::move(libraries)), target));
  RETURN_IF_ERROR(ReadCredentials(target));
  RETURN_IF_ERROR(CheckYama(target, node_root));
  // The library's own choice is the working directory, which may be shared or read-only. It keeps
  // the first folder that it is given, so a capture's folder would not do.
  const std::string stated = process.Variable("TMPDIR");
  const std::string temporary =
      stated.starts_with('/') && PlaceholderIn(stated).empty() ? stated : "/tmp";
  target.scratch = StrCat(temporary, "/purlin-", process.pid, "-", process.start_ticks);
  return target;
}

}  // namespace purlin
