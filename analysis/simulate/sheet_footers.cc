#include "analysis/simulate/sheet_footers.h"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <utility>

namespace purlin {
namespace {

// The words that spreadsheets themselves put on such rows, in their most used languages.
constexpr const char* kTotalWords =
    "(?:grand |sub-? ?|sous-)?totals?|totale|totaal|total général|gesamt(?:summe|ergebnis)?|"
    "(?:zwischen)?summe|ergebnis|итого|合计|总计|合計|総計|합계";

bool IsTotalWord(const std::string& text) {
  static const RE2 pattern(std::string(R"((?i)[\s*=#-]*(?:)") + kTotalWords + R"()[\s*=:.-]*)");
  return RE2::FullMatch(text, pattern);
}

// "Total", "Total (12 shapes)", "Attention total" and "Average", but not the layer "total_proj".
bool IsSummaryLabel(const std::string& text) {
  static const RE2 total(std::string(R"((?i)(?:.*[\s*])?(?:)") + kTotalWords +
                         R"()(?:[\s*:(].*)?)");
  static const RE2 statistic(
      R"((?i)(?:(?:weighted |overall )?(?:average|avg)|geo(?:metric)? ?mean|median|std ?dev|overall|)"
      R"(summary|mittelwert|moyenne|sum of)\.?(?:[\s:(].*)?)");
  return IsTotalWord(text) || RE2::FullMatch(text, total) || RE2::FullMatch(text, statistic);
}

// Operators have these names too.
bool MayBeSummaryLabel(const std::string& text) {
  static const RE2 pattern(
      R"((?i)(?:sum|Σ|mean|min(?:imum)?|max(?:imum)?|count|all)(?:[\s:(].*)?)");
  return RE2::FullMatch(text, pattern);
}

bool IsRemark(const std::string& text) {
  static const RE2 pattern(R"((?is)(?:#|//|\*|notes?\b|source\b).*|.*:)");
  return RE2::FullMatch(text, pattern);
}

struct SizeStatistics {
  void Add(double size) {
    sum += size;
    least = std::min(least, size);
    greatest = std::max(greatest, size);
    ++count;
  }
  // A mean may have been rounded.
  bool Include(double size) const {
    return size == sum || size == least || size == greatest || size == count ||
           std::abs(size - sum / count) < 1;
  }

  double sum = 0;
  double least = INFINITY;
  double greatest = 0;
  double count = 0;
};

class SheetRowClassifier {
 public:
  SheetRowClassifier(const CsvDocument& sheet, std::span<const size_t> size_columns)
      : sheet_(sheet), size_columns_(size_columns), texts_above_(sheet.header.names.size()) {
    for (const CsvDocument::Row& row : sheet.rows) {
      for (size_t i = 0; i < row.fields.size(); ++i) ++uses_[{i, row.fields[i]}];
    }
  }

  SheetRowKind Next(const CsvDocument::Row& row, bool is_last) {
    Sizes sizes;
    for (const size_t column : size_columns_) {
      const std::string& field = row.fields[column];
      if (const std::optional<int64_t> whole = sheet_.header.ParseInteger(field)) {
        sizes[column] = static_cast<double>(*whole);
      } else if (const std::optional<double> number = sheet_.header.ParseNumber(field)) {
        sizes[column] = *number;
      }
    }
    const SheetRowKind kind = KindOf(row, sizes, is_last);
    if (kind == SheetRowKind::kSummary) section_.clear();
    if (kind != SheetRowKind::kShape) return kind;
    ++shapes_above_;
    for (const auto& [column, size] : sizes) {
      above_[column].Add(size);
      section_[column].Add(size);
    }
    for (size_t i = 0; i < row.fields.size(); ++i) texts_above_[i] += IsText(row.fields[i]) ? 1 : 0;
    return kind;
  }

 private:
  using Sizes = std::map<size_t, double>;  // by column
  using Statistics = std::map<size_t, SizeStatistics>;
  // A GEMM and an attention both need three sizes.
  static constexpr size_t kSizesOfShape = 3;

  bool IsText(const std::string& field) const {
    return !field.empty() && !sheet_.header.ParseNumber(field);
  }

  // A word that most rows have, such as "median" for how they were timed, sets none apart.
  bool StandsOut(const CsvDocument::Row& row, size_t column) const {
    const size_t uses = uses_.at({column, row.fields[column]});
    return uses == 1 || 2 * uses <= sheet_.rows.size();
  }

  static bool Summarize(const Sizes& sizes, const Statistics& rows, bool only_sums) {
    return std::ranges::all_of(sizes, [&](const auto& size) {
      const auto found = rows.find(size.first);
      if (found == rows.end() || found->second.count < 2) return false;
      return only_sums ? size.second == found->second.sum : found->second.Include(size.second);
    });
  }

  SheetRowKind KindOf(const CsvDocument::Row& row, const Sizes& sizes, bool is_last) const {
    const std::vector<std::string>& fields = row.fields;
    const bool complete = sizes.size() >= kSizesOfShape;
    const bool summarizes = Summarize(sizes, above_, false) || Summarize(sizes, section_, false);
    bool is_first = true;
    bool lacks_text = false;
    bool is_remark = false;
    for (size_t i = 0; i < fields.size(); ++i) {
      lacks_text |= fields[i].empty() && texts_above_[i] == shapes_above_;
      if (fields[i].empty()) continue;
      const bool leads = std::exchange(is_first, false);
      if (!IsText(fields[i]) || !StandsOut(row, i)) continue;
      // A later cell may be a comment on a shape, such as "average of 10 runs".
      const bool labels = IsSummaryLabel(fields[i]);
      if (IsTotalWord(fields[i]) || (labels && (leads || !complete)) ||
          (leads && MayBeSummaryLabel(fields[i]) && (summarizes || !complete)) ||
          ((labels || MayBeSummaryLabel(fields[i])) && Summarize(sizes, above_, true))) {
        return SheetRowKind::kSummary;
      }
      is_remark |= leads && IsRemark(fields[i]);
    }
    if (sizes.empty() || (is_remark && !complete)) return SheetRowKind::kNote;
    if (!complete || !Summarize(sizes, above_, true)) return SheetRowKind::kShape;
    if (lacks_text) return SheetRowKind::kSummary;
    // Two shapes often add up to a third, as 1024 and 2048 do to 3072.
    const bool has_text = std::ranges::any_of(fields, [&](const auto& f) { return IsText(f); });
    return is_last && shapes_above_ > 2 && !has_text ? SheetRowKind::kMaybeTotal
                                                     : SheetRowKind::kShape;
  }

  const CsvDocument& sheet_;
  std::span<const size_t> size_columns_;
  std::map<std::pair<size_t, std::string_view>, size_t> uses_;  // by column and text
  size_t shapes_above_ = 0;
  std::vector<size_t> texts_above_;  // for each column, the shapes that have text in it
  Statistics above_;
  Statistics section_;  // since the last summary
};

}  // namespace

std::vector<SheetRowKind> ClassifySheetRows(const CsvDocument& sheet,
                                            std::span<const size_t> size_columns) {
  SheetRowClassifier classifier(sheet, size_columns);
  std::vector<SheetRowKind> kinds;
  kinds.reserve(sheet.rows.size());
  for (const CsvDocument::Row& row : sheet.rows) {
    kinds.push_back(classifier.Next(row, &row == &sheet.rows.back()));
  }
  return kinds;
}

}  // namespace purlin
