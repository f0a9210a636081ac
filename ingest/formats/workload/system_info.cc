// sysinfo.csv and roofline.csv: a header, and a row for the GPU.
#include <algorithm>
#include <array>

#include "base/csv.h"
#include "base/plain_number.h"
#include "base/strings.h"
#include "ingest/formats/csv/csv_formats.h"
#include "ingest/formats/workload/formats.h"
#include "shard/skip_kinds.h"
#include "shard/workload_schema.h"

namespace purlin {
namespace {

// These files are read whole. A real one has a row for each GPU, and a few kilobytes in all.
constexpr size_t kMaxSheetBytes = 4 << 20;

struct KnownColumn {
  std::string_view name;
  bool is_number = false;
  std::string_view older = name;  // Omniperf 1.x, as a rule
};

// Only these leave the node.
constexpr auto kColumns = std::to_array<KnownColumn>({
    {"workload_name", false, "workload_path"},
    {"command"},
    {"ip_blocks"},
    {"timestamp", false, "date"},
    {"version"},
    {"hostname", false, "host_name"},
    {"cpu_model", false, "host_cpu"},
    {"sbios"},
    {"linux_distro", false, "host_distro"},
    {"linux_kernel_version", false, "host_kernel"},
    {"amd_gpu_kernel_version"},
    {"cpu_memory"},
    {"gpu_memory"},
    {"rocm_version", false, "host_rocmver"},
    {"vbios"},
    {"compute_partition"},
    {"memory_partition"},
    {"gpu_series"},
    {"gpu_model", false, "name"},
    {"gpu_arch", false, "gpu_soc"},
    {"gpu_chip_id", false, "chip_id"},
    {"gpu_l1", true, "L1"},
    {"gpu_l2", true, "L2"},
    {"cu_per_gpu", true, "numCU"},
    {"simd_per_cu", true, "numSIMD"},
    {"se_per_gpu", true, "numSE"},
    {"sa_per_se", true},
    {"wave_size", true, "waveSize"},
    {"workgroup_max_size", true, "maxWorkgroupSize"},
    {"max_waves_per_cu", true, "maxWavesPerCU"},
    {"max_sclk", true, "sclk"},
    {"max_mclk", true, "mclk"},
    {"cur_sclk", true},
    {"cur_mclk", true},
    {"l2_banks", true},
    {"total_l2_chan", true, "L2Banks"},
    {"lds_banks_per_cu", true, "LDSBanks"},
    {"sqc_per_gpu", true, "numSQC"},
    {"pipes_per_gpu", true},
    {"num_xcd", true},
    {"num_gl1c", true},
    {"hbm_bw", true, "hbmBW"},
    {"num_memory_channels", true, "num_hbm_channels"},
});

bool IsSystemInfoHeader(const CsvHeader& header) {
  return header.Find({"gpu_arch", "gpu_soc"}) && header.Find({"cu_per_gpu", "numCU"});
}

bool IsPeaksHeader(const CsvHeader& header) {
  return header.Has("device") && header.Find({"HBMBw", "L2Bw"});
}

absl::StatusOr<CsvDocument> ReadSheet(ReadContext& context, bool (*accepts)(const CsvHeader&)) {
  ASSIGN_OR_RETURN(ByteStream* const stream, context.OpenText());
  ASSIGN_OR_RETURN(const std::string text, ReadUpTo(*stream, kMaxSheetBytes));
  ASSIGN_OR_RETURN(CsvDocument sheet, ParseCsvDocument(text, accepts));
  if (sheet.rows.empty()) return InvalidArgument("it has a header but no row");
  // Somebody may have put a row of units below the header.
  const auto is_number = [&](const std::string& field) {
    return sheet.header.ParseNumber(field).has_value();
  };
  if (sheet.rows.size() > 1 && std::ranges::none_of(sheet.rows.front().fields, is_number))
    sheet.rows.erase(sheet.rows.begin());
  if (sheet.has_escaped) context.NoteEscapedText();
  return sheet;
}

// The field as a plain number. Anything else is counted, and gives nothing.
std::optional<std::string> NumberIn(const CsvDocument& sheet, size_t column, pb::ShardInfo& info) {
  const CsvDocument::Row& row = sheet.rows.front();
  const std::optional<double> number = sheet.header.ParseNumber(row.fields[column]);
  if (!number || *number < 0) {
    CountSkip(*info.mutable_skips(), skips::kBadFigure,
              {.line = row.line, .detail = sheet.header.names[column]});
    return std::nullopt;
  }
  return ExactNumber(*number);
}

std::string_view LastParts(std::string_view path, int parts) {
  while (path.ends_with('/')) path.remove_suffix(1);
  for (size_t i = path.size(); i-- > 0;) {
    if (path[i] == '/' && (--parts == 0 || i == 0)) return path.substr(i + 1);
  }
  return path;
}

// Arguments can hold tokens and passwords, and so can the settings before a program.
std::string ProgramOf(std::string_view command) {
  const std::vector<std::string_view> words = SplitWords(command);
  if (words.empty() || Contains(words.front(), "=")) return "";
  return std::string(LastParts(words.front(), 1));
}

int WholeFigure(const Properties& properties, std::string_view name) {
  const double value = ParseDouble(FindProperty(properties, name).value_or("")).value_or(0);
  return value < 1e6 ? static_cast<int>(value) : 0;
}

absl::Status ReadSystemInfo(ReadContext& context) {
  ASSIGN_OR_RETURN(const CsvDocument sheet, ReadSheet(context, IsSystemInfoHeader));
  pb::ShardInfo& info = context.NewShard(pb::ShardInfo::CONTEXT).info();
  pb::Gpu& gpu = *info.add_gpus();
  Properties& properties = *gpu.mutable_properties();
  for (const KnownColumn& known : kColumns) {
    std::optional<size_t> column = sheet.header.Find({known.name});
    if (!column) column = sheet.header.Find({known.older});
    if (!column) continue;
    std::string value = sheet.rows.front().fields[*column];
    if (IsUnstatedField(value)) continue;
    if (known.is_number) value = NumberIn(sheet, *column, info).value_or("");
    if (known.name == "command") value = ProgramOf(value);
    if (known.name == "workload_name") value = std::string(LastParts(value, 2));
    if (!value.empty()) SetProperty(properties, known.name, value);
  }
  gpu.set_gfx(Lower(FindProperty(properties, "gpu_arch").value_or("")));
  gpu.set_product(FindProperty(properties, "gpu_model").value_or(""));
  gpu.set_compute_units(WholeFigure(properties, "cu_per_gpu"));
  gpu.set_dies(WholeFigure(properties, "num_xcd"));
  info.set_host(FindProperty(properties, "hostname").value_or(""));
  return absl::OkStatus();
}

// The ceilings, as formulas spell them. Their Low and High columns are not used.
std::vector<std::string> PeakNames() {
  std::vector<std::string> names = {"HBMBw",     "MALLBw",   "L2Bw",      "L1Bw",      "L0Bw",
                                    "LDSBw",     "FP8Flops", "FP16Flops", "BF16Flops", "FP32Flops",
                                    "FP64Flops", "I8Ops",    "I32Ops",    "I64Ops"};
  for (const char* unit : {"MFMA", "WMMA"}) {
    for (const char* type : {"F4Flops", "F6Flops", "F6F4Flops", "F8Flops", "F16Flops", "BF16Flops",
                             "F32Flops", "F64Flops", "I8Ops"}) {
      names.push_back(StrCat(unit, type));
    }
  }
  return names;
}

absl::Status ReadPeaks(ReadContext& context) {
  ASSIGN_OR_RETURN(const CsvDocument sheet, ReadSheet(context, IsPeaksHeader));
  pb::ShardInfo& info = context.NewShard(pb::ShardInfo::CONTEXT).info();
  for (const std::string& name : PeakNames()) {
    const std::optional<size_t> column = sheet.header.Find({name});
    if (!column || IsUnstatedField(sheet.rows.front().fields[*column])) continue;
    if (const std::optional<std::string> value = NumberIn(sheet, *column, info)) {
      SetProperty(*info.mutable_properties(), StrCat(name, schema::kEmpiricalPeakSuffix), *value);
    }
  }
  return absl::OkStatus();
}

}  // namespace

const Format kSystemInfoFormat = {schema::kSystemInfoFormat, HasCsvHeader<IsSystemInfoHeader>,
                                  ReadSystemInfo};

const Format kEmpiricalPeaksFormat = {schema::kEmpiricalPeaksFormat, HasCsvHeader<IsPeaksHeader>,
                                      ReadPeaks};

}  // namespace purlin
