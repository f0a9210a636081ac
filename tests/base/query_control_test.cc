// Cancelling, and the turns of teams.
#include "base/query_control.h"

#include <future>
#include <thread>

#include "base/exceptions.h"
#include "base/parallel.h"
#include "base/turns.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

TEST(QueryControl, AParallelLoopStopsWithItsQuery) {
  QueryControl query;
  const QueryControl::Scope scope(&query);
  std::atomic<size_t> done = 0;
  const absl::Status status = ParallelFor(10'000, [&](size_t /*item*/) {
    EXPECT_EQ(QueryControl::Current(), &query);
    if (++done >= 5) query.Cancel(absl::CancelledError("gone"));
    return absl::OkStatus();
  });
  EXPECT_THAT(status, FailsWith("gone"));
  EXPECT_LT(done, 5 + ThreadCount());
}

TEST(QueryControl, ALoopWithoutAStatusUnwindsAtTheDeadline) {
  QueryControl query;
  query.LimitTime(std::chrono::milliseconds(1));
  query.LimitTime(std::chrono::hours(1));
  int told = 0;
  const QueryControl::Listener listener(&query, [&] { ++told; });
  const QueryControl::Scope scope(&query);
  EXPECT_TRUE(absl::IsDeadlineExceeded(CatchExceptions([]() -> absl::Status {
    while (true) UnwindIfCancelled();
  })));
  query.Cancel(absl::CancelledError("later"));
  EXPECT_TRUE(absl::IsDeadlineExceeded(CheckCancelled()));
  EXPECT_EQ(told, 1);
}

// Threads of one team that do `first` and then compute, until it is destroyed.
class BusyTeam {
 public:
  BusyTeam(const std::string& team, size_t threads, const std::function<void()>& first = [] {}) {
    query_.SetTeam(team);
    threads_.reserve(threads);
    for (size_t i = 0; i < threads; ++i) {
      threads_.emplace_back([this, first] {
        const QueryControl::Scope scope(&query_);
        if (CheckCancelled().ok()) first();
        while (CheckCancelled().ok()) {
        }
      });
    }
  }
  ~BusyTeam() {
    query_.Cancel(absl::CancelledError(""));
    for (std::thread& thread : threads_) thread.join();
  }

 private:
  QueryControl query_;
  std::vector<std::thread> threads_;
};

// Computes for a team of its own until this thread has used that much CPU time.
void ComputeFor(const std::string& team, std::chrono::milliseconds time) {
  QueryControl query;
  query.SetTeam(team);
  const QueryControl::Scope scope(&query);
  const auto used = [] {
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
  };
  for (const auto end = used() + time; used() < end;) EXPECT_TRUE(CheckCancelled().ok());
}

TEST(Turns, AFloodPausesAndAnotherTeamGoesOn) {
  const double before = SecondsPausedForTurns();
  const BusyTeam flood("flood", 3 * ThreadCount());
  while (SecondsPausedForTurns() == before)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  ComputeFor("small", std::chrono::milliseconds(100));
  EXPECT_GT(SecondsPausedForTurns(), before);
}

TEST(Turns, ThreadsThatBlockLoseTheirCores) {
  std::promise<void> computed;
  const std::shared_future<void> later = computed.get_future().share();
  const BusyTeam blocked("blocked", ThreadCount(), [&] { later.wait(); });
  // It is soon behind the blocked team in turn, and would never end if that kept the cores.
  ComputeFor("busy", std::chrono::milliseconds(150));
  computed.set_value();
  EXPECT_EQ(QueryControl::Current(), nullptr);
}

}  // namespace
}  // namespace purlin
