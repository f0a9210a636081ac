#include "analysis/collectives/collective_tables.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>

#include "base/strings.h"
#include "commands/report/named_rows.h"

namespace purlin {
namespace {

using Collective = MatchedCollectives::Collective;
using Part = MatchedCollectives::Part;

constexpr int64_t kShownRows = 10;

Cell TextOrNull(const std::string& text) { return text.empty() ? Cell() : Cell(text); }
double Microseconds(int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e3; }

// Every table but the stragglers' has these, of which people see a few.
std::vector<Column> KindColumns() {
  return {{"Collective name"},
          {.name = "Process Group Name", .hidden = true},
          {.name = "Process Group Ranks", .hidden = true},
          {"Group size"},
          {"dtype"},
          {.name = "In msg nelems", .hidden = true},
          {.name = "Out msg nelems", .hidden = true},
          {.name = "In msg size (MB)", .hidden = true},
          {.name = "Out msg size (MB)", .hidden = true},
          {.name = "Full msg size (MB)", .hidden = true},
          {"Size"}};
}

Row KindCells(const CollectiveKind& kind) {
  return {TextOrNull(kind.name),
          TextOrNull(kind.group),
          TextOrNull(kind.group_ranks),
          kind.group_size,
          TextOrNull(kind.element_type),
          kind.elements_in,
          kind.elements_out,
          kind.BytesIn() / kMebibyte,
          kind.BytesOut() / kMebibyte,
          kind.FullBytes() / kMebibyte,
          std::isnan(kind.FullBytes()) ? Cell() : Cell(HumanQuantity(kind.FullBytes(), "B"))};
}

NamedRows& AddKind(NamedRows& rows, const CollectiveKind& kind) {
  const Row cells = KindCells(kind);
  const std::vector<Column> columns = KindColumns();
  for (size_t i = 0; i < cells.size(); ++i) {
    columns[i].hidden ? rows.Keep(columns[i].name, cells[i]) : rows.Show(columns[i].name, cells[i]);
  }
  return rows;
}

// Positions, from the one with the largest total.
std::vector<size_t> LargestFirst(size_t count, const std::function<double(size_t)>& total_of) {
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), total_of);
  return order;
}

absl::Status AddSummary(const MatchedCollectives& matched, Report& report) {
  enum { kLatency, kSkew, kWait, kRate, kFigures };
  Samples samples;
  for (size_t i = 0; i < kFigures * matched.kinds.size(); ++i) samples.AddGroup();
  bool compared = false;
  for (const Collective& one : matched.collectives) {
    const auto add = [&](size_t figure, double value) {
      return samples.Add(kFigures * one.kind + figure, {&value, 1},
                         matched.members[one.last].weight);
    };
    RETURN_IF_ERROR(add(kLatency, one.shortest));
    if (one.shortest > 0) RETURN_IF_ERROR(add(kRate, 1.0 / one.shortest));
    if (one.members < 2) continue;
    compared = true;
    RETURN_IF_ERROR(add(kSkew, one.longest - one.shortest));
    RETURN_IF_ERROR(add(kWait, static_cast<double>(one.total) / one.members - one.shortest));
  }
  RETURN_IF_ERROR(samples.Finish());

  NamedRows rows(report, "nccl_summary_implicit_sync", "Collectives");
  rows.table().shown_rows = kShownRows;
  rows.table().note =
      compared ? "Latency is the shortest duration among the ranks, and Wait what a mean rank took "
                 "beyond it. Both are means over the calls."
               : "With one rank, Latency includes its waiting for the others.";
  if (compared && matched.matched_without_groups) {
    rows.table().note += " Without process groups in the files, all ranks are taken to be in one.";
  }
  const auto is_gpu = [](const auto& member) { return member.gpu != kNullInt; };
  if (std::ranges::any_of(matched.members, is_gpu)) {
    rows.table().note += " Each GPU of a process counts as a rank.";
  }
  const auto get = [&](size_t kind, size_t figure) {
    return samples.Get(kFigures * kind + figure);
  };
  const auto cost = [&](size_t kind) { return get(kind, kLatency).total + get(kind, kWait).total; };
  for (const size_t index : LargestFirst(matched.kinds.size(), cost)) {
    const CollectiveKind& kind = matched.kinds[index];
    const Statistics latency = get(index, kLatency);
    if (latency.count == 0) continue;
    AddKind(rows.Next(), kind).Show("count", latency.count).ShowTime("Latency(ns)", latency.mean);
    if (compared) rows.ShowTime("Wait(ns)", get(index, kWait).mean);
    rows.Show("Algorithm(GB/s)", kind.FullBytes() / latency.mean)
        .Show("Bus(GB/s)", kind.FullBytes() * kind.BusFactor() / latency.mean)
        .KeepStatistics("comm_latency", latency.Times(1e-3))
        .KeepStatistics("skew in start time", get(index, kSkew).Times(1e-3))
        .KeepStatistics("algo bw (GB/s)", get(index, kRate).Times(kind.FullBytes()))
        .KeepStatistics("bus bw (GB/s)",
                        get(index, kRate).Times(kind.FullBytes() * kind.BusFactor()))
        .Keep("Total comm latency (ms)", latency.total / 1e6);
  }
  return absl::OkStatus();
}

