// A process that polls for requests to record, and the request that it is working on.
//
// Kineto never says how a request went, so that is read from the files in the socket's folder:
//
//   guard_PID            it has loaded deploy/slurm/purlin_exit_guard.py, and has not begun to exit
//   due_PID              until the time in it, a window may start; the exit guard waits for that
//   calls_PID            so many calls of an optimiser end any recording that it was asked for
//   cut_PID              the exit guard has ended the recording, because the steps had stopped
//   NAME_PID.json.tmp    the recording has begun
//   NAME_PID.json        it is complete
//
// Times are microseconds since 1970, and 0 until the thing has happened.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "ingest/capture/job_process.h"
#include "ingest/capture/kineto_protocol.h"
#include "ingest/capture/user_folder.h"

namespace purlin {

// A complete trace, which is removed with this object unless it has been moved away.
struct TraceFile {
  TraceFile(std::shared_ptr<const UserFolder> in, std::string file)
      : folder(std::move(in)), name(std::move(file)) {}
  TraceFile(const TraceFile&) = delete;
  ~TraceFile() { folder->Remove(name); }

  std::string path() const { return folder->path() + "/" + name; }

  const std::shared_ptr<const UserFolder> folder;
  const std::string name;
};

struct TraceProgress {
  int64_t told = 0;  // first
  int64_t began = 0;
  int64_t ended = 0;                 // well or not; a process that exits has ended too
  std::shared_ptr<TraceFile> trace;  // null if it failed
  bool was_cut = false;
};

class TorchProcess {
 public:
  TorchProcess(JobProcess process, std::shared_ptr<const UserFolder> folder, int32_t own_pid,
               int64_t now);

  const JobProcess& process() const { return process_; }
  int32_t own_pid() const { return own_pid_; }
  // When its `import torch` ended, or may be taken to have.
  int64_t imported() const { return imported_; }
  // Between its polls.
  int64_t poll_micros() const { return poll_micros_; }
  bool has_ended() const { return has_ended_; }
  bool IsGuarded() const;
  // torchrun itself or a data loader's worker, by the names that PyTorch gives their threads.
  bool IsHelper() const;

  // The request takes the place of any earlier one. It is repeated at each poll until the recording
  // begins or `deadline` passes: Kineto ignores a request that comes too early, and also one that
  // comes while another waits. If `needs_guard`, it is given only to a guarded process. It is never
  // given to one whose guard has seen it begin to exit.
  void Ask(const TraceRequest& request, int64_t deadline, bool needs_guard);
  // Changes what is asked from the next poll on. A recording that was asked for before still
  // counts.
  void Amend(const TraceRequest& request) { request_ = request; }
  // Kineto cannot be told, so a recording may follow all the same.
  void Withdraw() {
    request_.reset();
    progress_ = {};
  }
  const TraceProgress& progress() const { return progress_; }

  // The configuration to reply with, or nothing. `folder_name` is the folder as the process sees
  // it.
  std::string AnswerPoll(const KinetoMessage& poll, std::string_view folder_name, int64_t now);
  // Brings `progress` and `has_ended` up to date.
  void Observe(int64_t now);
  // The same, and takes the process to have ended.
  void Abandon(int64_t now) {
    has_ended_ = true;
    Observe(now);
  }

 private:
  std::string OwnFile(std::string_view stem, std::string_view ending = "") const;

  JobProcess process_;
  const std::shared_ptr<const UserFolder> folder_;
  const int32_t own_pid_;
  int64_t imported_;
  bool was_guarded_ = false;
  int64_t last_poll_ = 0;
  int64_t poll_micros_;
  int64_t next_look_ = 0;
  bool has_ended_ = false;

  std::optional<TraceRequest> request_;
  std::string stem_;
  int64_t deadline_ = 0;
  bool needs_guard_ = true;
  int most_calls_ = 0;        // that it was ever asked for
  int64_t stand_in_due_ = 0;  // of a window in place of steps, if that was the last thing asked
  int idle_polls_ = 0;        // since the recording began
  TraceProgress progress_;
};

}  // namespace purlin
