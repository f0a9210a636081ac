#include "ingest/capture/torch_process.h"

#include <algorithm>

#include "base/random_id.h"
#include "base/strings.h"

namespace purlin {
namespace {

// Kineto's own, unless the file that KINETO_CONFIG names has another.
constexpr int64_t kUsualPollMicros = 5'000'000;
// Polling starts with the import, and the exit guard shows its end. This is for a process without
// one.
constexpr int64_t kImportMicros = 15'000'000;
// Kineto looks at the clock once a second, and refuses a start that has passed by then.
constexpr int64_t kWindowNoticeMicros = 1'500'000;
// A window that stands in for steps starts two seconds after the poll. One more is for a slow node.
constexpr int64_t kStandInDelayMicros = 2'000'000;
constexpr int64_t kStandInWindowMicros = kStandInDelayMicros + 1'000'000;

}  // namespace

TorchProcess::TorchProcess(JobProcess process, std::shared_ptr<const UserFolder> folder,
                           int32_t own_pid, int64_t now)
    : process_(std::move(process)),
      folder_(std::move(folder)),
      own_pid_(own_pid),
      imported_(now + kImportMicros),
      poll_micros_(kUsualPollMicros) {}

std::string TorchProcess::OwnFile(std::string_view stem, std::string_view ending) const {
  return StrCat(stem, "_", own_pid_, ending);
}

bool TorchProcess::IsGuarded() const { return folder_->Look(OwnFile("guard")).has_value(); }

bool TorchProcess::IsHelper() const {
  return process_.name == "pt_elastic" || process_.name == "pt_data_worker";
}

void TorchProcess::Ask(const TraceRequest& request, int64_t deadline, bool needs_guard) {
  request_ = request;
  stem_ = RandomId();
  deadline_ = deadline;
  needs_guard_ = needs_guard;
  stand_in_due_ = 0;
  idle_polls_ = 0;
  progress_ = {};
}

std::string TorchProcess::AnswerPoll(const KinetoMessage& poll, std::string_view folder_name,
                                     int64_t now) {
  // Polls that waited for an agent which was held up come all at once.
  constexpr int64_t kShortestPollMicros = 100'000;
  if (last_poll_ != 0 && now - last_poll_ >= kShortestPollMicros) {
    poll_micros_ = std::min(now - last_poll_, kUsualPollMicros);
    if (progress_.began != 0 && poll.idle) ++idle_polls_;
  }
  last_poll_ = now;
  Observe(now);
  if (!request_ || progress_.began != 0 || !poll.idle || now > deadline_) return "";

  if (request_->window.count() > 0) {
    int64_t due = now + kStandInWindowMicros;
    if (request_->calls == 0) {
      // As late as it can be, since an exit has to wait for a window that is due.
      const int64_t notice = request_->window_start - now;
      if (notice < kWindowNoticeMicros || notice > poll_micros_ + 2 * kWindowNoticeMicros)
        return "";
      due = request_->window_start + kWindowNoticeMicros;
    }
    // The guard removes its mark and then reads this, so one of the two sees what the other did.
    if (!folder_->Write(OwnFile("due"), StrCat(due)).ok()) return "";
  }
  if (request_->calls > most_calls_) {
    if (!folder_->Write(OwnFile("calls"), StrCat(request_->calls)).ok()) return "";
    most_calls_ = request_->calls;
  }
  if ((needs_guard_ || was_guarded_) && !IsGuarded()) return "";
  if (progress_.told == 0) progress_.told = now;
  TraceRequest request = *request_;
  // An older Kineto never takes a window in place of steps, so it is asked for both in turn. One
  // that is waiting for a step ignores the window, as it does any second request.
  if (request.calls > 0 && request.window.count() > 0) {
    if (stand_in_due_ == 0) {
      stand_in_due_ = now + kStandInWindowMicros;
    } else if (now > stand_in_due_) {
      stand_in_due_ = 0;
      request.calls = 0;
      request.window_start = now + kStandInDelayMicros;
    }
  }
  return KinetoConfiguration(request, StrCat(folder_name, "/", stem_));
}

void TorchProcess::Observe(int64_t now) {
  if (now >= next_look_ && !has_ended_) {
    next_look_ = now + 500'000;
    has_ended_ = !process_.Refresh();
    if (!was_guarded_ && IsGuarded()) {
      was_guarded_ = true;
      imported_ = now;
    }
  }
  if (!request_ || progress_.ended != 0) return;
  const std::string draft = OwnFile(stem_, ".json.tmp");
  const std::string name = OwnFile(stem_, ".json");
  // In this order, so that a rename between the two is not missed.
  const bool has_draft = folder_->Look(draft).has_value();
  const std::optional<struct stat> complete = folder_->Look(name);
  if ((has_draft || complete) && progress_.began == 0) {
    progress_.began = now;
    folder_->Remove(OwnFile("due"));
    folder_->Remove(OwnFile("cut"));
  }
  progress_.was_cut = complete && folder_->Look(OwnFile("cut"));
  if (progress_.was_cut)
    folder_->Remove(name);
  else if (complete && S_ISREG(complete->st_mode) && complete->st_uid == process_.user)
    progress_.trace = std::make_shared<TraceFile>(folder_, name);
  // The draft stays if the disk was full, or the program started a profiler of its own.
  if (complete || has_ended_ || idle_polls_ >= 2) {
    progress_.ended = now;
    folder_->Remove(draft);
  }
}

}  // namespace purlin
