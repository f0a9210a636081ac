#include "worker/quota_guard.h"

#include <algorithm>

#include "base/numbers.h"
#include "store/quotas.h"

namespace purlin {
namespace {

// A count reads all the team's records, so counting may take only one part in this many of the
// time.
constexpr int kPausesPerCount = 20;
// While there seems to be room, a count is good for at least this long. Both are a judgement.
constexpr std::chrono::seconds kLifeOfCount(1);

absl::Status OverQuota(const std::string& team, int64_t used, int64_t wanted, int64_t max_bytes) {
  const auto size = [](int64_t bytes) { return HumanQuantity(static_cast<double>(bytes), "B"); };
  return FailedPrecondition(
      "team %s has used %s of its quota of %s, which leaves no room for %s more; remove jobs, or "
      "ask an admin to raise it with `purlin quota set`",
      team, size(used), size(max_bytes), size(wanted));
}

}  // namespace

absl::Status QuotaGuard::Check(const std::string& team, int64_t bytes) {
  return Admit(team, bytes, /*reserve=*/false);
}

absl::Status QuotaGuard::Reserve(const std::string& team, int64_t bytes) {
  return Admit(team, bytes, /*reserve=*/true);
}

void QuotaGuard::Settle(const std::string& team, int64_t bytes, bool kept) {
  Account& account = AccountOf(team);
  const std::lock_guard lock(account.mutex);
  account.arriving -= bytes;
  // A count may have found it already, which errs on the safe side until the next.
  if (kept) account.stored += bytes;
}

QuotaGuard::Account& QuotaGuard::AccountOf(const std::string& team) {
  const std::lock_guard lock(mutex_);
  return accounts_[team];
}

absl::Status QuotaGuard::Admit(const std::string& team, int64_t bytes, bool reserve) {
  ASSIGN_OR_RETURN(const std::optional<int64_t> max_bytes, FindQuota(catalogue_, team));
  Account& account = AccountOf(team);
  const std::lock_guard lock(account.mutex);
  if (max_bytes) {
    const auto fits = [&] { return bytes <= *max_bytes - account.stored - account.arriving; };
    // Before a refusal it looks sooner, since jobs may have just been removed.
    Clock::duration life = kPausesPerCount * account.count_time;
    if (fits()) life = std::max<Clock::duration>(life, kLifeOfCount);
    if (!account.counted || Clock::now() - *account.counted >= life)
      RETURN_IF_ERROR(Count(team, account));
    if (!fits()) return OverQuota(team, account.stored + account.arriving, bytes, *max_bytes);
  }
  if (reserve) account.arriving += bytes;
  return absl::OkStatus();
}

absl::Status QuotaGuard::Count(const std::string& team, Account& account) {
  const Clock::time_point start = Clock::now();
  ASSIGN_OR_RETURN(const auto usage, UsageOfTeams(catalogue_, team));
  account.stored = usage.at(team).bytes;
  account.counted = Clock::now();
  // A small team's count is no burden however often it is made, and its time is mostly noise.
  constexpr int64_t kManyJobs = 1000;
  account.count_time =
      usage.at(team).jobs < kManyJobs ? Clock::duration() : *account.counted - start;
  return absl::OkStatus();
}

}  // namespace purlin