absl::Status AddStragglers(const MatchedCollectives& matched, Report& report) {
  struct Waiting {
    int64_t collectives = 0;
    int64_t wait = 0;
    int64_t duration = 0;
    int64_t last = 0;
    int64_t first = 0;
  };
  std::vector<Waiting> members(matched.members.size());
  RETURN_IF_ERROR(matched.parts.ForEach([&](const Part& part) {
    if (part.collective == kUnmatched) return;
    const Collective& all = matched.collectives[part.collective];
    if (all.members < 2) return;
    Waiting& own = members[part.member];
    ++own.collectives;
    own.duration += part.call.end - part.call.start;
    own.wait += part.call.end - part.call.start - all.shortest;
    own.last += all.last == part.member ? 1 : 0;
    own.first += all.first == part.member ? 1 : 0;
  }));
  NamedRows rows(report, "straggler_summary", "Waiting in Collectives, by Rank");
  rows.table().shown_rows = kShownRows;
  rows.table().note = "The rank that waits least is the one that the others wait for.";
  for (const size_t i :
       LargestFirst(members.size(), [&](size_t m) { return -1.0 * members[m].wait; })) {
    const Waiting& own = members[i];
    const MatchedCollectives::Member& member = matched.members[i];
    if (own.collectives == 0) continue;
    const auto count = static_cast<double>(own.collectives);
    rows.Next();
    if (!member.job.empty()) rows.Show("Job", member.job);
    rows.Show("rank", member.rank, Style::kIdentifier);
    if (member.gpu != kNullInt) rows.Show("GPU", member.gpu, Style::kIdentifier);
    if (!member.host.empty()) rows.Show("Host", member.host);
    rows.ShowTime("Wait(ns)", own.wait)
        .ShowTime("Mean_Wait(ns)", own.wait / count)
        .Keep("total_wait_time_us", Microseconds(own.wait))
        .Keep("mean_wait_time_us", Microseconds(own.wait) / count)
        .Show("times_arrived_last", own.last)
        .Keep("times_arrived_first", own.first)
        .Keep("pct_arrived_last", 100 * own.last / count)
        .Show("num_collectives", own.collectives)
        .Keep("total_nccl_dur_us", Microseconds(own.duration));
  }
  return absl::OkStatus();
}

