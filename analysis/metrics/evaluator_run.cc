#include "analysis/metrics/evaluator_run.h"

#include <algorithm>

#include "base/numbers.h"

namespace purlin {

// Computes nodes for one row group at a time. A column is read when it is first needed and its
// buffer is reused after its last use, so the work stays in the processor's cache.
class GraphRun::RowGroupScan {
 public:
  RowGroupScan(GraphRun& run, const std::vector<int>& reducers, const LaunchValues& launches,
               const ShapeTables& tables)
      : run_(run),
        nodes_(run.graph_.nodes()),
        launches_(launches),
        tables_(tables),
        buffer_of_(nodes_.size(), -1) {
    Plan(reducers);
  }

  absl::Status Scan(size_t row_group, bool stand_ins) {
    const bool counts_launches = !stand_ins && run_.first_pass_;
    Arrange(launches_.Shapes(row_group));
    if (rows_.empty()) return absl::OkStatus();
    if (run_.launches_.size() <= segments_.back().group) {
      run_.launches_.resize(segments_.back().group + 1);
    }
    for (const Segment& segment : segments_) {
      if (counts_launches) run_.launches_[segment.group] += static_cast<int64_t>(segment.size);
    }
    for (std::vector<double>& buffer : buffers_) buffer.resize(rows_.size());
    for (const Step& step : steps_) {
      if (step.reduces) {
        Reduce(step.node);
      } else if (nodes_[step.node].op == FormulaOp::kColumn) {
        RETURN_IF_ERROR(Load(step, row_group, !stand_ins));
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
    const std::string& name = run_.graph_.columns()[node.source];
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
      const int64_t group = run_.options_.group_of(shapes[row]);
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

  absl::Status Load(const Step& step, size_t row_group, bool notes_presence) {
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
    if (!notes_presence) return absl::OkStatus();
    const size_t measured = step.column < 0 ? 0 : CountMeasured(out);
    Presence& presence = run_.presence_[nodes_[step.node].source];
    presence.some |= measured > 0;
    presence.gaps |= measured < out.size();
    run_.uneven_ |= presence.some && presence.gaps;
    return absl::OkStatus();
  }

  void Compute(int index) {
    const GraphNode& node = nodes_[index];
    std::vector<double>& out = buffers_[buffer_of_[index]];
    if (node.op == FormulaOp::kNumber || node.op == FormulaOp::kOne) {
      std::ranges::fill(out, node.number);
    } else if (!node.per_launch) {
      for (const Segment& segment : segments_) {
        std::fill_n(&out[segment.begin], segment.size, run_.values_[index][segment.group]);
      }
    } else if (node.op == FormulaOp::kVariable) {
      const std::vector<double>& table = tables_[node.source];
      for (size_t i = 0; i < out.size(); ++i) out[i] = table[shapes_[rows_[i]]];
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
      ExactQuantiles& quantiles = *run_.series_[node.operands[0]].quantiles;
      for (const Segment& segment : segments_) {
        quantiles.Add(segment.group, values.subspan(segment.begin, segment.size));
      }
      return;
    }
    std::vector<Reduction>& reductions = run_.reductions_[index];
    reductions.resize(run_.groups());
    const double weight = launches_.Weight();
    for (const Segment& segment : segments_) {
      reductions[segment.group].Add(node.op, values.subspan(segment.begin, segment.size), weight);
    }
  }

  GraphRun& run_;
  const std::vector<GraphNode>& nodes_;
  const LaunchValues& launches_;
  const ShapeTables& tables_;
  std::vector<Step> steps_;
  std::vector<int> buffer_of_;  // by node
  std::vector<std::vector<double>> buffers_;

  std::span<const uint32_t> shapes_;
  std::vector<uint64_t> rows_;
  std::vector<Segment> segments_;
  bool rearranged_ = false;
  std::vector<double> as_stored_;
};

GraphRun::GraphRun(FormulaGraph graph, Options options)
    : graph_(std::move(graph)),
      options_(std::move(options)),
      reductions_(graph_.nodes().size()),
      values_(graph_.nodes().size()),
      launches_(options_.groups),
      presence_(graph_.columns().size()) {
  for (const GraphNode& node : graph_.nodes()) last_round_ = std::max(last_round_, node.round);
  StartRound();
}

void GraphRun::StartRound() {
  for (int i = 0; i < static_cast<int>(graph_.nodes().size()); ++i) {
    const GraphNode& node = graph_.nodes()[i];
    if (!IsReducer(node.op) || node.round != round_) continue;
    if (node.op == FormulaOp::kQuantile) {
      Series& series = series_[node.operands[0]];
      series.fractions.push_back(node.number);
      if (series.feeder >= 0) continue;
      series.feeder = i;
    }
    pending_.push_back(i);
  }
  for (auto& [operand, series] : series_) {
    series.quantiles.emplace(series.fractions, options_.quantile_values);
  }
}

absl::Status GraphRun::ScanFor(const std::vector<int>& reducers, const LaunchValues& launches,
                               const ShapeTables& tables, bool stand_ins) {
  RowGroupScan scan(*this, reducers, launches, tables);
  for (size_t row_group = 0; row_group < launches.RowGroups(); ++row_group) {
    RETURN_IF_ERROR(scan.Scan(row_group, stand_ins));
  }
  return absl::OkStatus();
}

absl::Status GraphRun::Scan(const LaunchValues& launches, const ShapeTables& tables) {
  return ScanFor(pending_, launches, tables, /*stand_ins=*/false);
}

absl::Status GraphRun::ScanStandIns(const LaunchValues& rows, const ShapeTables& tables) {
  std::vector<int> sums = pending_;
  std::erase_if(sums, [&](int node) { return !graph_.nodes()[node].by_shape; });
  return ScanFor(sums, rows, tables, /*stand_ins=*/true);
}

void GraphRun::EndPass() {
  first_pass_ = false;
  std::erase_if(pending_, [&](int index) {
    const GraphNode& node = graph_.nodes()[index];
    return node.op != FormulaOp::kQuantile ||
           !series_[node.operands[0]].quantiles->NeedsAnotherPass();
  });
  if (!pending_.empty()) return;
  ComputeGroupValues();
  series_.clear();
  ++round_;
  StartRound();
}

void GraphRun::ComputeGroupValues() {
  for (size_t i = 0; i < graph_.nodes().size(); ++i) {
    const GraphNode& node = graph_.nodes()[i];
    std::vector<double>& out = values_[i];
    if (node.per_launch || node.round > round_ || !out.empty()) continue;
    out.assign(groups(), node.number);
    if (node.op == FormulaOp::kQuantile) {
      const Series& series = series_[node.operands[0]];
      const size_t which =
          std::ranges::find(series.fractions, node.number) - series.fractions.begin();
      for (size_t g = 0; g < out.size(); ++g) out[g] = series.quantiles->Get(g, which);
    } else if (IsReducer(node.op)) {
      reductions_[i].resize(groups());
      for (size_t g = 0; g < out.size(); ++g) out[g] = reductions_[i][g].Result(node.op);
    } else if (node.op != FormulaOp::kNumber) {
      const auto operand = [&](int which) {
        return node.operands[which] < 0 ? nullptr : values_[node.operands[which]].data();
      };
      ApplyOperator(node.op, operand(0), operand(1), operand(2), out);
    }
  }
}

}  // namespace purlin
