// profiling_config.yaml: the flags with which a workload was profiled. It also holds the command
// line and paths, so only a few named settings are kept.
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <filesystem>

#include "base/line_reader.h"
#include "base/strings.h"
#include "ingest/formats/workload/formats.h"
#include "shard/workload_schema.h"

namespace purlin {
namespace {

// The file is parsed whole. A real one has a few kilobytes.
constexpr size_t kMaxConfigBytes = 1 << 20;

// The file does not say how many sets there were, but perfmon/ has a list for each: as text, as
// YAML, or as both.
int CountCounterSets(const std::string& config_location) {
  namespace fs = std::filesystem;
  int as_text = 0;
  int as_yaml = 0;
  std::error_code error;
  for (fs::directory_iterator entry(fs::path(config_location).parent_path() / "perfmon", error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    if (name.starts_with('.')) continue;
    as_text += name.ends_with(".txt") ? 1 : 0;
    as_yaml += name.starts_with("pmc_perf_") && name.ends_with(".yaml") ? 1 : 0;
  }
  return std::max(as_text, as_yaml);
}

// A list, or in some 3.x versions a map from each block to its kind.
std::string BlocksIn(const YAML::Node& filter) {
  if (filter.IsScalar()) return filter.Scalar();
  std::vector<std::string> blocks;
  for (const auto& item : filter) {
    blocks.push_back(filter.IsMap() ? item.first.as<std::string>() : item.as<std::string>());
  }
  return Join(blocks, ",");
}

void KeepSettings(const YAML::Node& config, Properties& properties) {
  for (const char* key : {"format_rocprof_output", "join_type", "iteration_multiplexing",
                          "torch_trace", "triton_trace", "ml_api_trace", "set_selected",
                          "pc_sampling_method", "pc_sampling_interval"}) {
    const YAML::Node value = config[key];
    if (value && value.IsScalar() && !value.Scalar().empty()) {
      SetProperty(properties, key, value.Scalar());
    }
  }
  if (const YAML::Node filter = config["filter_blocks"]) {
    const std::string blocks = BlocksIn(filter);
    if (!blocks.empty()) SetProperty(properties, schema::kFilterBlocks, blocks);
  }
}

absl::Status Read(ReadContext& context) {
  ASSIGN_OR_RETURN(ByteStream* const stream, context.OpenText());
  ASSIGN_OR_RETURN(const std::string text, ReadUpTo(*stream, kMaxConfigBytes));
  Properties properties;
  try {
    const YAML::Node config = YAML::Load(WithLineFeeds(text));
    if (!config.IsMap()) return InvalidArgument("it is not a YAML map of settings");
    KeepSettings(config, properties);
  } catch (const YAML::Exception& error) {
    return InvalidArgument("line %d: %s", error.mark.line + 1, error.msg);
  }
  if (FindProperty(properties, schema::kMultiplexing)) {
    if (const int sets = CountCounterSets(context.file().location); sets > 0) {
      SetProperty(properties, schema::kCounterSets, StrCat(sets));
    }
  }
  *context.NewShard(pb::ShardInfo::CONTEXT).info().mutable_properties() = std::move(properties);
  return absl::OkStatus();
}

bool IsProfilingConfig(const InputFile& file) { return file.name() == "profiling_config.yaml"; }

}  // namespace

const Format kProfilingConfigFormat = {schema::kProfilingConfigFormat, IsProfilingConfig, Read};

}  // namespace purlin
