// Runs a scan on this worker's cores and on its peers, if it has any.
#pragma once

#include <functional>
#include <span>

#include "analysis/merge/scan_piece.h"

namespace purlin {

// `merge` gets each piece's result, in order. The error is that of the first piece that fails on
// this worker; a peer's failure is never one.
using MergePiece = std::function<absl::Status(const ScanPiece&, const ReducedPiece&)>;
absl::Status CoordinateScan(std::span<const ScanPiece> pieces, const PieceScan& scan,
                            const MergePiece& merge);

}  // namespace purlin
