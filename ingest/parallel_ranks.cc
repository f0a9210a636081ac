#include "ingest/parallel_ranks.h"

#include <re2/re2.h>

#include <string>

namespace purlin {

std::optional<ParallelRanks> ParallelRanksIn(std::string_view name) {
  static const RE2 vllm(R"((?:^|[^a-z])dp(\d{1,6})_pp(\d{1,6})_tp(\d{1,6})(?:\D|$))", RE2::Latin1);
  static const RE2 sglang(R"(.*\[TP(\d{1,6})[-\]]|.*(?:^|[^A-Za-z])TP-(\d{1,6})(?:\D|$))",
                          RE2::Latin1);
  static const RE2 data(R"(.*[^A-Za-z]DP-?(\d{1,6})(?:\D|$))", RE2::Latin1);
  static const RE2 pipeline(R"(.*[^A-Za-z]PP-?(\d{1,6})(?:\D|$))", RE2::Latin1);
  const std::string text(name);
  ParallelRanks ranks;
  if (RE2::PartialMatch(text, vllm, &ranks.data, &ranks.pipeline, &ranks.tensor)) return ranks;
  std::string in_label;
  std::string in_file_name;
  if (!RE2::PartialMatch(text, sglang, &in_label, &in_file_name)) return std::nullopt;
  ranks.tensor = std::stoi(in_label + in_file_name);
  RE2::PartialMatch(text, data, &ranks.data);
  RE2::PartialMatch(text, pipeline, &ranks.pipeline);
  return ranks;
}

}  // namespace purlin
