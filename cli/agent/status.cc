#include <algorithm>

#include "base/base_name.h"
#include "base/strings.h"
#include "cli/agent/commands.h"

namespace purlin {
namespace {

using Record = pb::CaptureRecord;

void AddRuns(const pb::AgentState& state, const std::string& part, Report& report) {
  std::vector<const pb::RunRecord*> chosen;
  for (const pb::RunRecord& run : state.runs()) {
    if (Contains(run.job(), part)) chosen.push_back(&run);
  }
  std::ranges::stable_sort(chosen, std::greater(), [](const pb::RunRecord* run) {
    return std::pair(run->processes() > 0, run->last_seen());
  });
  Table& table = report.AddTable("running", "Jobs that can be recorded while they run",
                                 {{"Job"},
                                  {"Recorder"},
                                  {"Processes"},
                                  {"Captures"},
                                  {"Recorded(s)"},
                                  {"State", Style::kProse},
                                  {"Team", Style::kPlain, true}});
  table.shown_rows = part.empty() ? 20 : kAllRows;
  table.hidden = chosen.empty();
  for (const pb::RunRecord* run : chosen) {
    table.rows.push_back({run->job(), run->recorder(), run->processes(), run->captures(),
                          static_cast<double>(run->recorded_micros()) / 1e6, run->state(),
                          run->team()});
  }
}

void AddCaptures(const pb::AgentState& state, const std::string& part, Report& report) {
  std::vector<const Record*> chosen;
  for (const Record& record : state.captures()) {
    if (Contains(record.job(), part) || Contains(BaseName(record.folder()), part))
      chosen.push_back(&record);
  }
  std::ranges::stable_sort(chosen, std::greater(), &Record::since);
  Table& table = report.AddTable("captures", "Captures, the latest first",
                                 {{"Job"},
                                  {"Ranks"},
                                  {"State"},
                                  {"Reason", Style::kProse},
                                  {"Since", Style::kPlain, true},
                                  {"Team", Style::kPlain, true},
                                  {"Folder", Style::kPlain, true}});
  table.shown_rows = part.empty() ? 20 : kAllRows;
  for (const Record* record : chosen) {
    const std::vector<int64_t> ranks(record->ranks().begin(), record->ranks().end());
    std::string reason = record->reason();
    if (reason.empty() && record->state() == Record::SPOOLED) reason = "it waits for the server";
    std::string name = Lower(Record::State_Name(record->state()));
    std::ranges::replace(name, '_', ' ');
    table.rows.push_back({record->job(), ListRanges(ranks), name, reason,
                          FormatMoment(record->since()), record->team(), record->folder()});
  }
  const auto is_chosen = [&](const pb::RunRecord& run) { return Contains(run.job(), part); };
  if (chosen.empty() && std::ranges::any_of(state.runs(), is_chosen)) {
    table.note = "There is none yet.";
  } else if (chosen.empty()) {
    table.note =
        "The agent knows of no such capture. The job ran on other nodes or too long ago, or "
        "nothing wrote to a watched folder: see whether the task prolog is installed for its "
        "partition, or its pod mounts the capture folder.";
  }
}

}  // namespace

absl::StatusOr<Report> AgentStatus(const std::string& spool_folder, const std::string& part) {
  // On a full disk the agent can write nothing down, not even that this is its spool.
  const bool full_disk = Spool::RoomOnDisk(spool_folder) == 0;
  const bool running = Spool::IsInUse(spool_folder);
  absl::StatusOr<pb::AgentState> stored = Spool::ReadState(spool_folder);
  if (absl::IsNotFound(stored.status()) && (full_disk || running)) stored = pb::AgentState();
  ASSIGN_OR_RETURN(const pb::AgentState state, std::move(stored));
  Report report;
  const std::map<std::string, int64_t> dropped(state.dropped().begin(), state.dropped().end());
  int64_t all_dropped = 0;
  for (const auto& [cause, count] : dropped) all_dropped += count;
  report
      .AddTable("agent", "Agent",
                {{"Running"},
                 {"Spool_Bytes"},
                 {"Spool_Limit"},
                 {"Delivered"},
                 {"Delivered_Bytes"},
                 {"Dropped"},
                 {"Spool_Full"}})
      .rows.push_back({running, state.spool_bytes(), state.most_spool_bytes(),
                       state.delivered_captures(), state.delivered_bytes(), all_dropped,
                       full_disk || state.spool_full()});
  Table& causes = report.AddTable("dropped", "Dropped", {{"Cause"}, {"Captures"}});
  for (const auto& [cause, count] : dropped) causes.rows.push_back({cause, count});
  causes.hidden = dropped.empty();
  AddRuns(state, part, report);
  AddCaptures(state, part, report);
  if (!running) report.warnings.emplace_back("the agent is not running; this is what it last knew");
  report.warnings.insert(report.warnings.end(), state.problems().begin(), state.problems().end());
  if (full_disk) {
    const std::string remedy = MessageOf(SpoolOnFullDisk());
    if (std::ranges::count(report.warnings, remedy) == 0) report.warnings.push_back(remedy);
    report.warnings.emplace_back("until there is room, these tables may be out of date");
  }
  return report;
}

}  // namespace purlin
