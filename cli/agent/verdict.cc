#include <absl/strings/ascii.h>
#include <fcntl.h>

#include <algorithm>
#include <span>

#include "analysis/kernels/top_kernels.h"
#include "base/file_descriptor.h"
#include "base/numbers.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "cli/agent/commands.h"
#include "cli/url_text.h"

namespace purlin {
namespace {

constexpr size_t kKernelsShown = 3;

bool IsPlain(char c) { return absl::ascii_isalnum(c) || Contains("-_.", {&c, 1}); }

}  // namespace

absl::Status WriteVerdictFile(const SpooledCapture& spooled, const std::string& folder,
                              const std::string& page_url) {
  RankShards first;
  for (const pb::SpoolEntry::Shard& shard : spooled.entry.shards()) {
    if (first.shards.empty()) first.rank = shard.source().rank();
    if (shard.source().rank() == first.rank) first.shards.push_back(spooled.ShardOf(shard));
  }
  const Workload workload = {.jobs = {{.ranks = {first}, .one_rank_chosen = true}}};
  Diagnostics diagnostics;
  ASSIGN_OR_RETURN(const TopKernels top, FindTopKernels(workload, {}, diagnostics));
  if (top.kernels.empty()) return FailedPrecondition("rank %d has no kernels", first.rank);

  double total = 0;
  for (const KernelTimes& kernel : top.kernels) total += static_cast<double>(kernel.total);
  std::string name = spooled.entry.capture().job();
  std::string text = StrCat("purlin profiled a part of job:", name, ".\nRank ", first.rank,
                            " spent ", HumanDuration(total), " in ",
                            Counted(std::ssize(top.kernels), "kernel"), ", most of it in:\n");
  for (const KernelTimes& kernel :
       std::span(top.kernels).first(std::min(kKernelsShown, top.kernels.size()))) {
    text += absl::StrFormat("  %5.1f%%  %s\n", kernel.percent,
                            FirstColumns(Printable(kernel.name), 100));
  }
  const std::string& team = spooled.entry.capture().team();
  StrAppend(&text, "All ranks, once they have arrived:\n  ", page_url,
            page_url.ends_with('/') ? "" : "/", "#/job?source=job:", ForUrl(name),
            team.empty() ? "" : "&team=", ForUrl(team), "\n");

  std::ranges::replace_if(name, [](char c) { return !IsPlain(c); }, '_');
  // A name that is too long loses its start, since its end tells the jobs apart.
  const std::string path = StrCat(folder, "/purlin-", LastColumns(name, 200), ".txt");
  ASSIGN_OR_RETURN(FileDescriptor file,
                   FileDescriptor::Open(path, O_WRONLY | O_CREAT | O_EXCL, 0640));
  RETURN_IF_ERROR(file.Write(text));
  return file.Close();
}

}  // namespace purlin
