// Where long work stops for a caller who has left, and pauses for another team's turn.
//
//   for (const Step& step : steps) {
//     RETURN_IF_ERROR(CheckCancelled());
//     ...
//
// The loops of base/parallel.h call it before each item, and pass the query on to their threads.
// Other loops need it if they may run for more than about a tenth of a second.
#pragma once

#include "base/status.h"

namespace purlin {

// Cancelled or DeadlineExceeded once the query of this thread (query_control.h) is to stop, and
// ever after. Whoever keeps a result therefore asks once more at the end, in case some step went on
// without a part. Always OK on a thread without a query. It costs about one reading of the clock.
absl::Status CheckCancelled();

// The same for the body of a loop over a rank's events, in a function that returns no status. It
// looks only now and then, and costs a few instructions. To stop, it throws, as a failed allocation
// in that loop would, and the nearest CatchExceptions gives the status.
void UnwindIfCancelled();

inline bool WasStopped(const absl::Status& status) {
  return absl::IsCancelled(status) || absl::IsDeadlineExceeded(status);
}

}  // namespace purlin
