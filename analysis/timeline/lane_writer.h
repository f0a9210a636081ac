// Writes lanes in the layout of lane_layout.h.
//
//   LaneWriter out;
//   out.StartLane(LaneRole::kStream, "stream 7", 0);
//   out.Add({.start = 10, .end = 25, .name = out.Intern("gemm")});
//   std::string bytes = std::move(out).Finish();
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "analysis/timeline/slices.h"
#include "base/string_pool.h"
#include "proto/timeline.pb.h"

namespace purlin {

// What is shown of a slice only when somebody asks for it.
struct SliceFacts {
  int64_t next_launched = kNullInt;  // the slice that this event's call launched after it
  int64_t launched = kNullInt;       // by this call
  int64_t dispatch = kNullInt;
  int64_t bytes = kNullInt;
  // Names. 0 is the empty one.
  int64_t kernel = 0;  // its whole name
  int64_t operator_name = 0;
  int64_t range = 0;
  int64_t shapes = 0;
  int64_t module = 0;
  int64_t python = 0;
};

class LaneWriter {
 public:
  // A search by name finds the longest slice, and prefers those that begin at `steady_from` or
  // later, since warm-up is rarely what somebody looks for.
  explicit LaneWriter(int64_t steady_from = 0) : steady_from_(steady_from) { Intern(""); }

  int64_t Intern(std::string_view name) { return names_.Intern(name); }
  // Returns its number.
  int StartLane(LaneRole role, std::string name, int depth);
  // It begins no sooner than the one before it ends. Its id is the number of slices before it.
  void Add(const LaneSlice& slice, const SliceFacts& facts = {});
  int64_t size() const { return slices_.rows; }

  std::string Finish(cached::JobTimeline job = {}) &&;

 private:
  struct ChunkedTable {
    void Add(std::span<const int64_t> row);
    void EndChunk();

    std::vector<std::vector<int64_t>> columns;  // of the chunk at hand
    int64_t rows = 0;
    std::string bytes;
    cached::LaneIndex::Chunks chunks;
  };
  // Less than half of a LaneSlice, since a lane may have tens of millions.
  struct HeldSlice {
    int64_t start = 0;
    int64_t end = 0;
    int32_t link = -1;  // -1 for none, like the rank
    int32_t rank = -1;
    uint32_t name = 0;
    SliceKind kind = SliceKindOf(TimeKind::kKernel);
  };
  struct Tile {
    int level = 0;
    int64_t number = 0;
    std::vector<LaneSlice> shown;
  };

  std::vector<LaneSlice> SumTile(std::span<const HeldSlice> slices, int level, int64_t number,
                                 int whole_levels, std::vector<Tile>& kept) const;
  std::vector<LaneSlice> Widen(std::span<const HeldSlice> slices) const;
  void EndLane();
  std::string NameChunks();

  const int64_t steady_from_;
  StringPool names_;
  // For each name: whether its longest slice is steady, its length and its id.
  std::vector<std::tuple<bool, int64_t, int64_t>> longest_;
  cached::LaneIndex index_;
  ChunkedTable slices_;
  ChunkedTable sums_;
  std::vector<HeldSlice> lane_;  // the one at hand
};

}  // namespace purlin
