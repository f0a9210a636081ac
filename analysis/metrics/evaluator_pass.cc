#include "analysis/metrics/evaluator_pass.h"

#include <algorithm>

#include "base/numbers.h"

namespace purlin {
namespace {

// Computes nodes for one row group at a time. A column is read when it is first needed and its
// buffer is reused after its last use, so the work stays in the processor's cache.
class RowGroupScan {
 public:
  RowGroupScan(const GraphPass& pass, const LaunchValues& launches, PassTotals& totals)
      : pass_(pass),
        nodes_(pass.nodes),
        launches_(launches),
        totals_(totals),
        buffer_of_(nodes_.size(), -1) {
    Plan(pass.reducers);
  }

  absl::Status Scan(size_t row_group) {
    Arrange(launches_.Shapes(row_group));
    if (rows_.empty()) return absl::OkStatus();
    if (totals_.launches.size() <= segments_.back().group) {
      totals_.launches.resize(segments_.back().group + 1);
    }
    for (const Segment& segment : segments_) {
      totals_.launches[segment.group] += static_cast<int64_t>(segment.size);
    }
    for (std::vector<double>& buffer : buffers_) buffer.resize(rows_.size());
    for (const Step& step : steps_) {
      if (step.reduces) {
        Reduce(step.node);
      } else if (nodes_[step.node].op == FormulaOp::kColumn) {
        RETURN_IF_ERROR(Load(step, row_group));
      } else {
        Compute(step.node);
      }
    }
    return absl::OkStatus();
  }

 private:
  struct Step {
    int node;
    bool reduces;
    int column = -1;  // the handle that `launches_` gave
  };
  // Neighbouring rows of one group.
  struct Segment {
    size_t group;
    size_t begin;
    size_t size;
  };

  void Plan(const std::vector<int>& reducers) {
    std::vector<bool> reduces(nodes_.size());
    for (const int reducer : reducers) reduces[reducer] = true;
    std::vector<int> last_use(nodes_.size(), -1);
    for (int i = static_cast<int>(nodes_.size()) - 1; i >= 0; --i) {
      if (!reduces[i] && (last_use[i] < 0 || !nodes_[i].per_launch)) continue;
      for (const int operand : nodes_[i].operands) {
        if (operand >= 0) last_use[operand] = std::max(last_use[operand], i);
      }
    }
    std::vector<int> free_buffers;
    for (int i = 0; i < static_cast<int>(nodes_.size()); ++i) {
      if (!reduces[i] && last_use[i] < 0) continue;
      steps_.push_back({i, reduces[i], FindColumn(nodes_[i])});
      if (!reduces[i]) {
        if (free_buffers.empty()) {
          free_buffers.push_back(static_cast<int>(buffers_.size()));
          buffers_.emplace_back();
        }
        buffer_of_[i] = free_buffers.back();
        free_buffers.pop_back();
      }
      for (const int operand : nodes_[i].operands) {
        if (operand < 0 || last_use[operand] != i) continue;
        free_buffers.push_back(buffer_of_[operand]);
        last_use[operand] = -1;
      }
    }
  }

  int FindColumn(const GraphNode& node) const {
    if (node.op != FormulaOp::kColumn) return -1;
    const std::string& name = pass_.columns[node.source];
    if (const int column = launches_.Find(name); column >= 0) return column;
    const std::string other = OtherSpelling(name);
    return other.empty() ? -1 : launches_.Find(other);
  }

  // Orders the rows by group, and within a group as they came.
  void Arrange(std::span<const uint32_t> shapes) {
    shapes_ = shapes;
    rows_.clear();
    segments_.clear();
    for (size_t row = 0; row < shapes.size(); ++row) {
      const int64_t group = pass_.groups.Of(shapes[row]);
      if (group >= 0) rows_.push_back(static_cast<uint64_t>(group) << 32 | row);
    }
    const bool sorted = std::ranges::is_sorted(rows_);
    if (!sorted) std::ranges::sort(rows_);
    rearranged_ = !sorted || rows_.size() != shapes.size();
    for (size_t i = 0; i < rows_.size(); ++i) {
      const size_t group = rows_[i] >> 32;
      if (segments_.empty() || segments_.back().group != group) segments_.push_back({group, i, 0});
      ++segments_.back().size;
      rows_[i] &= UINT32_MAX;
    }
  }

