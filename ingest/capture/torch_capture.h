// One capture of a PyTorch job, on one node: the same steps on every rank, or else the same window.
//
// Kineto counts calls of the optimiser, and can start at the next multiple of a number. But it
// tells nobody its count, and each process polls at its own time, so a multiple may pass between
// two polls.
//
//   count    ....40..............80..............120.......
//   probe     |--|                                            how long is a step?
//   mark                         |                            when is the count at a multiple?
//   polls                          ^  ^ ^   ^
//   order                                         |-----|     every rank starts at 120
//
// The node with rank 0 leads. It first records a few calls, as a probe. That shows which processes
// are ranks, how long a step takes and how many calls it has, or that there is no optimiser. It
// then chooses a multiple whose period is several times what telling all ranks takes. If the job
// has other nodes, it waits for one multiple to pass, and only then gives the order, which they get
// from the server. If all ranks are here, it gives the order at once, and again if they started
// apart.
#pragma once

#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ingest/capture/job_ranks.h"
#include "ingest/capture/torch_process.h"
#include "proto/capture.pb.h"
#include "proto/messages.h"

namespace purlin {

struct TraceFacts {
  int64_t operators = 0;
  int64_t kernels = 0;
  int64_t calls = 0;  // of optimisers
  int64_t steps = 0;  // whole ones
  int64_t calls_per_step = 0;
  int64_t step_micros = 0;  // of the shortest step
  int64_t micros = 0;       // from its first event to its last
  int64_t irregular = 0;    // 1 if its calls do not repeat exactly, in two turns or more
  int64_t steps_ahead = 0;  // of the GPU at its end, so that their kernels are missing
};

// Reads a trace of that process. It is called on threads of its own.
using InspectTrace =
    std::function<absl::StatusOr<TraceFacts>(const JobProcess& process, const std::string& path)>;

struct RecordedRank {
  JobProcess process;
  RankPlace place;
  std::shared_ptr<TraceFile> trace;
  TraceFacts facts;
  std::string warning;
};

using TorchProcesses = std::vector<std::shared_ptr<TorchProcess>>;

// The processes of one job on this node that may be its ranks.
TorchProcesses PossibleRanks(TorchProcesses all);

struct TorchCaptureOptions {
  int steps = 5;
  TraceDetail detail = {.shapes = true};
  // A program that has run this long without calling an optimiser is recorded for `window`.
  Milliseconds patience{};
  Milliseconds window{};
  std::optional<Milliseconds> budget;  // fewer steps are recorded, if all would take longer
  int sampled_ranks = 0;               // as RankPlace takes it
  // How long an order takes to reach the job's other nodes; empty if they are not to be told.
  std::optional<Milliseconds> relay;
  bool needs_guard = true;
  bool settles_for_probe = false;  // if the program ends before a better trace is recorded
  bool gives_up_if_idle = false;   // in place of waiting for it to run operators
  InspectTrace inspect;
};

class TorchCapture {
 public:
  // For the node that leads, and for the others.
  explicit TorchCapture(TorchCaptureOptions options);
  TorchCapture(TorchCaptureOptions options, pb::CaptureOrder order);
  TorchCapture(const TorchCapture&) = delete;
  // Waits for a trace that is being inspected.
  ~TorchCapture();

  // `ranks` are the job's PossibleRanks. Call it several times a second, once they are observed.
  void Advance(const TorchProcesses& ranks, int64_t now);

  // No process has begun to record for it, so that nothing is lost if it is given up.
  bool IsOnlyAsking() const;
  // What it waits for, as a phrase.
  std::string Doing() const;
  // Once it is made. It lacks what only the agent knows: its `run` and `hours`.
  const std::optional<pb::CaptureOrder>& order() const { return order_; }
  // For how long the job has been slowed.
  int64_t recorded_micros() const { return recorded_micros_; }
  // Once it is over.
  const std::optional<absl::StatusOr<std::vector<RecordedRank>>>& result() const { return result_; }

 private:
  enum class Stage { kProbe, kMark, kOrder };
  struct Traced {
    std::shared_ptr<TorchProcess> source;
    TraceProgress progress;
    absl::StatusOr<TraceFacts> facts;
  };

  void Ask(const TorchProcesses& processes, const TraceRequest& request, int64_t deadline);
  void KeepProbing(const TorchProcesses& ranks, int64_t now);
  bool IsRoundOver(int64_t now) const;
  void CollectTraces();
  void Conclude(const TorchProcesses& ranks, std::vector<Traced> traces, int64_t now);
  void AfterProbe(const TorchProcesses& ranks, std::vector<Traced> traces, int64_t now);
  void PlanSteps(const TorchProcesses& ranks, const TraceFacts& probe, int64_t now);
  void OrderSteps(const TorchProcesses& ranks, int64_t last_multiple, int64_t now);
  void OrderWindow(const TorchProcesses& ranks, int64_t now);
  void Follow(const TorchProcesses& ranks);
  void AfterOrder(const TorchProcesses& ranks, std::vector<Traced> traces, int64_t now);
  void Finish(const std::vector<Traced>& traces, const std::string& warning);
  void Fail(std::string_view why);

  const TorchCaptureOptions options_;
  Stage stage_ = Stage::kProbe;
  TorchProcesses asked_;
  TraceRequest request_;  // that they were given
  size_t awaited_ = 1;    // of them, so many are known to be ranks
  int64_t give_up_ = 0;   // on those that have not begun
  std::future<std::vector<Traced>> inspected_;

  int probe_calls_ = 0;
  int64_t next_window_probe_ = 0;
  std::vector<Traced> probes_;
  pb::CaptureOrder::Steps plan_;
  int64_t period_micros_ = 0;  // between two multiples
  int64_t apart_micros_ = 0;   // ranks that begin further apart began at different multiples
  int tries_ = 0;
  std::optional<pb::CaptureOrder> order_;
  int64_t recorded_micros_ = 0;
  std::optional<absl::StatusOr<std::vector<RecordedRank>>> result_;
};

}  // namespace purlin