// The kernels' own durations, waiting included, and sends and receives with them.
absl::Status AddDurations(const MatchedCollectives& matched, Report& report) {
  Samples samples;
  for (size_t i = 0; i < matched.kinds.size(); ++i) samples.AddGroup();
  absl::Status status;
  RETURN_IF_ERROR(matched.parts.ForEach([&](const Part& part) {
    const double duration = part.call.end - part.call.start;
    status.Update(samples.Add(part.call.kind, {&duration, 1}, matched.members[part.member].weight));
  }));
  RETURN_IF_ERROR(status);
  RETURN_IF_ERROR(samples.Finish());
  NamedRows rows(report, "coll_analysis", "Communication Kernels");
  rows.table().hidden = std::ranges::none_of(matched.kinds, &CollectiveKind::IsPointToPoint);
  rows.table().shown_rows = kShownRows;
  const auto total = [&](size_t kind) { return samples.Get(kind).total; };
  for (const size_t index : LargestFirst(matched.kinds.size(), total)) {
    const Statistics& time = samples.Get(index);
    if (time.count == 0) continue;  // batched sends have no kernel of their own
    const CollectiveKind& kind = matched.kinds[index];
    AddKind(rows.Next(), kind)
        .Keep("In msg size (MB)_first", kind.BytesIn() / kMebibyte)
        .Keep("Out msg size (MB)_first", kind.BytesOut() / kMebibyte)
        .Show("operation_count", time.count)
        .ShowTime("Sum(ns)", time.total)
        .ShowTime("Median(ns)", time.median)
        .Keep("dur_sum", time.total / 1e3)
        .KeepStatistics("dur", time.Times(1e-3));
  }
  return absl::OkStatus();
}

void AddTransfers(const std::vector<Transfers>& transfers, Report& report) {
  NamedRows rows(report, "send_recv_summary", "Sends and Receives");
  rows.table().shown_rows = kShownRows;
  rows.table().note =
      "Latency is the shorter of a send and its receive, and a Wait what that side took beyond it. "
      "All are means over the pairs.";
  if (std::ranges::any_of(transfers, [](const Transfers& each) { return each.pairs == 0; })) {
    rows.table().note += " Nothing is paired where the peer is not named or was not traced.";
  }
  const auto cost = [&](size_t i) {
    return transfers[i].weight * (transfers[i].send_ns + transfers[i].receive_ns);
  };
  const auto mean = [](double total, int64_t count) {
    return count > 0 ? total / static_cast<double>(count) : kNullDouble;
  };
  for (const size_t index : LargestFirst(transfers.size(), cost)) {
    const Transfers& each = transfers[index];
    const double bytes = each.sends > 0 ? mean(each.sent_bytes, each.sends)
                                        : mean(each.received_bytes, each.receives);
    rows.Next();
    if (!each.job.empty()) rows.Show("Job", each.job);
    rows.Show("From", each.from, Style::kIdentifier)
        .Show("To", each.to, Style::kIdentifier)
        .Keep("Process Group Name", TextOrNull(each.group))
        .Show("Size", std::isnan(bytes) ? Cell() : Cell(HumanQuantity(bytes, "B")))
        .Keep("Mean_Bytes", bytes)
        .Show("Sends", each.sends)
        .Show("Receives", each.receives)
        .Show("Pairs", each.pairs)
        .ShowTime("Latency(ns)", mean(each.latency_ns, each.pairs))
        .ShowTime("Sender_Wait(ns)", mean(each.sender_wait_ns, each.pairs))
        .ShowTime("Receiver_Wait(ns)", mean(each.receiver_wait_ns, each.pairs))
        .Show("Bandwidth(GB/s)",
              each.latency_ns > 0 ? each.paired_bytes / each.latency_ns : kNullDouble)
        .Keep("Mean_Send(ns)", mean(each.send_ns, each.sends))
        .Keep("Mean_Receive(ns)", mean(each.receive_ns, each.receives));
  }
}

// Makes the rows of a streamed table: the id, the job if any, the kind, and the table's own cells.
class RowMaker {
 public:
  explicit RowMaker(const MatchedCollectives& matched) : matched_(matched) {
    for (const CollectiveKind& kind : matched.kinds) kinds_.push_back(KindCells(kind));
  }

