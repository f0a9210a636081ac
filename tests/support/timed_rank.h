// A small trace for a test, written call by call.
#pragma once

#include <cstdint>
#include <string_view>

#include "proto/messages.h"
#include "shard/host_schema.h"
#include "shard/trace_schema.h"
#include "tests/support/shard_builder.h"

namespace purlin {

// A synthetic rank whose times are all given, in microseconds from `clock_us`.
class TimedRank {
 public:
  explicit TimedRank(int64_t clock_us = 1000) : clock_us_(clock_us) {
    shard_.info().set_role(pb::ShardInfo::LAUNCHES);
  }

  TimedRank& Range(std::string_view name, int64_t start, int64_t end) {
    return Span(SpanKind::kRange, name, start, end, kNullInt);
  }
  TimedRank& Operator(std::string_view name, int64_t start, int64_t end) {
    return Span(SpanKind::kOperator, name, start, end, kNullInt);
  }
  TimedRank& WithoutKernels() {
    SetProperty(*shard_.info().mutable_properties(), schema::kHostOnlyProperty, "1");
    return *this;
  }
  TimedRank& OnThread(int64_t thread) {
    thread_ = thread;
    return *this;
  }
  TimedRank& Call(std::string_view name, int64_t start, int64_t end) {
    return Span(SpanKind::kCall, name, start, end, ++correlation_);
  }
  TimedRank& Kernel(std::string_view name, int64_t start, int64_t end, int64_t stream = 0) {
    launches_.AddRow({shard_.Intern(name), Ns(start), Ns(end), 0, stream, correlation_});
    return *this;
  }
  // Its call takes a microsecond.
  TimedRank& Launch(int64_t call, std::string_view name, int64_t start, int64_t end,
                    int64_t stream = 0) {
    return Call("hipLaunchKernel", call, call + 1).Kernel(name, start, end, stream);
  }
  RankShards As(int rank) { return RankOf(rank, {FinishShard(shard_, "trace.json")}); }

 private:
  int64_t Ns(int64_t us) const { return 1000 * (clock_us_ + us); }
  TimedRank& Span(SpanKind kind, std::string_view name, int64_t start, int64_t end, int64_t id) {
    spans_.AddRow(
        {static_cast<int64_t>(kind), shard_.Intern(name), thread_, Ns(start), Ns(end), id});
    return *this;
  }

  int64_t clock_us_;
  int64_t thread_ = 1;
  int64_t correlation_ = 0;
  ShardWriter shard_;
  TableWriter& launches_ = shard_.AddTable(schema::kLaunches, {{schema::kKernel, ColumnType::kText},
                                                               {schema::kStart},
                                                               {schema::kEnd},
                                                               {schema::kGpu},
                                                               {schema::kStream},
                                                               {schema::kCorrelation}});
  TableWriter& spans_ = shard_.AddTable(schema::kSpans, {{schema::kKind},
                                                         {schema::kName, ColumnType::kText},
                                                         {schema::kThread},
                                                         {schema::kStart},
                                                         {schema::kEnd},
                                                         {schema::kCorrelation}});
};

}  // namespace purlin
