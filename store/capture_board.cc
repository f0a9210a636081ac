#include "store/capture_board.h"

#include <algorithm>

#include "base/random_id.h"
#include "proto/capture_limits.h"
#include "proto/names.h"
#include "store/keys.h"

namespace purlin {
namespace {

// How long a request or an order is kept after it was last of use, so that its reader finds it.
constexpr int64_t kBoardKeepMicros = 600'000'000;
// Every agent of a team reads all of its requests at each call, so a script must not pile them up.
constexpr size_t kMaxCaptureRequests = 100;
// These keep a faulty agent from filling the catalogue. By judgement, no real node comes near them.
constexpr int kMaxRunsOfNode = 1000;
constexpr int kMaxAnswers = 64;
constexpr size_t kMaxBoardMessageBytes = 4000;

int64_t LastHeard(const pb::CaptureRequest& request) {
  int64_t latest = request.created();
  for (const pb::CaptureAnswer& answer : request.answers())
    latest = std::max(latest, answer.heard());
  return latest;
}

}  // namespace

absl::StatusOr<pb::CaptureRequest> CaptureBoard::Request(const pb::CaptureRequest& wanted) {
  RETURN_IF_ERROR(CheckName("job", wanted.scheduler_id()));
  if (wanted.steps() < 0 || wanted.steps() > kMaxCaptureSteps)
    return InvalidArgument("a capture has at most %d steps", kMaxCaptureSteps);
  pb::CaptureRequest request;
  request.set_id(RandomId());
  request.set_scheduler_id(wanted.scheduler_id());
  request.set_steps(wanted.steps());
  request.set_created(now_);

  ASSIGN_OR_RETURN(const std::vector<Entry> entries,
                   catalogue_.List(keys::CaptureRequest(team_, ""), "", kMaxCaptureRequests));
  Transaction change;
  for (const Entry& entry : entries) {
    const auto old = ParseEntry<pb::CaptureRequest>(entry);
    if (!old.ok() || LastHeard(*old) < now_ - kBoardKeepMicros) change.Delete(entry.key);
  }
  if (entries.size() - change.writes.size() == kMaxCaptureRequests) {
    return FailedPrecondition("team %s has asked for %d captures within ten minutes; wait a while",
                              team_, kMaxCaptureRequests);
  }
  change.Put(keys::CaptureRequest(team_, request.id()), request.SerializeAsString());
  RETURN_IF_ERROR(catalogue_.Commit(change).status());
  return request;
}

absl::StatusOr<pb::CaptureRequest> CaptureBoard::Find(const std::string& id) {
  ASSIGN_OR_RETURN(const Entry entry, catalogue_.Get(keys::CaptureRequest(team_, id)));
  if (!entry.exists()) return NotFound("there is no such request for a capture");
  return ParseEntry<pb::CaptureRequest>(entry);
}

absl::StatusOr<std::vector<pb::CaptureRequest>> CaptureBoard::List() {
  std::vector<pb::CaptureRequest> requests;
  RETURN_IF_ERROR(
      catalogue_.ForEach(keys::CaptureRequest(team_, ""), [&](const Entry& entry) -> absl::Status {
        ASSIGN_OR_RETURN(requests.emplace_back(), ParseEntry<pb::CaptureRequest>(entry));
        return absl::OkStatus();
      }));
  std::ranges::stable_sort(requests, std::greater(), &pb::CaptureRequest::created);
  return requests;
}

absl::Status CaptureBoard::Post(const pb::CaptureOrder& order) {
  if (order.run().empty() || order.ByteSizeLong() > kMaxBoardMessageBytes)
    return InvalidArgument("an order names its run, in at most %d bytes", kMaxBoardMessageBytes);
  const std::string key = keys::CaptureOrder(team_, order.run());
  Transaction change;
  RETURN_IF_ERROR(catalogue_.ForEach(keys::CaptureOrder(team_, ""), [&](const Entry& entry) {
    const auto old = ParseEntry<pb::CaptureOrder>(entry);
    const bool is_over = !old.ok() || old->deadline() < now_ - kBoardKeepMicros;
    if (is_over && change.writes.size() < kMaxOperations / 4)
      change.Expect(entry).Delete(entry.key);
    return absl::OkStatus();
  }));
  // If another agent has got in between, the next order clears them.
  if (!change.writes.empty()) RETURN_IF_ERROR(catalogue_.Commit(change).status());
  return catalogue_.Commit(Transaction().Put(key, order.SerializeAsString())).status();
}

absl::Status CaptureBoard::Answer(pb::CaptureAnswer answer) {
  if (answer.ByteSizeLong() > kMaxBoardMessageBytes)
    return InvalidArgument("an answer has at most %d bytes", kMaxBoardMessageBytes);
  answer.set_heard(now_);
  return catalogue_.Update([&](Transaction& change) -> absl::Status {
    ASSIGN_OR_RETURN(const Entry entry,
                     catalogue_.Get(keys::CaptureRequest(team_, answer.request())));
    if (!entry.exists()) return absl::OkStatus();
    ASSIGN_OR_RETURN(auto request, ParseEntry<pb::CaptureRequest>(entry));
    auto& answers = *request.mutable_answers();
    const auto known = std::ranges::find(answers, answer.run(), &pb::CaptureAnswer::run);
    if (known != answers.end()) {
      *known = answer;
    } else if (answers.size() < kMaxAnswers) {
      *answers.Add() = answer;
    }
    change.Expect(entry).Put(entry.key, request.SerializeAsString());
    return absl::OkStatus();
  });
}

absl::StatusOr<pb::CheckInResponse> CaptureBoard::CheckIn(const pb::CheckInRequest& call) {
  if (std::max({call.runs_size(), call.orders_size(), call.answers_size()}) > kMaxRunsOfNode)
    return InvalidArgument("a node has at most %d runs", kMaxRunsOfNode);
  for (const pb::CaptureOrder& order : call.orders()) RETURN_IF_ERROR(Post(order));
  for (const pb::CaptureAnswer& answer : call.answers()) RETURN_IF_ERROR(Answer(answer));

  pb::CheckInResponse response;
  for (const std::string& run : call.runs()) {
    if (run.empty()) continue;
    ASSIGN_OR_RETURN(const Entry entry, catalogue_.Get(keys::CaptureOrder(team_, run)));
    if (!entry.exists()) continue;
    ASSIGN_OR_RETURN(*response.add_orders(), ParseEntry<pb::CaptureOrder>(entry));
  }
  const int64_t oldest = now_ - std::chrono::microseconds(kCaptureRequestLife).count();
  RETURN_IF_ERROR(catalogue_.ForEach(keys::CaptureRequest(team_, ""), [&](const Entry& entry) {
    const auto request = ParseEntry<pb::CaptureRequest>(entry);
    if (request.ok() && request->created() >= oldest) *response.add_requests() = *request;
    return absl::OkStatus();
  }));
  return response;
}

std::string UserOfRun(const pb::CaptureAnswer& answer) {
  return answer.run().substr(0, answer.run().find('/'));
}

std::string NameOfRun(const pb::CaptureAnswer& answer) {
  return answer.run().substr(answer.run().find('/') + 1);
}

std::string DescribeUntakenRequest(const pb::CaptureRequest& request) {
  return absl::StrFormat(
      "no agent knows a running job '%s' of your team. It may have ended, or not yet have loaded "
      "PyTorch or opened a GPU; it may lack PURLIN_RECORD; or the node with its rank 0 has no "
      "agent. `purlin agent status` on that node says more",
      request.scheduler_id());
}

}  // namespace purlin
