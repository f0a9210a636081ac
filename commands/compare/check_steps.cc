#include "commands/compare/check_steps.h"

#include "analysis/compare/compare.h"
#include "base/retry.h"
#include "commands/client/connect.h"
#include "commands/client/duration_flag.h"
#include "proto/names.h"

namespace purlin {

absl::Status AwaitCandidate(Invocation& invocation) {
  ASSIGN_OR_RETURN(const Milliseconds patience, DurationFlag(invocation.client, "wait", {}));
  const Source& source = invocation.query.sources[0];
  if (!invocation.client.Has("wait") || source.kind != Source::Kind::kJob) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::unique_ptr<ServerApi> server, Connect(invocation.client));
  pb::JobFilter filter;
  filter.set_name(source.name);
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (Backoff backoff(Milliseconds(100), Milliseconds(2000));;) {
    const absl::StatusOr<std::vector<pb::JobRecord>> jobs = server->ListJobs(filter);
    const auto left = deadline - std::chrono::steady_clock::now();
    if (!jobs.ok() && (!MayPass(jobs.status()) || left.count() <= 0)) return jobs.status();
    const std::string_view state = !jobs.ok() || jobs->empty() ? "absent" : StateOf(jobs->front());
    if (state == "done" || state == "failed") return absl::OkStatus();
    if (left.count() <= 0) {
      invocation.answer = CannotJudge(StrCat("After ", invocation.client.Text("wait"), ", ",
                                             source.ToString(), " is still ", state));
      invocation.answer->exit_status = kCannotJudge;
      return absl::OkStatus();
    }
    std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(left, backoff.Next()));
  }
}

}  // namespace purlin
