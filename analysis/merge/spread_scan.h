// A scan that all the workers of a cluster can share. On local files, and on a single server, it is
// ScanRanks (scan.h).
//
//   struct CountScan {
//     static constexpr std::string_view kName = "counts";
//     using Part = int64_t;
//     absl::StatusOr<Part> Reduce(const JobShards& job, const Rank& rank) const;
//
//     int64_t shortest_ns = 0;  // its members are all that Reduce may know besides the rank
//   };
//
//   RETURN_IF_ERROR(SpreadScan(workload, &diagnostics, CountScan{1000},
//                             [&](const ScanPiece& piece, int64_t part) { ... }));
//
// Other workers get a copy of the struct, and send back a part for each rank. Both must be types
// that base/codec.h encodes. Every part is merged on the worker that was asked, in order of job and
// rank, so no digit depends on who made which part. scan_schedule.h says who does.
#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "analysis/merge/scan.h"
#include "analysis/merge/scan_piece.h"
#include "base/codec.h"

namespace purlin {

// Every scan of this build is listed, so that a worker can run one that it is given by name.
class ScanListing {
 public:
  using EncodePart = std::function<absl::StatusOr<std::string>(const ScanPiece&, JoinedRanks)>;
  using Load = absl::StatusOr<EncodePart> (*)(std::string_view inputs);

  // For objects with static storage. No two have one name.
  ScanListing(std::string_view name, size_t max_at_once, Load load) noexcept;
  // Null if there is none.
  static const ScanListing* Find(std::string_view name);

  const std::string_view name;
  const size_t max_at_once;
  const Load load;

 private:
  const ScanListing* const next_;
};

namespace internal {

// A scan's Reduce takes either one rank or, for pieces of its own choosing, all ranks of a piece.
template <typename Scan>
absl::StatusOr<typename Scan::Part> ReducePiece(const Scan& scan, const ScanPiece& piece,
                                                JoinedRanks ranks) {
  if constexpr (requires { scan.Reduce(piece, ranks); }) {
    return scan.Reduce(piece, ranks);
  } else {
    return scan.Reduce(*piece.job, ranks.front());
  }
}

template <typename Scan>
constexpr size_t MaxAtOnce() noexcept {
  if constexpr (requires { Scan::kMaxAtOnce; }) {
    return Scan::kMaxAtOnce;
  } else {
    return SIZE_MAX;
  }
}

template <typename Scan>
absl::StatusOr<ScanListing::EncodePart> LoadScan(std::string_view inputs) {
  ASSIGN_OR_RETURN(Scan decoded, DecodeValue<Scan>(inputs));
  return [scan = std::make_shared<const Scan>(std::move(decoded))](
             const ScanPiece& piece, JoinedRanks ranks) -> absl::StatusOr<std::string> {
    ASSIGN_OR_RETURN(const typename Scan::Part part, ReducePiece(*scan, piece, ranks));
    return EncodeValue(part);
  };
}

template <typename Scan>
inline const ScanListing kListingOf(Scan::kName, MaxAtOnce<Scan>(), &LoadScan<Scan>);

}  // namespace internal

// `merge(piece, part)` runs in order of the pieces, and must not change `scan`. A scan whose parts
// are large may state a `kMaxAtOnce`: how many pieces one worker has under way.
template <typename Scan, typename Merge>
absl::Status SpreadScan(const ScanPieces& pieces, Diagnostics* diagnostics, const Scan& scan,
                        Merge merge) {
  using Part = typename Scan::Part;
  const auto step_of = [&merge](const ScanPiece& piece,
                                absl::StatusOr<Part> made) -> absl::StatusOr<MergeStep> {
    if (!made.ok()) return std::move(made).status();
    return [&merge, &piece, part = std::make_shared<Part>(*std::move(made))] {
      return merge(piece, std::move(*part));
    };
  };
  const ScanListing& listing = internal::kListingOf<Scan>;
  const PieceScan erased = {
      .reduce =
          [&](const ScanPiece& piece, JoinedRanks ranks) {
            return step_of(piece, internal::ReducePiece(scan, piece, ranks));
          },
      .max_at_once = listing.max_at_once,
      .name = listing.name,
      .encode_inputs = [&] { return EncodeValue(scan); },
      .decode = [&](const ScanPiece& piece,
                    std::string_view part) { return step_of(piece, DecodeValue<Part>(part)); }};
  return ScanEachPiece(pieces, diagnostics, erased);
}

// With a piece for each rank.
template <typename Scan, typename Merge>
absl::Status SpreadScan(const Workload& workload, Diagnostics* diagnostics, const Scan& scan,
                        Merge merge) {
  return SpreadScan(ScanPieces::OfEachRank(workload), diagnostics, scan, std::move(merge));
}

}  // namespace purlin
