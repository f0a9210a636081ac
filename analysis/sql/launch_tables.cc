// The tables of what ran on the GPUs: launches, copies and collectives.

#include <algorithm>

#include "analysis/collectives/rank_collectives.h"
#include "analysis/merge/untimed_ranks.h"
#include "analysis/operators/python_frames.h"
#include "analysis/sql/source_tables.h"

namespace purlin {
namespace {

// The columns that say where in the program a GPU event comes from. `event_of` gives an index
// into Activity::events, or -1.
template <typename Rows, typename EventOf>
void AddOriginColumns(SqlColumns<Rows>& columns, EventOf event_of) {
  const auto add = [&](std::string_view name, std::string_view meaning, auto null,
                       auto cell) -> auto& {
    return columns.Add(name, meaning, [=](Rows& r, size_t row) {
      const int64_t event = event_of(r, row);
      return event < 0 ? null : cell(r, r.activity().events[event]);
    });
  };
  add("stream", "Its stream, or its queue where the format has no streams", kNullInt,
      [](Rows&, const GpuEvent& event) { return event.stream; })
      .Grouping();
  columns
      .Add("step", "The step that launched it, as in the table steps",
           [=](Rows& r, size_t row) {
             const int64_t event = event_of(r, row);
             return event < 0 ? kNullInt : r.StepOfEvent(event);
           })
      .Grouping();
  add("operator", "The innermost operator that launched it", SqlText(),
      [](Rows& r, const GpuEvent& event) {
        return r.NameOfSpan(r.IfKind(event.owner, SpanKind::kOperator));
      })
      .Grouping();
  add("range", "The innermost labelled range that it was launched in", SqlText(),
      [](Rows& r, const GpuEvent& event) { return r.NameOfSpan(event.range); })
      .Grouping();
  add("module", "The path of its nn.Module, if the trace has Python stacks", SqlText(),
      [](Rows& r, const GpuEvent& event) { return r.ModuleOf(FrameOf(r.activity(), event)); })
      .Grouping();
  add("operator_id", "Its operator's row in operators", kNullInt,
      [](Rows& r, const GpuEvent& event) { return r.IfKind(event.owner, SpanKind::kOperator); });
  add("call_id", "The row in host_calls of the call that launched it", kNullInt,
      [](Rows& r, const GpuEvent& event) { return r.IfKind(event.cause, SpanKind::kCall); });
}

SqlTable LaunchesTable(SourceTables& source) {
  const auto launch = [](RankRows& r, size_t row) -> const Launch& {
    return r.rank().launches[row];
  };
  const auto timed = [](RankRows& r) { return r.rank().timing != Rank::Timing::kNone; };
  auto columns = SourceTables::KeyColumns<RankRows>();
  columns.Add("launch_id", "Its number within the rank, from 0",
              [](RankRows&, size_t row) { return row; });
  columns
      .Add("kernel", "The kernel's full name",
           [](RankRows& r, size_t row) { return r.KernelOf(row); })
      .Skipping();
  columns
      .Add("class", "What the kernel's name says that it does, such as GEMM or communication",
           [](RankRows& r, size_t row) { return r.ClassOf(row); })
      .Grouping();
  columns.Add("start_ns", "Its start on its host's clock, which other hosts do not share",
              [=](RankRows& r, size_t row) { return timed(r) ? launch(r, row).start : kNullInt; });
  columns.Add("duration_ns", "How long it ran; 0 if the file's times were rounded away",
              [=](RankRows& r, size_t row) {
                return timed(r) || LostItsTiming(r.rank()) ? launch(r, row).duration : kNullInt;
              });
  columns
      .Add("gpu", "The GPU, as the profiler numbers them",
           [=](RankRows& r, size_t row) { return r.rank().SiteOf(launch(r, row)).gpu; })
      .Grouping();
  AddOriginColumns(columns, [](RankRows& r, size_t row) { return r.EventOfLaunch(row); });
  columns.Add("dispatch", "The profiler's number for it, which analyze --dispatch takes",
              [=](RankRows& r, size_t row) { return launch(r, row).id; });
  columns.Add("grid", "Its work-items",
              [=](RankRows& r, size_t row) { return r.rank().ShapeOf(launch(r, row)).grid; });
  columns.Add("workgroup", "The work-items of one workgroup",
              [=](RankRows& r, size_t row) { return r.rank().ShapeOf(launch(r, row)).workgroup; });
  columns.Add("weight", "Its job's weight in a bundle, or 1; analyses scale total times by it",
              [](RankRows& r) { return r.job().weight; });
  return source.OfRanks(
      {.name = "launches", .meaning = "A row for each run of a kernel", .rows_of_part = 1e5},
      std::move(columns), [](RankRows& r, const SqlRequest& request) {
        const StringPool& kernels = r.rank().kernels;
        for (size_t i = 0; i < kernels.size() && r.rows == 0; ++i) {
          if (request.wants(kernels[i])) r.rows = r.rank().launches.size();
        }
      });
}

SqlTable CopiesTable(SourceTables& source) {
  const auto event = [](RankRows& r, size_t row) { return r.activity().events[r.Item(row)]; };
  auto columns = SourceTables::KeyColumns<RankRows>();
  columns
      .Add("name", "The profiler's name for it, which gives a copy's direction",
           [=](RankRows& r, size_t row) { return r.TextOf(event(r, row).name); })
      .Grouping();
  columns.Add("kind", "copy or fill", [=](RankRows& r, size_t row) {
    return r.Text(event(r, row).kind == GpuEvent::Kind::kCopy ? "copy" : "fill");
  });
  columns.Add("bytes", "Its size", [=](RankRows& r, size_t row) { return event(r, row).bytes; });
  columns.Add("start_ns", "Its start",
              [=](RankRows& r, size_t row) { return event(r, row).start; });
  columns.Add("duration_ns", "How long it ran",
              [=](RankRows& r, size_t row) { return event(r, row).end - event(r, row).start; });
  columns.Add("gpu", "The GPU", [=](RankRows& r, size_t row) { return event(r, row).gpu; });
  AddOriginColumns(columns,
                   [](RankRows& r, size_t row) { return static_cast<int64_t>(r.Item(row)); });
  return source.OfRanks({.name = "copies",
                         .meaning = "A row for each copy or memset that did not run as a kernel",
                         .rows_of_part = 1e4},
                        std::move(columns), [](RankRows& r, const SqlRequest&) {
                          const GpuEvents& events = r.activity().events;
                          std::vector<uint32_t> copies;
                          for (uint32_t i = 0; i < events.size(); ++i) {
                            if (events[i].kind != GpuEvent::Kind::kKernel) copies.push_back(i);
                          }
                          r.Choose(std::move(copies));
                        });
}

struct CollectiveRows : RankRows {
  using RankRows::RankRows;

