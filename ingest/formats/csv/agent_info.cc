// rocprofv3's list of a node's CPUs and GPUs.
#include "base/strings.h"
#include "ingest/formats/agent_facts.h"
#include "ingest/formats/csv/csv_formats.h"
#include "ingest/formats/csv/csv_rows.h"

namespace purlin {
namespace {

bool IsAgentHeader(const CsvHeader& header) {
  return header.Find({"Logical_Node_Id", "Node_Id"}) && header.Has("Agent_Type") &&
         header.Has("Name");
}

absl::Status ReadAgentInfo(ReadContext& context) {
  const CsvHeader header = *FindCsvHeader(context.file().head, IsAgentHeader);
  ASSIGN_OR_RETURN(ByteStream* const stream, context.OpenText());
  pb::ShardInfo& info = context.NewShard(pb::ShardInfo::CONTEXT).info();
  CsvRows rows(*stream, header, *header.Find({"Product_Name", "Name"}), *info.mutable_skips());
  const auto field = [&](std::initializer_list<std::string_view> spellings) {
    const std::optional<size_t> column = header.Find(spellings);
    return column ? Trim(rows.fields()[*column]) : std::string_view();
  };
  const auto figure = [&](std::string_view name) {
    return header.ParseInteger(field({name})).value_or(0);
  };
  while (rows.Next()) {
    if (!EqualsIgnoringCase(field({"Agent_Type"}), "GPU")) continue;
    if (const auto id = header.ParseInteger(field({"Logical_Node_Id", "Node_Id"}))) {
      *info.add_gpus() = GpuOfAgent(*id, field({"Name"}), field({"Product_Name"}), figure);
    } else {
      rows.Reject();
    }
  }
  return rows.status();
}

}  // namespace

const Format kAgentInfoFormat = {"agent_info_csv", HasCsvHeader<IsAgentHeader>, ReadAgentInfo};

}  // namespace purlin
