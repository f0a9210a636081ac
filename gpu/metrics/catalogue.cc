#include "gpu/metrics/catalogue.h"

#include <algorithm>
#include <set>

#include "base/status.h"
#include "base/strings.h"

namespace purlin {
namespace {

void CollectCounters(const Metric& metric, std::set<std::string>& counters) {
  for (const MetricCell& cell : metric.cells) {
    if (!cell.formula) continue;
    for (const FormulaNode& node : cell.formula->nodes) {
      if (node.op == FormulaOp::kColumn && !IsLaunchColumn(node.name)) counters.insert(node.name);
    }
  }
}

// Remembers which selectors named something.
class Selection {
 public:
  explicit Selection(const std::vector<std::string>& selectors)
      : selectors_(selectors), used_(selectors.size()) {}

  bool Names(std::initializer_list<std::string_view> keys) {
    bool named = false;
    for (size_t i = 0; i < selectors_.size(); ++i) {
      const auto same = [&](std::string_view key) {
        return !key.empty() && EqualsIgnoringCase(key, selectors_[i]);
      };
      if (std::ranges::any_of(keys, same)) used_[i] = named = true;
    }
    return named;
  }

  const std::string* FirstUnused() const {
    const auto unused = std::ranges::find(used_, false);
    return unused == used_.end() ? nullptr : &selectors_[unused - used_.begin()];
  }

 private:
  const std::vector<std::string>& selectors_;
  std::vector<bool> used_;
};

}  // namespace

std::vector<std::string> Metric::Counters() const {
  std::set<std::string> counters;
  CollectCounters(*this, counters);
  return {counters.begin(), counters.end()};
}

int MetricTable::Column(std::string_view head) const {
  const auto found = std::ranges::find(heads, head);
  return found == heads.end() ? -1 : static_cast<int>(found - heads.begin());
}

size_t MetricTable::MainColumn() const {
  for (const std::string_view head : {"Avg", "Value", "Mean", "Median"}) {
    if (const int column = Column(head); column >= 0) return column;
  }
  if (metrics.empty()) return 0;
  const std::vector<MetricCell>& cells = metrics.front().cells;
  const auto found =
      std::ranges::find_if(cells, [](const MetricCell& cell) { return cell.formula.has_value(); });
  return found == cells.end() ? 0 : found - cells.begin();
}

absl::StatusOr<MetricCatalogue> MetricCatalogue::Select(
    const std::vector<std::string>& selectors) const {
  if (selectors.empty()) return *this;
  Selection selection(selectors);
  MetricCatalogue chosen;
  std::vector<std::string> choices;
  for (const MetricBlock& block : blocks) {
    choices.push_back(block.alias.empty() ? StrCat(block.id)
                                          : StrCat(block.id, " (", block.alias, ")"));
    const bool whole_block = selection.Names({StrCat(block.id), block.alias});
    MetricBlock kept = {block.id, block.alias, block.title, block.experimental, {}};
    for (const MetricTable& table : block.tables) {
      const bool whole_table = selection.Names({table.id}) || whole_block;
      MetricTable part = {table.id,    table.title,      table.is_placeholder,
                          table.chart, table.title_head, table.heads,
                          {}};
      for (const Metric& metric : table.metrics) {
        if (selection.Names({metric.id, metric.name, metric.quantity}) || whole_table) {
          part.metrics.push_back(metric);
        }
      }
      if (whole_table || !part.metrics.empty()) kept.tables.push_back(std::move(part));
    }
    if (!kept.tables.empty()) chosen.blocks.push_back(std::move(kept));
  }
  if (const std::string* unused = selection.FirstUnused()) {
    return InvalidArgument("'%s' names no block, table or metric of this GPU; its blocks are %s",
                           *unused, Join(choices, ", "));
  }
  return chosen;
}

std::vector<std::string> MetricCatalogue::Counters() const {
  std::set<std::string> counters;
  ForEachMetric([&](auto&, auto&, const Metric& metric) { CollectCounters(metric, counters); });
  return {counters.begin(), counters.end()};
}

MetricCatalogue::Found MetricCatalogue::Find(std::string_view key) const {
  Found by_title;
  for (const MetricBlock& block : blocks) {
    for (const MetricTable& table : block.tables) {
      for (const Metric& metric : table.metrics) {
        if (key == metric.id || key == metric.name || key == metric.quantity) {
          return {&table, &metric};
        }
        if (by_title.metric == nullptr && metric.channel < 0 &&
            EqualsIgnoringCase(key, metric.title)) {
          by_title = {&table, &metric};
        }
      }
    }
  }
  return by_title;
}

}  // namespace purlin
