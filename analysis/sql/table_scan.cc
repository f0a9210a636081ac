#include "analysis/sql/table_scan.h"

#include <algorithm>
#include <numeric>

#include "base/parallel.h"

namespace purlin {
namespace {

// Beside the part in use. It lets a join that names no rank run quickly on a job of modest size.
constexpr int64_t kMaxKeptBytes = 64 << 20;

size_t ColumnCalled(const SqlTable& table, std::string_view name) {
  return std::ranges::find(table.columns, name, &SqlColumn::name) - table.columns.begin();
}

// Remembers for each text of the scope whether it passes a condition.
class TextVerdicts {
 public:
  bool Passes(const SqlCondition& condition, const StringPool& texts, size_t id) {
    if (id >= verdicts_.size()) verdicts_.resize(texts.size());
    if (!verdicts_[id]) verdicts_[id] = condition.Passes(texts[id]);
    return *verdicts_[id];
  }

 private:
  std::vector<std::optional<bool>> verdicts_;
};

// The state of a first pass.
struct StreamedPass {
  // Null passes no condition.
  void Select(const SqlTable& table, const StringPool& texts, SqlSelection& selection) {
    const SqlBlock& block = *selection.block;
    if (conditions.empty() || block.rows == 0) return;
    std::vector<uint32_t>& rows = selection.rows.emplace(block.rows);
    std::iota(rows.begin(), rows.end(), 0);
    verdicts.resize(conditions.size());
    for (size_t i = 0; i < conditions.size(); ++i) {
      const SqlCondition& condition = conditions[i];
      const bool is_text = table.columns[condition.column].type == SqlType::kText;
      std::erase_if(rows, [&](uint32_t row) {
        const int64_t cell = block.At(condition.column, row);
        if (cell == kNullInt) return true;
        return is_text ? !verdicts[i].Passes(condition, texts, cell) : !condition.Passes(cell);
      });
    }
  }

