// Synthetic traces of ranks that keep in step through their collectives. Each rank's GPU runs one
// thing after another, and every rank's clock is different. Times are microseconds.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "analysis/summary/summary.h"
#include "base/strings.h"
#include "shard/trace_schema.h"
#include "tests/support/shard_builder.h"

namespace purlin {

class Lockstep {
 public:
  using Ranks = std::vector<int>;
  using Step = std::function<void(Lockstep& job, int number)>;
  struct AllReduceOptions {
    int64_t latency = 100;
    bool blocking = true;
    std::map<int, int64_t> starts;  // by rank; by default, when its GPU and its link are free
  };

  explicit Lockstep(int ranks) : all_(ranks) {
    std::iota(all_.begin(), all_.end(), 0);
    for (const int64_t rank : all_)
      traces_.emplace_back().clock = 1'000'000'000 + 10'000'000 * rank * rank;
  }

  const Ranks& all() const { return all_; }
  int64_t free_at(int rank) const { return traces_[rank].free; }

  void Pause(int rank, int64_t length) { traces_[rank].free += length; }
  void Compute(int64_t length) { Compute(length, all_); }
  void Compute(int64_t length, const Ranks& ranks, std::string_view kernel = "gemm_kernel") {
    for (const int rank : ranks) {
      Trace& trace = traces_[rank];
      trace.Launch(kernel, trace.free, trace.free + length, 0);
      trace.free += length;
    }
  }
  void Copy(int64_t length, const Ranks& ranks, CopyKind kind = CopyKind::kCopy) {
    for (const int rank : ranks) {
      Trace& trace = traces_[rank];
      trace.copies.AddRow({static_cast<int64_t>(kind), trace.Ns(trace.free),
                           trace.Ns(trace.free + length), 0, 0, trace.Call()});
      trace.free += length;
    }
  }

  void AllReduce(const Ranks& ranks) { AllReduce(ranks, {}); }
  void AllReduce(const Ranks& ranks, AllReduceOptions options) {
    int64_t end = 0;
    std::string group;
    for (const int rank : ranks) {
      const auto start =
          options.starts.try_emplace(rank, std::max(traces_[rank].free, traces_[rank].link_free));
      end = std::max(end, start.first->second + options.latency);
      StrAppend(&group, rank, " ");
    }
    for (const int rank : ranks) {
      Trace& trace = traces_[rank];
      trace.Communicate("allreduce", options.starts[rank], end, 5, group, std::ssize(ranks),
                        kNullInt);
      trace.link_free = end;
      if (options.blocking) trace.free = end;
    }
  }
  void Synchronize() {
    for (Trace& trace : traces_) trace.free = std::max(trace.free, trace.link_free);
  }
  void Send(int sender, int receiver) {
    Trace& from = traces_[sender];
    Trace& to = traces_[receiver];
    const int64_t end = std::max(from.free, to.free) + 100;
    from.Communicate("send", from.free, end, 6, "0", std::ssize(all_), receiver);
    to.Communicate("recv", to.free, end, 6, "0", std::ssize(all_), sender);
    from.free = to.free = end;
  }

  std::vector<RankShards> Record(const Step& step, int steps, bool marked) && {
    for (int number = 0; number < steps; ++number) {
      for (Trace& trace : traces_) trace.step_start = trace.now++;
      step(*this, number);
      for (Trace& trace : traces_) {
        if (marked)
          trace.Span(SpanKind::kRange, StrCat("ProfilerStep#", number), trace.step_start, kNullInt);
      }
    }
    std::vector<RankShards> ranks;
    for (const int rank : all_)
      ranks.push_back(RankOf(rank, {FinishShard(traces_[rank].shard, "trace.json")}));
    return ranks;
  }
  pb::SourceSummary::Job Run(const Step& step, int steps, bool marked) && {
    return SummarizeWorkload(WorkloadOf(std::move(*this).Record(step, steps, marked)))->jobs(0);
  }

 private:
  struct Trace {
    Trace() { shard.info().set_role(pb::ShardInfo::LAUNCHES); }

    int64_t Ns(int64_t time) const { return 1000 * (clock + time); }
    void Span(SpanKind kind, std::string_view name, int64_t start, int64_t correlation) {
      spans.AddRow(
          {static_cast<int64_t>(kind), shard.Intern(name), 1, Ns(start), Ns(now), correlation});
    }
    // Returns its correlation.
    int64_t Call() {
      now += 4;
      Span(SpanKind::kCall, "hipLaunchKernel", now - 4, ++calls);
      now += 2;
      return calls;
    }
    int64_t Launch(std::string_view kernel, int64_t start, int64_t end, int64_t stream) {
      launches.AddRow({shard.Intern(kernel), Ns(start), Ns(end), 0, stream, Call()});
      return launch_rows++;
    }
    void Communicate(std::string_view name, int64_t start, int64_t end, int64_t stream,
                     std::string_view group, int64_t group_size, int64_t peer) {
      collectives.AddRow({Launch("ncclDevKernel_Generic", start, end, stream), shard.Intern(name),
                          shard.Intern(group), group_size, peer});
    }

    ShardWriter shard;
    TableWriter& launches = shard.AddTable(schema::kLaunches, {{schema::kKernel, ColumnType::kText},
                                                               {schema::kStart},
                                                               {schema::kEnd},
                                                               {schema::kGpu},
                                                               {schema::kStream},
                                                               {schema::kCorrelation}});
    TableWriter& copies = shard.AddTable(schema::kCopies, {{schema::kKind},
                                                           {schema::kStart},
                                                           {schema::kEnd},
                                                           {schema::kGpu},
                                                           {schema::kStream},
                                                           {schema::kCorrelation}});
    TableWriter& spans = shard.AddTable(schema::kSpans, {{schema::kKind},
                                                         {schema::kName, ColumnType::kText},
                                                         {schema::kThread},
                                                         {schema::kStart},
                                                         {schema::kEnd},
                                                         {schema::kCorrelation}});
    TableWriter& collectives =
        shard.AddTable(schema::kCollectives, {{schema::kLaunchRow},
                                              {schema::kName, ColumnType::kText},
                                              {schema::kGroup, ColumnType::kText},
                                              {schema::kGroupSize},
                                              {schema::kPeer}});
    int64_t clock = 0;
    int64_t now = 0;  // on the host
    int64_t step_start = 0;
    int64_t free = 1000;  // when the GPU is
    int64_t link_free = 0;
    int64_t calls = 0;
    int64_t launch_rows = 0;
  };

  Ranks all_;
  std::deque<Trace> traces_;
};

}  // namespace purlin
