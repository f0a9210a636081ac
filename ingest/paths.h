// What the names of a profiler's files and folders say. Paths have '/' between their parts.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace purlin {

// Without a final '/'; empty at the top.
std::string_view FolderOf(std::string_view path);
// The last part, without a final .gz, .xz, .zst or .bz2.
std::string_view NameOf(std::string_view path);
// Whether `path` is `folder` or lies below it.
bool IsWithin(std::string_view path, std::string_view folder);

// What the files of one process share: "4711" for 4711_kernel_trace.csv and 4711_results.db.
std::string_view PrefixOf(std::string_view name);

std::string WithoutDigits(std::string_view text);

// The value of a text that is all digits.
std::optional<int64_t> NumberNamed(std::string_view text);

// The innermost rank_N, rank-N, rankN or workerN_ in the path.
std::optional<int> RankInPath(std::string_view path);

struct RankWord {
  int64_t number;    // may be past the limit on ranks
  bool starts_name;  // of a file or folder: true for rank_3, false for lora_rank16
};
// All such words, from the innermost outwards.
std::vector<RankWord> RankWordsIn(std::string_view path);

// The part of `folder` that names a counter pass, such as pmc_1 or pass_2; empty if none does.
std::string_view PassOf(std::string_view folder);
std::string WithoutPass(std::string_view folder);

// Whether rocprof-compute gives this name to a file of its workload folders.
bool IsWorkloadFileName(std::string_view name);

// Whether only a profiler would give a file this name, so that it must be readable.
bool IsProfilerFileName(std::string_view name);

// Whether a profiler's file, or an archive of them, may end as this name does.
bool HasDataExtension(std::string_view name);

// Whether the path ends as that of a compressed file which cannot be read: not gzip.
bool HasUnsupportedCompression(std::string_view path);

}  // namespace purlin