  std::vector<SqlCondition> conditions;
  std::vector<TextVerdicts> verdicts;
  std::vector<size_t> parts;
  size_t loaded = 0;  // of `parts`
  std::deque<std::pair<size_t, absl::StatusOr<SqlBlock>>> ahead;
};

}  // namespace

TableScan::TableScan(const SqlTable& table, uint64_t columns, SqlScope& scope)
    : table_(table), columns_(columns), scope_(scope) {}

SqlSelections TableScan::Pass(std::vector<SqlCondition> conditions) {
  return ++passes_ == 1 ? Stream(std::move(conditions)) : LookUp(std::move(conditions));
}

std::vector<size_t> TableScan::PartsThatPass(const std::vector<SqlCondition>& conditions) {
  const size_t job = ColumnCalled(table_, kJobColumn);
  const size_t rank = ColumnCalled(table_, kRankColumn);
  const auto names_one = [&](size_t column) {
    return std::ranges::find_if(conditions, [&](const SqlCondition& condition) {
      return condition.column == column && condition.test == SqlCondition::Test::kOneOf &&
             condition.texts.size() + condition.integers.size() == 1;
    });
  };
  std::vector<size_t> parts;
  // A join asks for one job and rank for each of its outer rows, so that must not cost a search.
  if (const auto named = names_one(job); table_.parts_are_jobs && named != conditions.end()) {
    if (parts_of_job_.empty()) {
      for (size_t i = 0; i < table_.parts.size(); ++i) {
        parts_of_job_[table_.parts[i].job].push_back(i);
      }
    }
    const auto found = parts_of_job_.find(named->texts[0]);
    if (found == parts_of_job_.end()) return parts;
    const auto one_rank = names_one(rank);
    for (const size_t part : found->second) {
      if (!table_.parts_are_ranks || one_rank == conditions.end() ||
          table_.parts[part].rank == one_rank->integers[0]) {
        parts.push_back(part);
      }
    }
  } else {
    parts.resize(table_.parts.size());
    std::iota(parts.begin(), parts.end(), 0);
  }
  std::erase_if(parts, [&](size_t i) {
    return (table_.parts_are_ranks && !PassesAll(conditions, rank, table_.parts[i].rank)) ||
           (table_.parts_are_jobs && !PassesAll(conditions, job, table_.parts[i].job));
  });
  return parts;
}

SqlRequest TableScan::RequestFor(const std::vector<SqlCondition>& conditions) const {
  const size_t column =
      std::ranges::find(table_.columns, SqlColumn::Kind::kSkipping, &SqlColumn::kind) -
      table_.columns.begin();
  return {columns_, [=](const std::string& text) { return PassesAll(conditions, column, text); },
          scope_.budget.deadline()};
}

absl::StatusOr<std::shared_ptr<const SqlBlock>> TableScan::Adopt(SqlBlock block) {
  if (block.reached) block.reached();
  std::vector<int64_t> ids(block.texts.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    const size_t known = scope_.texts.size();
    ids[i] = scope_.texts.Intern(block.texts[i]);
    if (scope_.texts.size() > known) {
      scope_.budget.Charge(std::ssize(block.texts[i]) + kBytesBesideSqlText);
    }
  }
  for (size_t column = 0; column < block.columns.size(); ++column) {
    if (table_.columns[column].type != SqlType::kText) continue;
    for (int64_t& cell : block.columns[column]) cell = cell == kNullInt ? cell : ids[cell];
  }
  block.texts = {};
  if (!scope_.budget.TakeTurn()) return scope_.budget.failure();
  return std::make_shared<const SqlBlock>(std::move(block));
}

SqlSelections TableScan::Stream(std::vector<SqlCondition> conditions) {
  const auto pass = std::make_shared<StreamedPass>();
  pass->parts = PartsThatPass(conditions);
  pass->conditions = std::move(conditions);
  return [this, pass,
          request = RequestFor(pass->conditions)]() -> absl::StatusOr<std::optional<SqlSelection>> {
    if (pass->ahead.empty()) {
      const size_t count = std::min(ThreadCount(), pass->parts.size() - pass->loaded);
      if (count == 0) return std::nullopt;
      pass->ahead.resize(count);
      // A part's error counts only once it is reached, so that the threads change no result.
      RETURN_IF_ERROR(ParallelFor(count, [&](size_t i) {
        const size_t part = pass->parts[pass->loaded + i];
        pass->ahead[i] = {part, table_.load(part, request)};
        return absl::OkStatus();
      }));
      pass->loaded += count;
    }
    SqlSelection selection = {.part = pass->ahead.front().first};
    ASSIGN_OR_RETURN(SqlBlock block, std::move(pass->ahead.front().second));
    pass->ahead.pop_front();
    if (block.next) pass->ahead.emplace_front(selection.part, std::exchange(block.next, {})());
    ASSIGN_OR_RETURN(selection.block, Adopt(std::move(block)));
    pass->Select(table_, scope_.texts, selection);
    return selection;
  };
}

SqlSelections TableScan::LookUp(std::vector<SqlCondition> conditions) {
  std::vector<SqlCondition> skipping = conditions;
  std::erase_if(skipping, [&](const SqlCondition& condition) {
    return table_.columns[condition.column].kind != SqlColumn::Kind::kSkipping;
  });
  if (passes_ == 2) {
    skipped_by_ = std::move(skipping);
  } else if (!skipped_by_.empty() && skipped_by_ != skipping) {
    // They change with the outer row, so whole parts are needed after all.
    skipped_by_.clear();
    while (!kept_.empty()) ForgetOldest();
  }
  std::vector<size_t> parts = PartsThatPass(conditions);
  return [this, conditions = std::move(conditions), parts = std::move(parts), part = size_t{0},
          block = size_t{0}]() mutable -> absl::StatusOr<std::optional<SqlSelection>> {
    if (part == parts.size()) return std::nullopt;
    ASSIGN_OR_RETURN(KeptPart* const kept, Keep(parts[part]));
    KeptBlock& current = kept->blocks[block];
    SqlSelection selection = {current.block, parts[part], EqualRows(*kept, current, conditions)};
    if (++block == kept->blocks.size()) {
      block = 0;
      ++part;
    }
    return selection;
  };
}

absl::StatusOr<TableScan::KeptPart*> TableScan::Keep(size_t part) {
  if (const auto found = kept_.find(part); found != kept_.end()) return found->second.get();
  while (kept_bytes_ > kMaxKeptBytes) ForgetOldest();
  KeptPart& kept = *(kept_[part] = std::make_unique<KeptPart>());
  kept_order_.push_back(part);
  const SqlRequest request = RequestFor(skipped_by_);
  std::function<absl::StatusOr<SqlBlock>()> load = [&] { return table_.load(part, request); };
  while (load) {
    ASSIGN_OR_RETURN(SqlBlock block, load());
    load = std::exchange(block.next, {});
    size_t cells = block.numbers.size();
    for (const std::vector<int64_t>& column : block.columns) cells += column.size();
    Charge(kept, static_cast<int64_t>(sizeof block + cells * sizeof(int64_t)));
    ASSIGN_OR_RETURN(kept.blocks.emplace_back().block, Adopt(std::move(block)));
  }
  return &kept;
}

void TableScan::Charge(KeptPart& part, int64_t bytes) {
  part.bytes += bytes;
  kept_bytes_ += bytes;
  scope_.budget.Charge(bytes);
}

void TableScan::ForgetOldest() {
  KeptPart& oldest = *kept_[kept_order_.front()];
  Charge(oldest, -oldest.bytes);
  kept_.erase(kept_order_.front());
  kept_order_.pop_front();
}

std::optional<std::vector<uint32_t>> TableScan::EqualRows(
    KeptPart& part, KeptBlock& kept, const std::vector<SqlCondition>& conditions) {
  const SqlBlock& block = *kept.block;
  std::optional<std::span<const uint32_t>> fewest;
  for (const SqlCondition& condition : conditions) {
    const std::vector<int64_t>& cells = block.columns[condition.column];
    if (condition.test != SqlCondition::Test::kOneOf || cells.size() < 2 ||
        condition.texts.size() + condition.integers.size() != 1) {
      continue;
    }
    std::optional<int64_t> wanted;
    if (condition.texts.empty()) {
      wanted = condition.integers[0];
    } else {
      wanted = scope_.texts.Find(condition.texts[0]);
    }
    if (!wanted) return std::vector<uint32_t>();
    const auto cell_of = [&](uint32_t row) { return cells[row]; };
    std::vector<uint32_t>& index = kept.rows_by_cell[condition.column];
    if (index.empty()) {
      index.resize(block.rows);
      std::iota(index.begin(), index.end(), 0);
      std::ranges::stable_sort(index, {}, cell_of);
      Charge(part, static_cast<int64_t>(index.size() * sizeof index[0]));
    }
    const auto equal = std::ranges::equal_range(index, *wanted, {}, cell_of);
    if (!fewest || equal.size() < fewest->size()) fewest.emplace(equal.begin(), equal.end());
  }
  if (!fewest) return std::nullopt;
  return std::vector<uint32_t>(fewest->begin(), fewest->end());
}

}  // namespace purlin
