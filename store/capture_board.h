// One team's requests for captures, and the orders by which the agents of a job record the same
// steps. They are in the catalogue, so it does not matter which server a user or an agent calls.
// Each new request or order clears away old ones.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "proto/capture.pb.h"
#include "proto/messages.h"
#include "store/catalogue.h"

namespace purlin {

class CaptureBoard {
 public:
  // `now` is in microseconds since 1970.
  CaptureBoard(Catalogue& catalogue, std::string team, int64_t now)
      : catalogue_(catalogue), team_(std::move(team)), now_(now) {}

  absl::StatusOr<pb::CaptureRequest> Request(const pb::CaptureRequest& wanted);
  absl::StatusOr<pb::CaptureRequest> Find(const std::string& id);
  // The newest first.
  absl::StatusOr<std::vector<pb::CaptureRequest>> List();

  // Writes nothing unless the call carries an order or an answer.
  absl::StatusOr<pb::CheckInResponse> CheckIn(const pb::CheckInRequest& call);

 private:
  absl::Status Post(const pb::CaptureOrder& order);
  absl::Status Answer(pb::CaptureAnswer answer);

  Catalogue& catalogue_;
  const std::string team_;
  const int64_t now_;
};

// The two parts of an answer's `run`.
std::string UserOfRun(const pb::CaptureAnswer& answer);
std::string NameOfRun(const pb::CaptureAnswer& answer);

// Why a request may have found no agent.
std::string DescribeUntakenRequest(const pb::CaptureRequest& request);

}  // namespace purlin