  absl::Status Load(const Step& step, size_t row_group) {
    std::vector<double>& out = buffers_[buffer_of_[step.node]];
    if (step.column < 0) {
      std::ranges::fill(out, kNullDouble);
    } else if (!rearranged_) {
      RETURN_IF_ERROR(launches_.Read(step.column, row_group, out));
    } else {
      as_stored_.resize(shapes_.size());
      RETURN_IF_ERROR(launches_.Read(step.column, row_group, as_stored_));
      for (size_t i = 0; i < out.size(); ++i) out[i] = as_stored_[rows_[i]];
    }
    const size_t measured = step.column < 0 ? 0 : CountMeasured(out);
    ColumnPresence& presence = totals_.presence[nodes_[step.node].source];
    presence.some |= measured > 0;
    presence.gaps |= measured < out.size();
    return absl::OkStatus();
  }

  void Compute(int index) {
    const GraphNode& node = nodes_[index];
    std::vector<double>& out = buffers_[buffer_of_[index]];
    if (node.op == FormulaOp::kNumber || node.op == FormulaOp::kOne) {
      std::ranges::fill(out, node.number);
    } else if (!node.per_launch) {
      for (const Segment& segment : segments_) {
        std::fill_n(&out[segment.begin], segment.size, pass_.values[index][segment.group]);
      }
    } else if (node.op == FormulaOp::kVariable) {
      const std::vector<double>& table = pass_.tables[node.source];
      // An earlier pass may have gone without a shard that this one can read.
      for (size_t i = 0; i < out.size(); ++i) {
        const uint32_t shape = shapes_[rows_[i]];
        out[i] = shape < table.size() ? table[shape] : kNullDouble;
      }
    } else {
      const auto operand = [&](int i) {
        return node.operands[i] < 0 ? nullptr : buffers_[buffer_of_[node.operands[i]]].data();
      };
      ApplyOperator(node.op, operand(0), operand(1), operand(2), out);
    }
  }

  void Reduce(int index) {
    const GraphNode& node = nodes_[index];
    const std::span<const double> values = buffers_[buffer_of_[node.operands[0]]];
    if (node.op == FormulaOp::kQuantile) {
      ExactQuantiles& quantiles = totals_.quantiles.at(node.operands[0]);
      for (const Segment& segment : segments_) {
        quantiles.Add(segment.group, values.subspan(segment.begin, segment.size));
      }
      return;
    }
    std::vector<Reduction>& reductions = totals_.reductions[index];
    reductions.resize(totals_.launches.size());
    const double weight = launches_.Weight();
    for (const Segment& segment : segments_) {
      reductions[segment.group].Add(node.op, values.subspan(segment.begin, segment.size), weight);
    }
  }

  const GraphPass& pass_;
  const std::vector<GraphNode>& nodes_;
  const LaunchValues& launches_;
  PassTotals& totals_;
  std::vector<Step> steps_;
  std::vector<int> buffer_of_;  // by node
  std::vector<std::vector<double>> buffers_;

  std::span<const uint32_t> shapes_;
  std::vector<uint64_t> rows_;
  std::vector<Segment> segments_;
  bool rearranged_ = false;
  std::vector<double> as_stored_;
};

}  // namespace

absl::StatusOr<PassTotals> GraphPass::Gather(const LaunchValues& launches) const {
  PassTotals totals = {.reductions = std::vector<std::vector<Reduction>>(nodes.size()),
                       .quantiles = quantiles,
                       .launches = std::vector<int64_t>(groups.count),
                       .presence = std::vector<ColumnPresence>(columns.size())};
  if (groups.count == 1 && !groups.each_shape_apart) {
    size_t count = 0;
    for (size_t i = 0; i < launches.RowGroups(); ++i) count += launches.Shapes(i).size();
    for (auto& [node, series] : totals.quantiles) series.ExpectInOneGroup(count);
  }
  RowGroupScan scan(*this, launches, totals);
  for (size_t row_group = 0; row_group < launches.RowGroups(); ++row_group) {
    RETURN_IF_ERROR(scan.Scan(row_group));
  }
  return totals;
}

}  // namespace purlin
