#include "analysis/merge/scan_coordinator.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "analysis/merge/scan_peers.h"
#include "analysis/merge/scan_schedule.h"
#include "base/codec.h"
#include "base/exceptions.h"
#include "base/parallel.h"
#include "base/query_control.h"
#include "base/turns.h"

namespace purlin {
namespace {

// Each costs a thread here. With this many, merging their results is what takes the time.
constexpr size_t kMaxPeers = 32;

std::vector<std::unique_ptr<ScanCall>> CallsFor(std::span<const ScanPiece> pieces,
                                                const PieceScan& scan) {
  const auto is_stored = [](const ScanPiece& piece) { return piece.job->origin != nullptr; };
  if (scan.name.empty() || pieces.size() < 2 || !std::ranges::all_of(pieces, is_stored)) return {};
  std::vector<std::unique_ptr<ScanCall>> calls = pieces.front().job->origin->call_peers();
  calls.resize(std::min({calls.size(), pieces.size() - 1, kMaxPeers}));
  return calls;
}

pb::ScannedJob DescribeJobOf(const ScanPiece& piece) {
  // A command may change any setting of a job, so a new one must not compile until it is sent too.
  const auto& [name, weight, arch, expected_ranks, ranks, one_rank_chosen, windowed, origin,
               cache] = *piece.job;
  pb::ScannedJob described;
  described.set_index(piece.job_index);
  described.set_id(origin->id);
  described.set_revision(origin->revision);
  described.set_name(name);
  described.set_weight(weight);
  described.set_arch(arch);
  described.set_expected_ranks(expected_ranks);
  described.set_windowed(windowed);
  described.set_ranks(ranks.size());
  if (one_rank_chosen) described.set_only_rank(ranks.front().rank);
  return described;
}

class ScanCoordinator {
 public:
  ScanCoordinator(std::span<const ScanPiece> pieces, const PieceScan& scan)
      : pieces_(pieces),
        scan_(scan),
        calls_(CallsFor(pieces, scan)),
        schedule_(pieces.size(), calls_.size(), scan.Window()) {}

  ~ScanCoordinator() {
    schedule_.Close();
    for (const std::unique_ptr<ScanCall>& call : calls_) call->Cancel();
    for (std::thread& thread : threads_) thread.join();
  }

  absl::Status Run(const MergePiece& merge) {
    for (size_t peer = 0; peer < calls_.size(); ++peer) {
      // Without a thread to spare, the scan only takes longer.
      CatchExceptions([&] {
        threads_.emplace_back(&ScanCoordinator::Employ, this, peer, QueryControl::Current());
        return absl::OkStatus();
      }).IgnoreError();
    }
    while (true) {
      RETURN_IF_ERROR(WorkHere(merge));
      RETURN_IF_ERROR(MergeReady(merge));
      if (schedule_.done()) return absl::OkStatus();
      if (!calls_.empty()) LeaveTurns();
      schedule_.AwaitWork();
      RETURN_IF_ERROR(CheckCancelled());
    }
  }

 private:
  // Until there is nothing that this worker may take.
  absl::Status WorkHere(const MergePiece& merge) {
    Pipeline pipeline = {.window = scan_.Window()};
    std::vector<size_t> taken(pipeline.window);
    pipeline.take = [&](size_t item) {
      const std::optional<size_t> piece = schedule_.TakeHere();
      if (piece) taken[item % taken.size()] = *piece;
      return piece.has_value();
    };
    pipeline.work = [&](size_t item) {
      const size_t piece = taken[item % taken.size()];
      const ScanSchedule::Clock::time_point start = ScanSchedule::Clock::now();
      absl::StatusOr<ReducedPiece> reduced = scan_.ReduceHere(pieces_[piece]);
      schedule_.FinishHere(piece, std::move(reduced), ScanSchedule::Clock::now() - start);
      return absl::OkStatus();
    };
    pipeline.finish = [&](size_t) { return MergeReady(merge); };
    return RunPipeline(pipeline);
  }

  absl::Status MergeReady(const MergePiece& merge) {
    while (const auto next = schedule_.TakeNextResult()) {
      RETURN_IF_ERROR(next->second.status());
      RETURN_IF_ERROR(CheckCancelled());
      RETURN_IF_ERROR(merge(pieces_[next->first], *next->second));
    }
    return absl::OkStatus();
  }

  void Employ(size_t peer, QueryControl* query) {
    const QueryControl::Scope scope(query);
    CatchExceptions([&] {
      if (schedule_.AwaitNeedForPeers()) Converse(peer, *calls_[peer]);
      return absl::OkStatus();
    }).IgnoreError();
    calls_[peer]->Cancel();
    schedule_.DropPeer(peer);
  }

  // A peer gets pieces only once it has answered the start, so one that is away, busy or of another
  // build costs nothing.
  void Converse(size_t peer, ScanCall& call) {
    pb::ScanReply reply;
    if (!call.Write(Start()) || !call.Read(reply)) return;
    const size_t threads = std::max<size_t>(reply.threads(), 1);
    std::set<size_t> described;
    for (std::deque<size_t> asked;;) {
      if (const std::vector<size_t> range = schedule_.TakeRange(peer, threads); !range.empty()) {
        asked.insert(asked.end(), range.begin(), range.end());
        if (!call.Write(RequestFor(range, described))) return;
        continue;
      }
      if (asked.empty() || !call.Read(reply)) return;
      schedule_.FinishAway(peer, asked.front(), ResultIn(reply, pieces_[asked.front()]),
                           reply.ByteSizeLong());
      asked.pop_front();
    }
  }

  const pb::ScanRequest& Start() {
    std::call_once(start_made_, [this] {
      pb::ScanStart& start = *start_.mutable_start();
      start.set_build(pieces_.front().job->origin->build);
      start.set_scan(std::string(scan_.name));
      start.set_inputs(scan_.encode_inputs());
    });
    return start_;
  }

  pb::ScanRequest RequestFor(std::span<const size_t> range, std::set<size_t>& described) const {
    pb::ScanRequest request;
    for (const size_t number : range) {
      const ScanPiece& piece = pieces_[number];
      if (described.insert(piece.job_index).second) *request.add_jobs() = DescribeJobOf(piece);
      pb::ScanRequest::Piece& asked = *request.add_pieces();
      asked.set_job(piece.job_index);
      asked.set_first(piece.ranks.data() - piece.job->ranks.data());
      asked.set_ranks(piece.ranks.size());
    }
    return request;
  }

  std::optional<ReducedPiece> ResultIn(const pb::ScanReply& reply, const ScanPiece& piece) const {
    if (reply.declined()) return std::nullopt;
    auto notes = DecodeValue<std::vector<RankNote>>(reply.notes());
    absl::StatusOr<MergeStep> step = scan_.decode(piece, reply.part());
    if (!notes.ok() || notes->size() != piece.ranks.size() || !step.ok()) return std::nullopt;
    return ReducedPiece{*std::move(step), *std::move(notes)};
  }

  const std::span<const ScanPiece> pieces_;
  const PieceScan& scan_;
  const std::vector<std::unique_ptr<ScanCall>> calls_;
  ScanSchedule schedule_;
  std::once_flag start_made_;
  pb::ScanRequest start_;
  std::vector<std::thread> threads_;
};

}  // namespace

absl::Status CoordinateScan(std::span<const ScanPiece> pieces, const PieceScan& scan,
                            const MergePiece& merge) {
  return ScanCoordinator(pieces, scan).Run(merge);
}

}  // namespace purlin
