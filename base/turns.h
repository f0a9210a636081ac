// Teams take turns for the cores.
//
// While no more threads work for queries than there are cores, none pauses. Otherwise the threads
// of the team that has used the least CPU time run, and within a team those of the query that has
// used the least. The others pause at their next CheckCancelled. A team that has been idle is put a
// little ahead of the rest, so its small query has all the cores at once.
//
// A thread whose CPU clock stands still is waiting for something else, and loses its turn. So a
// thread may block on anything, even on a paused thread, and nothing deadlocks. Threads that work
// for no query, such as those of merges, never pause.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

namespace purlin {

struct TeamShare;

// The CPU time of one query.
struct CoreAccount {
  std::string team;
  std::shared_ptr<TeamShare> share;
  int64_t used_ns = 0;
};

std::shared_ptr<CoreAccount> OpenCoreAccount(const std::string& team);

// How many more threads the team's parallel loops may start. Each team has its own allowance, so
// that one cannot leave another with a single thread.
std::atomic<int64_t>& SpareThreadsOf(const CoreAccount& account);

// Whether this thread may go on. It says no after a short pause, and is then asked again.
bool AwaitTurn(const std::shared_ptr<CoreAccount>& account);
// Gives this thread's core to another, until its next AwaitTurn. Call it before a long wait. The
// end of a QueryControl::Scope does so too.
void LeaveTurns();

// Since the process began, over all threads.
double SecondsPausedForTurns();

}  // namespace purlin
