#include "analysis/metrics/launch_source.h"

#include <algorithm>
#include <array>

#include "analysis/merge/counter_block.h"
#include "base/parallel.h"

namespace purlin {
namespace {

// In the order of kLaunchColumns, after the duration.
constexpr std::array kShapeFields = {&Shape::grid,    &Shape::workgroup, &Shape::lds,
                                     &Shape::scratch, &Shape::vgprs,     &Shape::accum_vgprs,
                                     &Shape::sgprs};
static_assert(kShapeFields.size() + 1 == kLaunchColumns.size());
constexpr int kFirstCounter = kLaunchColumns.size();

class RankColumns : public LaunchValues {
 public:
  RankColumns(std::shared_ptr<const Rank> rank, const std::vector<int32_t>& shapes, double weight,
              double untimed)
      : rank_(std::move(rank)), weight_(weight), untimed_(untimed) {
    batches_ = LaunchBatches(*rank_, [&](const Launch& launch) {
      return shapes[&launch - rank_->launches.data()] != kLeftOut;
    });
    blocks_.reserve(batches_.size());
    for (const std::vector<uint32_t>& batch : batches_) {
      blocks_.emplace_back(*rank_, batch);
      std::vector<uint32_t>& numbers = shapes_.emplace_back();
      for (const uint32_t launch : batch) numbers.push_back(shapes[launch]);
    }
  }

  size_t RowGroups() const override { return batches_.size(); }
  std::span<const uint32_t> Shapes(size_t row_group) const override { return shapes_[row_group]; }
  double Weight() const override { return weight_; }

  int Find(const std::string& name) const override {
    const auto* const column = std::ranges::find(kLaunchColumns, name);
    if (column != kLaunchColumns.end()) return static_cast<int>(column - kLaunchColumns.begin());
    const std::optional<uint32_t> counter = rank_->counters.Find(name);
    return counter ? kFirstCounter + static_cast<int>(*counter) : -1;
  }

  absl::Status Read(int column, size_t row_group, std::span<double> values) const override {
    if (column >= kFirstCounter) return blocks_[row_group].Read(column - kFirstCounter, values);
    std::ranges::transform(batches_[row_group], values.begin(), [&](uint32_t index) {
      const Launch& launch = rank_->launches[index];
      if (column == 0) {
        return rank_->timing == Rank::Timing::kNone ? untimed_
                                                    : static_cast<double>(launch.duration);
      }
      const int64_t value = rank_->shapes[launch.shape].*kShapeFields[column - 1];
      return value == kNullInt ? kNullDouble : static_cast<double>(value);
    });
    return absl::OkStatus();
  }

 private:
  std::shared_ptr<const Rank> rank_;
  double weight_;
  double untimed_;
  std::vector<std::vector<uint32_t>> batches_;
  std::vector<std::vector<uint32_t>> shapes_;
  std::vector<CounterBlock> blocks_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const Rank>> RankCache::Open(size_t index) {
  if (index < first_ || index >= first_ + joined_.size()) {
    joined_.clear();
    std::vector<std::shared_ptr<const Rank>> next(std::min(ThreadCount(), ranks_.size() - index));
    RETURN_IF_ERROR(ParallelFor(next.size(), [&](size_t i) -> absl::Status {
      ASSIGN_OR_RETURN(Rank rank, Rank::Join(*ranks_[index + i].shards));
      next[i] = std::make_shared<const Rank>(std::move(rank));
      return absl::OkStatus();
    }));
    first_ = index;
    joined_ = std::move(next);
  }
  return joined_[index - first_];
}

LaunchSource LaunchSourceOf(RankCache& cache, NumberShapes number_shapes, double untimed) {
  return {.ranks = cache.ranks().size(),
          .open = [&cache, number_shapes = std::move(number_shapes),
                   untimed](size_t index) -> absl::StatusOr<std::shared_ptr<const LaunchValues>> {
            ASSIGN_OR_RETURN(const std::shared_ptr<const Rank> rank, cache.Open(index));
            return std::make_shared<const RankColumns>(rank, number_shapes(index, *rank),
                                                       cache.ranks()[index].job->weight, untimed);
          }};
}

}  // namespace purlin
