// Plays many agents: sends the ranks of one job again and again under new numbers, from concurrent
// senders, and prints what that took as JSON.
//
//   replay_ranks FOLDER JOB RANKS SENDERS     with PURLIN_SERVER and PURLIN_TOKEN set
#include <atomic>
#include <iostream>
#include <thread>

#include "base/numbers.h"
#include "base/retry.h"
#include "commands/client/connect.h"
#include "ingest/delivery.h"
#include "ingest/read_source.h"

namespace purlin {
namespace {

constexpr std::chrono::minutes kPatience(5);

struct Totals {
  std::atomic<int> next_rank = 0;
  std::atomic<int64_t> shards = 0;
  std::mutex mutex;  // guards the two below
  absl::Status status;
  pb::JobEpoch target;
};

absl::Status Send(const std::vector<Delivery>& originals, int ranks, Totals& totals) {
  ASSIGN_OR_RETURN(const std::unique_ptr<ServerApi> server, Connect({}));
  for (int rank = totals.next_rank++; rank < ranks; rank = totals.next_rank++) {
    Delivery delivery = originals[rank % originals.size()];
    for (pb::SourceFile& file : *delivery.request.mutable_files()) file.set_rank(rank);
    ASSIGN_OR_RETURN(const auto opened,
                     Retrying(kPatience, [&] { return SendShards(*server, delivery); }));
    pb::FinishRanksRequest finished;
    finished.set_job_id(opened.target().job_id());
    finished.add_ranks(rank);
    RETURN_IF_ERROR(Retrying(kPatience, [&] { return server->FinishRanks(finished); }));
    totals.shards += delivery.request.files_size();
    const std::lock_guard lock(totals.mutex);
    totals.target = opened.target();
  }
  return absl::OkStatus();
}

absl::Status Replay(const std::string& folder, const std::string& name, int ranks, int senders) {
  ASSIGN_OR_RETURN(const LocalWorkload local, ReadSource({Source::Kind::kPaths, folder}));
  std::vector<Delivery> originals;
  for (const RankShards& rank : local.workload.jobs[0].ranks) {
    ASSIGN_OR_RETURN(originals.emplace_back(), PrepareDelivery({.ranks = {rank}}, local.files[0]));
    pb::OpenJobRequest& request = originals.back().request;
    request.set_name(name);
    request.set_existing(pb::ADD);
    request.set_ranks_given(true);
    request.set_server_seals(true);
    request.mutable_settings()->set_expected_ranks(ranks);
  }
  const auto start = std::chrono::steady_clock::now();
  const auto seconds = [&] {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  Totals totals;
  std::vector<std::thread> threads(senders);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      const absl::Status status = Send(originals, ranks, totals);
      const std::lock_guard lock(totals.mutex);
      totals.status.Update(status);
    });
  }
  for (std::thread& thread : threads) thread.join();
  RETURN_IF_ERROR(totals.status);
  const double sent = seconds();
  ASSIGN_OR_RETURN(const std::unique_ptr<ServerApi> server, Connect({}));
  pb::WaitJobResponse state;
  while (!state.merged()) {
    ASSIGN_OR_RETURN(state, server->WaitJob(totals.target));
  }
  std::cout << absl::StrFormat(
      R"({"ranks": %d, "shards": %d, "bytes": %d, "sending": %f, "merging": %f})",
      state.job().revision().ranks(), totals.shards.load(), state.job().revision().bytes(), sent,
      seconds() - sent);
  return absl::OkStatus();
}

}  // namespace

}  // namespace purlin

int main(int argc, char** argv) {
  const auto number = [&](int i) {
    return static_cast<int>(purlin::ParseInt(argv[i]).value_or(0));
  };
  const absl::Status status = argc == 5 && number(3) > 0 && number(4) > 0
                                  ? purlin::Replay(argv[1], argv[2], number(3), number(4))
                                  : absl::InvalidArgumentError("give FOLDER JOB RANKS SENDERS");
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 2;
}
