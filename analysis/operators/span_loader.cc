#include "analysis/operators/span_loader.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "base/cancellation.h"
#include "gpu/driver_events.h"
#include "shard/group_columns.h"
#include "shard/span_links.h"

namespace purlin {
namespace {

// Profilers round times to a microsecond or stamp them a little late.
constexpr int64_t kSlackNanoseconds = 1000;

// Sets one member of each record from a column. A missing column leaves the defaults.
template <typename Record, typename Member, typename Convert>
absl::Status Fill(const ShardTable& table, std::string_view column, std::span<Record> records,
                  Member Record::* member, Convert&& convert) {
  if (!table.FindColumn(column)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<int64_t> values, table.ReadIntegers(column));
  for (size_t row = 0; row < records.size(); ++row) records[row].*member = convert(values[row]);
  return absl::OkStatus();
}

template <typename Record, typename Member, typename Convert>
absl::Status FillAll(const ShardTable& table, std::span<Record> records, Convert&& convert,
                     std::initializer_list<std::pair<std::string_view, Member Record::*>> columns) {
  for (const auto& [column, member] : columns) {
    RETURN_IF_ERROR(Fill(table, column, records, member, convert));
  }
  return absl::OkStatus();
}

SpanKind KindOf(int64_t stored) {
  if (stored == kNullInt) return SpanKind::kCall;
  const bool known = stored >= 0 && stored <= static_cast<int64_t>(SpanKind::kFreeRange);
  return known ? static_cast<SpanKind>(stored) : SpanKind::kFreeRange;
}

// Operators and calls can be stamped by different clocks, so that a call seems to begin before its
// operator, or as that ends. It is moved to the nearest place within.
absl::Status MoveCallsIntoOperators(const ShardTable& table, std::span<HostSpan> spans) {
  // Ids that meet by chance are further apart than two clocks of one host.
  constexpr int64_t kMaxSkewNanoseconds = 100'000;
  if (!table.FindColumn(schema::kExternalId)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<int64_t> ids, table.ReadIntegers(schema::kExternalId));
  const auto has_id = [&](size_t row, SpanKind kind) {
    // Some versions give a call its correlation id again, in place of its operator's.
    return spans[row].kind == kind && spans[row].start != kNullInt && ids[row] > 0 &&
           ids[row] != spans[row].correlation;
  };
  absl::flat_hash_map<int64_t, const HostSpan*> operators(spans.size());
  for (size_t row = 0; row < spans.size(); ++row) {
    if (has_id(row, SpanKind::kOperator)) operators.emplace(ids[row], &spans[row]);
  }
  for (size_t row = 0; row < spans.size(); ++row) {
    const auto found = has_id(row, SpanKind::kCall) ? operators.find(ids[row]) : operators.end();
    if (found == operators.end()) continue;
    HostSpan& call = spans[row];
    const HostSpan& owner = *found->second;
    const int64_t skew = std::max(owner.start - call.start, call.end - owner.end);
    if (call.thread != owner.thread || skew <= 0 || skew > kMaxSkewNanoseconds) continue;
    const int64_t length = std::min(call.end - call.start, owner.end - owner.start);
    call.start = std::clamp(call.start, owner.start, owner.end - length);
    call.end = call.start + length;
  }
  return absl::OkStatus();
}

// A row group at a time, so that its spans stay in the cache.
absl::Status ReadSpans(const ShardTable& table, TextMapper& text, std::vector<HostSpan>& spans) {
  constexpr std::array kColumns = {
      schema::kKind,        schema::kThread, schema::kStart, schema::kEnd,     schema::kSequence,
      schema::kCorrelation, schema::kName,   schema::kDims,  schema::kStrides, schema::kTypes,
      schema::kValues,      schema::kWork,   schema::kKernel};
  std::array<std::vector<int64_t>, kColumns.size()> cells;
  const auto& [kinds, threads, starts, ends, sequences, correlations, names, dims, strides, types,
               values, works, kernels] = cells;
  const size_t first = spans.size();
  if (first == 0) spans.reserve(table.rows());
  for (size_t group = 0; group < table.groups(); ++group) {
    RETURN_IF_ERROR(CheckCancelled());
    RETURN_IF_ERROR(ReadColumnsOfGroup(table, group, kColumns, cells));
    for (size_t row = 0; row < table.group_rows(group); ++row) {
      const bool timed = starts[row] >= 0 && ends[row] >= starts[row];
      spans.push_back({.kind = KindOf(kinds[row]),
                       .name = text(names[row]),
                       .thread = threads[row],
                       .start = timed ? starts[row] : kNullInt,
                       .end = timed ? ends[row] : kNullInt,
                       .correlation = correlations[row],
                       .sequence = sequences[row],
                       .dims = text(dims[row]),
                       .strides = text(strides[row]),
                       .types = text(types[row]),
                       .values = text(values[row]),
                       .work = text(works[row]),
                       .kernel = text(kernels[row])});
    }
  }
  return MoveCallsIntoOperators(table, std::span(spans).subspan(first));
}

absl::Status ReadCollectives(const ShardTable& table, TextMapper& text,
                             std::span<CollectiveDetails> collectives) {
  using Details = CollectiveDetails;
  RETURN_IF_ERROR((FillAll<Details, int64_t>(table, collectives, std::identity(),
                                             {{schema::kElementsIn, &Details::elements_in},
                                              {schema::kElementsOut, &Details::elements_out},
                                              {schema::kGroupSize, &Details::group_size},
                                              {schema::kPeer, &Details::peer}})));
  return FillAll<Details, TextId>(table, collectives, text,
                                  {{schema::kName, &Details::name},
                                   {schema::kElementType, &Details::element_type},
                                   {schema::kGroup, &Details::group},
                                   {schema::kGroupRanks, &Details::group_ranks}});
}

// Among spans with the same times: ranges hold operators, and operators hold calls.
int Depth(SpanKind kind) {
  return kind == SpanKind::kCall ? 2 : static_cast<int>(kind == SpanKind::kOperator);
}

bool StartsBefore(const HostSpan& a, const HostSpan& b) {
  return std::tuple(a.start == kNullInt, a.thread, a.start, b.end, Depth(a.kind)) <
         std::tuple(b.start == kNullInt, b.thread, b.start, a.end, Depth(b.kind));
}

// Drops the spans that end before `span`, and returns the innermost that is left.
int32_t Enclosing(std::vector<int32_t>& open, const std::vector<HostSpan>& spans,
                  const HostSpan& span) {
  while (!open.empty()) {
    const int64_t end = spans[open.back()].end;
    const bool barely_overlaps = span.end > end && end - span.start < kSlackNanoseconds;
    if (span.start < end && !barely_overlaps) return open.back();
    open.pop_back();
  }
  return kNoSpan;
}

}  // namespace

bool HasProperty(const Shard& shard, std::string_view name) {
  return std::ranges::any_of(shard.info().properties(),
                             [&](const pb::Property& property) { return property.name() == name; });
}

absl::StatusOr<std::vector<int32_t>> LoadSpans(const Shard& shard, Activity& activity,
                                               std::vector<HostSpan>& spans) {
  TextMapper text(shard, activity.texts);
  const size_t first = spans.size();
  if (const ShardTable* table = shard.FindTable(schema::kSpans)) {
    RETURN_IF_ERROR(ReadSpans(*table, text, spans));
    // Shards of earlier releases hold these as calls. They overlap real calls, so must not nest.
    for (HostSpan& span : std::span(spans).subspan(first)) {
      if (span.kind == SpanKind::kCall && IsDriverEvent(activity.NameOf(span))) {
        span.start = span.end = span.correlation = kNullInt;
      }
    }
  }
  std::vector<int32_t> of_launches;
  const ShardTable* table = shard.FindTable(schema::kCollectives);
  if (table == nullptr) return of_launches;
  if (const ShardTable* launches = shard.FindTable(schema::kLaunches)) {
    of_launches.resize(launches->rows(), -1);
  }
  const size_t base = activity.collectives.size();
  activity.collectives.resize(base + table->rows());
  RETURN_IF_ERROR(ReadCollectives(*table, text, std::span(activity.collectives).subspan(base)));
  ASSIGN_OR_RETURN(const auto launch_rows, table->ReadIntegers(schema::kLaunchRow));
  ASSIGN_OR_RETURN(const auto span_rows, table->ReadIntegers(schema::kSpanRow));
  for (size_t row = 0; row < table->rows(); ++row) {
    const auto collective = static_cast<int32_t>(base + row);
    if (launch_rows[row] >= 0 && launch_rows[row] < std::ssize(of_launches)) {
      of_launches[launch_rows[row]] = collective;
    }
    if (span_rows[row] >= 0 && static_cast<size_t>(span_rows[row]) < spans.size() - first) {
      spans[first + span_rows[row]].collective = collective;
    }
  }
  return of_launches;
}

absl::Status LoadCauses(const Shard& shard, Activity& activity) {
  const ShardTable* table = shard.FindTable(schema::kSpans);
  if (table == nullptr) return absl::OkStatus();
  TextMapper text(shard, activity.texts);
  constexpr std::array kColumns = {schema::kKind,  schema::kName, schema::kThread,
                                   schema::kStart, schema::kEnd,  schema::kCorrelation,
                                   schema::kKernel};
  std::array<std::vector<int64_t>, kColumns.size()> cells;
  const auto& [kinds, names, threads, starts, ends, correlations, kernels] = cells;
  for (size_t group = 0; group < table->groups(); ++group) {
    RETURN_IF_ERROR(ReadColumnsOfGroup(*table, group, kColumns, cells));
    for (size_t row = 0; row < table->group_rows(group); ++row) {
      UnwindIfCancelled();
      const SpanKind kind = KindOf(kinds[row]);
      if (kind != SpanKind::kCall && correlations[row] == kNullInt) continue;
      const bool timed = starts[row] >= 0 && ends[row] >= starts[row];
      const HostSpan span = {.kind = kind,
                             .name = text(names[row]),
                             .thread = threads[row],
                             .start = timed ? starts[row] : kNullInt,
                             .end = timed ? ends[row] : kNullInt,
                             .correlation = correlations[row],
                             .kernel = text(kernels[row])};
      if (kind != SpanKind::kCall || !IsDriverEvent(activity.NameOf(span))) {
        activity.spans.push_back(span);
      }
    }
  }
  return absl::OkStatus();
}

int64_t NestSpans(std::vector<HostSpan>& spans, size_t first) {
  std::stable_sort(spans.begin() + static_cast<ptrdiff_t>(first), spans.end(), StartsBefore);
  int64_t cut = 0;
  std::vector<int32_t> operators;
  std::vector<int32_t> ranges;
  for (size_t i = first; i < spans.size() && spans[i].start != kNullInt; ++i) {
    UnwindIfCancelled();
    HostSpan& span = spans[i];
    if (i > first && span.thread != spans[i - 1].thread) {
      operators.clear();
      ranges.clear();
    }
    while (!ranges.empty() && spans[ranges.back()].end <= span.start) ranges.pop_back();
    span.range = ranges.empty() ? kNoSpan : ranges.back();
    if (span.kind == SpanKind::kRange) ranges.push_back(static_cast<int32_t>(i));
    if (span.kind == SpanKind::kRange || span.kind == SpanKind::kFreeRange) continue;
    span.parent = Enclosing(operators, spans, span);
    if (span.parent != kNoSpan && span.end > spans[span.parent].end) {
      cut += static_cast<int64_t>(span.end - spans[span.parent].end > kSlackNanoseconds);
      span.end = spans[span.parent].end;
    }
    operators.push_back(static_cast<int32_t>(i));
  }
  return cut;
}

int32_t InnermostOperator(const StringPool& texts, std::span<const HostSpan> spans, int32_t span) {
  // "execute" wraps a launch in some libraries' operators and says nothing about it.
  while (span != kNoSpan &&
         (spans[span].kind != SpanKind::kOperator || texts[spans[span].name] == "execute")) {
    span = spans[span].parent;
  }
  return span;
}

}  // namespace purlin
