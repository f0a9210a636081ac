// Who reduces which piece of a scan: the worker that was asked, which is called "here", or a peer.
//
// Pieces are handed out in order, to whoever is ready for more. This worker takes them one at a
// time. A peer takes a range of them, and a second one so that it never waits for the network.
// Ranges shrink towards the end, so that all finish together. Results wait here for their turn to
// be merged, and whoever is too far ahead gets no more for now.
//
// No answer depends on a peer. When one fails, its pieces are handed out again. So they are when
// the merge waits for a peer that has long been silent. Whichever result then comes first is used,
// since they are equal.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "analysis/merge/scan_piece.h"

namespace purlin {

// Any thread may call it. Pieces and peers are numbered from 0.
class ScanSchedule {
 public:
  using Clock = std::chrono::steady_clock;

  // `window` is how many pieces this worker has under way.
  ScanSchedule(size_t pieces, size_t peers, size_t window)
      : window_(window), end_(pieces), peers_(peers) {}

  // For this worker. Null if there is nothing that it may do now.
  std::optional<size_t> TakeHere();
  void FinishHere(size_t piece, absl::StatusOr<ReducedPiece> result, Clock::duration time);
  // The next result in order, if it has come. It is for one thread at a time.
  std::optional<std::pair<size_t, absl::StatusOr<ReducedPiece>>> TakeNextResult();
  bool done();
  // Returns when there may be something to take or to merge, and soon in any case.
  void AwaitWork();
  // Wakes the peers, which get no more.
  void Close();

  // For a peer. False if the scan was over before it was worth a peer's while.
  bool AwaitNeedForPeers();
  // Empty if it has enough to do. If it has nothing, this waits, and is empty only after Close.
  std::vector<size_t> TakeRange(size_t peer, size_t threads);
  // Without a result, the piece is left to this worker.
  void FinishAway(size_t peer, size_t piece, std::optional<ReducedPiece> result, size_t bytes);
  void DropPeer(size_t peer);

 private:
  struct Peer {
    size_t unanswered = 0;
    Clock::time_point heard;  // its last answer, or when it was given work after having none
  };
  struct Result {
    absl::StatusOr<ReducedPiece> reduced;
    size_t bytes = 0;  // as it came from a peer
  };

  // All of these need the lock.
  bool IsWanted(size_t piece) const;
  size_t FreeForPeers() const;
  std::optional<size_t> NextForHere() const;
  size_t SizeOfRange(size_t threads) const;
  void Keep(size_t piece, Result result);
  void Recall(size_t peer);

  const size_t window_;
  std::mutex mutex_;  // guards all below
  std::condition_variable changed_;
  size_t merged_ = 0;  // the pieces before this are
  size_t next_ = 0;    // the first that was never handed out
  size_t end_;         // nothing after a piece that failed is of use
  bool closed_ = false;
  std::vector<Peer> peers_;
  std::set<size_t> here_;          // taken by this worker, and not merged
  std::map<size_t, size_t> away_;  // to the peer that has it
  std::set<size_t> returned_;      // free for anybody
  std::set<size_t> declined_;      // free for this worker
  std::map<size_t, Result> results_;
  size_t result_bytes_ = 0;
  // Of the pieces that this worker has reduced.
  size_t timed_ = 0;
  Clock::duration total_time_{};
  Clock::duration longest_time_{};
};

}  // namespace purlin
