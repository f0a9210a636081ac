// A synthetic trace of one rank, with operators and ranges. Times are microseconds.
//
//   TraceBuilder trace;
//   trace.Range("step").Gemm(64, 64, 64, 10).End();
//   const TraceAnalysis result = trace.Analyze();
#pragma once

#include <absl/strings/str_join.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/trace/trace_analysis.h"
#include "base/strings.h"
#include "shard/trace_schema.h"
#include "tests/support/shard_builder.h"

namespace purlin {

// The host's clock ticks with each span. GPU work follows the work before it, unless given a start.
class TraceBuilder {
 public:
  struct Work {
    int64_t start_us = kNullInt;
    int64_t stream = 0;
    CopyKind kind = CopyKind::kCopy;  // for Copy
  };

  explicit TraceBuilder(const std::string& gpu = "AMD Instinct MI300X") {
    shard_.info().set_role(pb::ShardInfo::LAUNCHES);
    shard_.info().add_gpus()->set_product(gpu);
  }

  // These two stay open until End. The arguments are tensors with these sizes, all of one type.
  TraceBuilder& Range(std::string_view name) { return Begin(SpanKind::kRange, name); }
  TraceBuilder& Operator(std::string_view name, const std::vector<Sizes>& tensors = {},
                         std::string_view type = "c10::BFloat16") {
    Begin(SpanKind::kOperator, name);
    if (tensors.empty()) return *this;
    std::vector<std::string> dims;
    dims.reserve(tensors.size());
    for (const Sizes& sizes : tensors) dims.push_back(StrCat("[", absl::StrJoin(sizes, ","), "]"));
    const std::vector<std::string> types(dims.size(), StrCat("\"", type, "\""));
    open_.back().dims = shard_.Intern(StrCat("[", Join(dims, ","), "]"));
    open_.back().types = shard_.Intern(StrCat("[", Join(types, ","), "]"));
    return *this;
  }
  TraceBuilder& End(int64_t correlation = kNullInt) {
    const OpenSpan span = open_.back();
    open_.pop_back();
    spans_.AddRow({static_cast<int64_t>(span.kind), span.name, 1, span.start, Tick(), correlation,
                   span.dims, span.types});
    return *this;
  }

  TraceBuilder& Launch(std::string_view kernel, int64_t us) { return Launch(kernel, us, Work()); }
  TraceBuilder& Launch(std::string_view kernel, int64_t us, const Work& work) {
    return Run(launches_, "hipLaunchKernel", kernel, us, work);
  }
  TraceBuilder& Copy(std::string_view name, int64_t us, const Work& work) {
    return Run(copies_, "hipMemcpyAsync", name, us, work);
  }
  TraceBuilder& Gemm(int64_t m, int64_t n, int64_t k, int64_t us) {
    return Operator("aten::mm", {{m, k}, {k, n}}).Launch("Cijk_Alik_Bljk_BBS", us).End();
  }

  // Either of these ends the trace.
  RankShards AsRank(int rank) { return RankOf(rank, {FinishShard(shard_, "trace.json")}); }
  TraceAnalysis Analyze(const TraceOptions& options = {}) {
    return AnalyzeTrace(WorkloadOf({AsRank(0)}), options).value();
  }

 private:
  struct OpenSpan {
    SpanKind kind;
    int64_t name;
    int64_t start;
    int64_t dims = kNullInt;
    int64_t types = kNullInt;
  };

  int64_t Tick() { return host_ns_ += 2000; }
  TraceBuilder& Begin(SpanKind kind, std::string_view name) {
    open_.push_back({kind, shard_.Intern(name), Tick()});
    return *this;
  }
  TraceBuilder& Run(TableWriter& table, std::string_view call, std::string_view name, int64_t us,
                    const Work& work) {
    Begin(SpanKind::kCall, call).End(++correlation_);
    const int64_t start = work.start_us == kNullInt ? gpu_us_ : work.start_us;
    gpu_us_ = start + us;
    table.AddRow({shard_.Intern(name), 1000 * start, 1000 * gpu_us_, 0, work.stream, correlation_,
                  static_cast<int64_t>(work.kind)});
    return *this;
  }
  TableWriter& AddWorkTable(std::string_view table, std::string_view name) {
    return shard_.AddTable(table, {{name, ColumnType::kText},
                                   {schema::kStart},
                                   {schema::kEnd},
                                   {schema::kGpu},
                                   {schema::kStream},
                                   {schema::kCorrelation},
                                   {schema::kKind}});
  }

  ShardWriter shard_;
  TableWriter& launches_ = AddWorkTable(schema::kLaunches, schema::kKernel);
  TableWriter& copies_ = AddWorkTable(schema::kCopies, schema::kName);
  TableWriter& spans_ = shard_.AddTable(schema::kSpans, {{schema::kKind},
                                                         {schema::kName, ColumnType::kText},
                                                         {schema::kThread},
                                                         {schema::kStart},
                                                         {schema::kEnd},
                                                         {schema::kCorrelation},
                                                         {schema::kDims, ColumnType::kText},
                                                         {schema::kTypes, ColumnType::kText}});
  std::vector<OpenSpan> open_;
  int64_t host_ns_ = 0;
  int64_t gpu_us_ = 1000;
  int64_t correlation_ = 0;
};

}  // namespace purlin