  static Table& AddTable(const MatchedCollectives& matched, const char* id, const char* title,
                         std::initializer_list<const char*> own, Report& report) {
    Table& table = report.AddTable(id, title, KindColumns());
    if (!matched.members[0].job.empty()) table.columns.insert(table.columns.begin(), {"Job"});
    table.columns.insert(table.columns.begin(), {"collective_id", Style::kIdentifier});
    for (const char* name : own) table.columns.push_back({name});
    table.hidden = true;
    return table;
  }

  Row Make(Cell id, uint32_t member, uint32_t kind, std::initializer_list<Cell> own) const {
    Row row = {std::move(id)};
    if (!matched_.members[0].job.empty()) row.emplace_back(matched_.members[member].job);
    row.insert(row.end(), kinds_[kind].begin(), kinds_[kind].end());
    row.insert(row.end(), own);
    return row;
  }

 private:
  const MatchedCollectives& matched_;
  std::vector<Row> kinds_;
};

void AddEachCollective(const std::shared_ptr<const MatchedCollectives>& matched, Report& report) {
  Table& table = RowMaker::AddTable(
      *matched, "nccl_implicit_sync", "Each Collective",
      {"ranks", "comm_latency", "skew in start time", "avg_wait_time", "earliest arrival rank",
       "latest arrival rank", "algo bw (GB/s)", "bus bw (GB/s)"},
      report);
  table.total_rows = std::ssize(matched->collectives);
  table.stream = [matched](const RowSink& sink) {
    const RowMaker maker(*matched);
    for (const int32_t index : matched->order) {
      const Collective& one = matched->collectives[index];
      const CollectiveKind& kind = matched->kinds[one.kind];
      const auto compared = [&](Cell cell) { return one.members > 1 ? std::move(cell) : Cell(); };
      const double bandwidth = kind.FullBytes() / static_cast<double>(one.shortest);
      const Row row = maker.Make(
          one.id, one.last, one.kind,
          {one.members, Microseconds(one.shortest),
           compared(Microseconds(one.longest - one.shortest)),
           compared(Microseconds(one.total) / one.members - Microseconds(one.shortest)),
           compared(matched->members[one.first].rank), compared(matched->members[one.last].rank),
           bandwidth, bandwidth * kind.BusFactor()});
      if (!sink(row)) break;
    }
    return absl::OkStatus();
  };
}

void AddEachPart(const std::shared_ptr<const MatchedCollectives>& matched, Report& report) {
  Table& table = RowMaker::AddTable(*matched, "nccl_long", "Each Rank's Part in Each Collective",
                                    {"rank", "stream", "ts", "dur", "wait_time", "GPU"}, report);
  table.stream = [matched](const RowSink& sink) {
    const RowMaker maker(*matched);
    bool wanted = true;
    return matched->parts.ForEach([&](const Part& part) {
      if (!wanted) return;
      const Collective* all =
          part.collective == kUnmatched ? nullptr : &matched->collectives[part.collective];
      const int64_t duration = part.call.end - part.call.start;
      wanted = sink(maker.Make(
          all != nullptr ? Cell(all->id) : Cell(), part.member, part.call.kind,
          {matched->members[part.member].rank, part.call.stream, Microseconds(part.call.start),
           Microseconds(duration),
           all != nullptr && all->members > 1 ? Cell(Microseconds(duration - all->shortest))
                                              : Cell(),
           matched->members[part.member].gpu}));
    });
  };
}

}  // namespace

absl::Status AddCollectiveTables(MatchedCollectives matched, bool every_part, Report& report) {
  if (matched.members.empty()) return absl::OkStatus();
  report.warnings.insert(report.warnings.end(), matched.warnings.begin(), matched.warnings.end());
  RETURN_IF_ERROR(AddSummary(matched, report));
  RETURN_IF_ERROR(AddStragglers(matched, report));
  AddTransfers(matched.transfers, report);
  RETURN_IF_ERROR(AddDurations(matched, report));
  const auto shared = std::make_shared<const MatchedCollectives>(std::move(matched));
  if (!shared->collectives.empty()) AddEachCollective(shared, report);
  if (every_part) AddEachPart(shared, report);
  return absl::OkStatus();
}

}  // namespace purlin