  void Find() {
    members = RankCollectives::Of(job(), rank(), activity());
    for (const RankCollectives& member : members) {
      for (const CollectiveSequence& sequence : member.sequences) {
        for (const CollectiveCall& call : sequence.calls) {
          calls.emplace_back(call.event, &member.kinds[call.kind]);
        }
      }
    }
    std::ranges::stable_sort(calls, {}, [](const auto& call) { return call.first; });
    rows = calls.size();
  }
  GpuEvent Event(size_t row) { return activity().events[calls[row].first]; }
  const CollectiveKind& Kind(size_t row) const { return *calls[row].second; }

  std::vector<RankCollectives> members;
  std::vector<std::pair<uint32_t, const CollectiveKind*>> calls;
};

SqlTable CollectivesTable(SourceTables& source) {
  using Rows = CollectiveRows;
  auto columns = SourceTables::KeyColumns<Rows>();
  columns.Add("launch_id", "Its kernel's row in launches", [](Rows& r, size_t row) {
    return r.Event(row).launch < 0 ? kNullInt : r.Event(row).launch;
  });
  columns
      .Add("collective", "What it does, such as allreduce",
           [](Rows& r, size_t row) { return r.Text(r.Kind(row).name); })
      .Grouping();
  columns
      .Add("kernel", "The kernel's full name",
           [](Rows& r, size_t row) { return r.TextOf(r.Event(row).name); })
      .Grouping();
  columns.Add("process_group", "The name of its group of ranks",
              [](Rows& r, size_t row) { return r.Text(r.Kind(row).group); });
  columns.Add("group_size", "How many ranks that has",
              [](Rows& r, size_t row) { return r.Kind(row).group_size; });
  columns.Add("element_type", "The type of its elements",
              [](Rows& r, size_t row) { return r.Text(r.Kind(row).element_type); });
  columns.Add("bytes", "An all-gather's output, and otherwise the input",
              [](Rows& r, size_t row) { return r.Kind(row).FullBytes(); });
  columns.Add("start_ns", "Its start", [](Rows& r, size_t row) { return r.Event(row).start; });
  columns.Add("duration_ns", "How long it ran, with its wait for the other ranks",
              [](Rows& r, size_t row) { return r.Event(row).end - r.Event(row).start; });
  AddOriginColumns(columns, [](Rows& r, size_t row) { return r.calls[row].first; });
  return source.OfRanks({.name = "collectives",
                         .meaning = "A row for each communication kernel of each rank",
                         .rows_of_part = 1e3},
                        std::move(columns), [](Rows& r, const SqlRequest&) { r.Find(); });
}

}  // namespace

void AddLaunchTables(SourceTables& source, std::vector<SqlTable>& tables) {
  tables.push_back(LaunchesTable(source));
  tables.push_back(CopiesTable(source));
  tables.push_back(CollectivesTable(source));
}

}  // namespace purlin
