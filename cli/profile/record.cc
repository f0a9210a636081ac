#include "cli/profile/record.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "base/shell_words.h"
#include "base/strings.h"
#include "cli/profile/attach.h"
#include "commands/client/console.h"
#include "ingest/profile/child_process.h"
#include "ingest/profile/recording_folder.h"

namespace purlin {
namespace {

std::string Unavailable(const CounterPlan& plan) {
  return StrCat("rocprofv3 cannot collect ", ListSome(plan.unavailable, 6),
                ", so the metrics that need them stay empty");
}

absl::StatusOr<CounterPlan> FirstPlan(const ProfileRequest& request) {
  ASSIGN_OR_RETURN(CounterPlan plan, request.Plan(request.dialect));
  if (!plan.unavailable.empty() && !request.quiet) PrintNote(Unavailable(plan));
  return plan;
}

std::string EndOf(const ChildResult& result) {
  if (result.interrupted) return "was interrupted";
  if (result.signal != 0) return StrCat("was ended by a signal (", strsignal(result.signal), ")");
  return StrCat("failed with status ", result.status);
}

class Recorder {
 public:
  Recorder(const ProfileRequest& request, CounterPlan plan, RecordingFolder& folder)
      : request_(request), plan_(std::move(plan)), folder_(folder), dialect_(request.dialect) {}

  absl::StatusOr<CounterPlan> RunAll() && {
    RETURN_IF_ERROR(Prepare());
    WarnOfRepeats();
    for (size_t next = 0; next < runs_.size();) {
      const ProfilerRun& run = runs_[next];
      ASSIGN_OR_RETURN(const ChildResult result, Run(run));
      const bool has_kernels = folder_.HasKernels(run.folder);
      if (result.ok() && has_kernels) {
        ++next;
      } else if (result.ok()) {
        return NoKernels(run);
      } else if (!result.interrupted && !has_kernels && dialect_.LearnFrom(result.text)) {
        Note("this rocprofv3 is an older one; trying again without what it refused");
        RETURN_IF_ERROR(Replan());
      } else {
        return FailedPrecondition("%s %s", run.title, EndOf(result));
      }
    }
    if (request_.settings.single_run && request_.settings.line.has_launcher())
      WarnOfMissingGroups();
    return std::move(plan_);
  }

 private:
  void Note(std::string_view text) const {
    if (!request_.quiet) PrintNote(text);
  }

  absl::Status Prepare() {
    runs_ = PlanRuns(request_.settings, plan_, dialect_, folder_.absolute());
    return folder_.WriteSettings(SettingsFiles(request_.settings, plan_));
  }

  // Every pass names the definitions, so none has run if they are refused.
  absl::Status Replan() {
    const size_t unavailable = plan_.unavailable.size();
    ASSIGN_OR_RETURN(plan_, request_.Plan(dialect_));
    if (plan_.unavailable.size() > unavailable) PrintWarning(Unavailable(plan_));
    return Prepare();
  }

  absl::StatusOr<ChildResult> Run(const ProfilerRun& run) const {
    Note(StrCat("recording ", run.title, " in ", folder_.path()));
    // Each run reads a redirected file from the same place.
    if (input_start_ >= 0) lseek(STDIN_FILENO, input_start_, SEEK_SET);
    using enum ChildOptions::Output;
    return RunChild(run.command, {request_.report_needs_output ? kShownAsErrors : kShown});
  }

  absl::Status NoKernels(const ProfilerRun& run) const {
    const RecordingSettings& settings = request_.settings;
    const bool counts = run.folder.empty() || run.folder.starts_with("pass_");
    const bool filtered = counts && !(settings.kernels.empty() && settings.iterations.empty());
    return FailedPrecondition(
        "%s recorded no kernel: %s%s", run.title,
        filtered ? "none matches -k and -d"
                 : "the program launched none, or rocprofv3 could not see them",
        settings.line.has_launcher() ? ", or the ranks' nodes do not share this folder" : "");
  }

  void WarnOfRepeats() const {
    if (runs_.size() < 2) return;
    struct stat input = {};
    if (fstat(STDIN_FILENO, &input) == 0 && S_ISFIFO(input.st_mode)) {
      Note(
          "standard input is a pipe, which only one run can read; a file given with < reaches all");
    }
    if (request_.settings.own_rank == 0) {
      PrintWarning(
          "each rank will run the program several times, which MPI does not allow under one "
          "launcher. For an MPI program, put the launcher after purlin's --, or give --single-run");
    }
  }

  void WarnOfMissingGroups() const {
    std::vector<int64_t> missing;
    for (size_t i = 0; i < plan_.passes.size(); ++i) {
      if (!folder_.HasKernels(PassFolderName(i))) missing.push_back(static_cast<int64_t>(i) + 1);
    }
    if (missing.empty()) return;
    PrintWarning(StrCat("no rank recorded counter group ", ListRanges(missing),
                        "; --single-run needs ", plan_.passes.size(),
                        " ranks that launch kernels"));
  }

  const ProfileRequest& request_;
  CounterPlan plan_;
  RecordingFolder& folder_;
  RocprofDialect dialect_;
  std::vector<ProfilerRun> runs_;
  const off_t input_start_ = lseek(STDIN_FILENO, 0, SEEK_CUR);
};

}  // namespace

absl::StatusOr<Recording> RecordRuns(const ProfileRequest& request) {
  ASSIGN_OR_RETURN(CounterPlan plan, FirstPlan(request));
  ASSIGN_OR_RETURN(RecordingFolder folder,
                   RecordingFolder::Claim(request.Folder(), request.may_number_folder));
  // purlin's Slurm prolog cannot see a rocprofv3 that is started by its full path.
  setenv("PURLIN_PROFILE", "off", 1);
  absl::StatusOr<CounterPlan> done = request.attached
                                         ? RecordProcess(request, std::move(plan), folder)
                                         : Recorder(request, std::move(plan), folder).RunAll();
  if (done.ok()) return Recording{folder.path(), *std::move(done)};
  if (folder.ReleaseIfUnused()) return done.status();
  return FailedPrecondition("%s; what was recorded is in %s", MessageOf(done.status()),
                            folder.path());
}

absl::StatusOr<std::string> DescribeRuns(const ProfileRequest& request) {
  ASSIGN_OR_RETURN(const CounterPlan plan, FirstPlan(request));
  ASSIGN_OR_RETURN(const RecordingFolder folder,
                   RecordingFolder::Preview(request.Folder(), request.may_number_folder));
  if (request.attached) return DescribeAttaching(request, plan, folder);
  std::string text;
  for (const ProfilerRun& run :
       PlanRuns(request.settings, plan, request.dialect, folder.absolute())) {
    StrAppend(&text, "# ", run.title, "\n");
    for (size_t i = 0; run.folder.empty() && i < plan.passes.size(); ++i) {
      StrAppend(&text, "# ", PassFolderName(i), ": ", Join(plan.passes[i], " "), "\n");
    }
    StrAppend(&text, ShellLine(run.command), "\n");
  }
  return text;
}

}  // namespace purlin
