#include "ingest/agent/recording_service.h"

#include <algorithm>
#include <set>

#include "base/exceptions.h"
#include "base/strings.h"
#include "proto/capture_limits.h"

namespace purlin {
namespace {

// The pause between turns. While a job is recorded, it is how exactly a start is timed. Otherwise
// it is long, since a daemon that wakes often delays the ranks of a tightly coupled job.
constexpr Milliseconds kBusyTurn(100);
constexpr Milliseconds kIdleTurn(1000);
// A user who floods the socket gets no more of the agent's time than a turn after each such pause.
constexpr Milliseconds kShortestTurn(5);
// The state is written whole at each change, so it lists only the latest runs that have ended.
constexpr size_t kMaxEndedRuns = 200;
// A user can make up any number of runs, and each is named in every call to the server.
constexpr size_t kMaxLiveRuns = 500;

}  // namespace

RecordingService::RecordingService(RecordingServiceOptions options,
                                   const std::vector<pb::RunRecord>& known)
    : options_(std::move(options)), status_{.runs = known} {
  for (pb::RunRecord record : known) {
    record.set_processes(0);
    record.set_state("it has ended");
    records_[record.run()] = record;
  }
  thread_ = std::thread([this] {
    TorchFolders folders(options_.capture_folder);
    while (!stop_) {
      CatchExceptions([&] {
        Turn(folders);
        return absl::OkStatus();
      }).IgnoreError();
      std::this_thread::sleep_for(kShortestTurn);
    }
  });
}

RecordingService::~RecordingService() {
  stop_ = true;
  thread_.join();
}

RecordingService::Status RecordingService::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

void RecordingService::Turn(TorchFolders& folders) {
  const bool busy =
      std::ranges::any_of(runs_, [](const auto& run) { return run.second->IsRecording(); }) ||
      std::ranges::any_of(lines_, [](const auto& line) { return line.second.response.valid(); });
  folders.Serve(std::min(busy ? kBusyTurn : kIdleTurn, std::max(options_.pause, kBusyTurn)));
  const int64_t now = NowMicros();
  FindOtherProcesses(now);

  std::map<std::string, RunCircumstances> present;
  std::map<ProcessKey, std::string> known;
  for (const auto& process : folders.processes())
    present[RunOf(process->process(), known)].torch.push_back(process);
  for (const JobProcess& process : others_)
    present[RunOf(process, known)].others.push_back(process);
  run_of_process_ = std::move(known);
  std::erase_if(refused_, [&](const auto& each) { return !run_of_process_.contains(each.first); });

  std::set<std::string> teams;
  std::erase_if(runs_, [&](const auto& entry) {
    const auto& [key, run] = entry;
    const bool has_processes = present.contains(key);
    RunCircumstances circumstances = has_processes ? present[key] : RunCircumstances();
    circumstances.now = now;
    circumstances.spent = SpentBy(run->record().allocation());
    // The other agents are taken to have this one's pause. A second each is for the two calls.
    circumstances.relay = options_.pause + std::chrono::seconds(2);
    circumstances.server = lines_[run->record().team()].last;
    run->Advance(std::move(circumstances));
    records_[key] = run->record();
    const bool is_over = !has_processes && !run->IsRecording() && !run->HasNews();
    if (is_over) records_[key].set_state("it has ended");
    if (!is_over) teams.insert(run->record().team());
    return is_over;
  });
  for (const std::string& team : teams) CheckIn(team, now);
  // An idle node holds no connection.
  std::erase_if(lines_, [&](const auto& entry) {
    const auto& response = entry.second.response;
    return !teams.contains(entry.first) &&
           (!response.valid() || response.wait_for(Milliseconds(0)) == std::future_status::ready);
  });
  Publish(folders, now);
}

void RecordingService::FindOtherProcesses(int64_t now) {
  if (options_.policy.recorder == nullptr || now < next_search_) return;
  next_search_ = now + InMicros(options_.pause);
  others_ = options_.policy.recorder->FindProcesses();
  std::erase_if(others_, [](const JobProcess& process) {
    return process.Variable("PURLIN_RECORD") != "policy" &&
           process.Variable("PURLIN_RECORD") != "request";
  });
  std::ranges::sort(others_, {}, &JobProcess::pid);
}

std::string RecordingService::RunOf(const JobProcess& process,
                                    std::map<ProcessKey, std::string>& still_known) {
  const ProcessKey id = {process.pid, process.start_ticks};
  if (const auto known = run_of_process_.find(id); known != run_of_process_.end())
    return still_known[id] = known->second;
  absl::StatusOr<RunIdentity> identity = RunIdentity::Of(process);
  if (identity.ok() && !runs_.contains(identity->key) && runs_.size() >= kMaxLiveRuns)
    identity = FailedPrecondition("the node has over %d jobs", kMaxLiveRuns);
  if (!identity.ok()) {
    refused_[id] =
        WithContext(identity.status(), StrCat("process ", process.pid, " is left alone"));
    return still_known[id] = "";
  }
  const std::string key = identity->key;
  if (!runs_.contains(key)) {
    pb::RunRecord record = records_[key];
    record.set_run(key);
    record.set_job(identity->origin.job);
    record.set_allocation(identity->allocation);
    record.set_team(options_.team_of(identity->origin, process.user));
    runs_[key] = std::make_unique<RunRecorder>(options_.policy, options_.capture_folder,
                                               *std::move(identity), record);
  }
  return still_known[id] = key;
}

Milliseconds RecordingService::SpentBy(const std::string& allocation) const {
  int64_t micros = 0;
  for (const auto& [key, record] : records_) {
    if (record.allocation() == allocation) micros += record.recorded_micros();
  }
  return Milliseconds(micros / 1000);
}

void RecordingService::CheckIn(const std::string& team, int64_t now) {
  TeamLine& line = lines_[team];
  std::vector<RunRecorder*> runs;
  for (const auto& [key, run] : runs_) {
    if (run->record().team() == team) runs.push_back(run.get());
  }
  if (line.response.valid()) {
    if (line.response.wait_for(Milliseconds(0)) != std::future_status::ready) return;
    const absl::StatusOr<pb::CheckInResponse> response = line.response.get();
    line.last = response.status();
    // The next connection reads the token again, and may reach another server.
    if (!response.ok()) return line.server.reset();
    for (RunRecorder* run : runs) {
      run->Acknowledge(line.call);
      run->Hear(*response);
    }
  }
  const bool has_news = line.last.ok() && std::ranges::any_of(runs, &RunRecorder::HasNews);
  if (now < line.next_call && !has_news) return;
  line.next_call = now + InMicros(options_.pause);
  if (line.server == nullptr) {
    absl::StatusOr<std::unique_ptr<ServerApi>> server = options_.connect(team);
    if (!server.ok()) line.last = server.status();
    if (!server.ok()) return;
    line.server = *std::move(server);
  }
  line.call.Clear();
  for (const RunRecorder* run : runs) run->Tell(line.call);
  line.response = std::async(std::launch::async, [server = line.server, call = line.call] {
    return server->CheckIn(call);
  });
}

void RecordingService::Publish(const TorchFolders& folders, int64_t now) {
  Status status = {.problems = folders.Problems()};
  for (const auto& [id, refusal] : refused_) status.problems.push_back(refusal);
  for (const auto& [team, line] : lines_) {
    if (!line.last.ok())
      status.problems.push_back(WithContext(line.last, "cannot ask for requests to record"));
  }
  std::vector<std::pair<int64_t, std::string>> ended;
  for (const auto& [key, record] : records_) {
    if (!runs_.contains(key)) ended.emplace_back(record.last_seen(), key);
  }
  std::ranges::sort(ended, std::greater());
  for (size_t i = 0; i < ended.size(); ++i) {
    // One that never had a rank was only a launcher.
    if (i >= kMaxEndedRuns || ended[i].first == 0) records_.erase(ended[i].second);
  }
  for (const auto& [key, record] : records_) {
    if (record.last_seen() == 0) continue;
    status.runs.push_back(record);
    // Or the state would change, and be written, at every round.
    if (record.last_seen() == now) status.runs.back().set_last_seen(record.first_seen());
  }
  const std::lock_guard lock(mutex_);
  status_ = std::move(status);
}

}  // namespace purlin
