#include "analysis/simulate/sheet_operations.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>

#include "base/numbers.h"
#include "base/strings.h"

namespace purlin {
namespace {

using Spellings = std::initializer_list<std::string_view>;

const Spellings kMColumn = {"m"};
const Spellings kNColumn = {"n"};
const Spellings kKColumn = {"k"};
const Spellings kHeadsColumn = {"heads_q", "H_Q"};
const Spellings kQueriesColumn = {"seq_q", "N_Q"};
const Spellings kKeysColumn = {"seq_kv", "N_KV"};
const Spellings kBatchColumn = {"batch", "B"};
const Spellings kHeadSizeColumn = {"head_dim_qk", "head_dim", "d_h"};

const Spellings kTokensColumn = {"tokens"};
const Spellings kHiddenColumn = {"hidden", "hidden_size"};
const Spellings kInterColumn = {"inter", "intermediate_size"};
const Spellings kExpertsColumn = {"experts", "num_experts"};
const Spellings kChannelsInColumn = {"c_in", "in_channels"};
const Spellings kChannelsOutColumn = {"c_out", "out_channels"};
const Spellings kWidthColumn = {"in_w"};
const Spellings kFilterWidthColumn = {"filter_w"};
const Spellings kRanksColumn = {"ranks"};
const Spellings kBytesColumn = {"bytes"};

// "All-Reduce", "AllReduce" and "all_reduce" are one word.
std::string BareWord(std::string_view text) {
  std::string word = Lower(text);
  std::erase_if(word, [](char c) { return c == '_' || c == '-' || c == ' '; });
  return word;
}

// Reads the fields of one row, and keeps the first error.
class RowReader {
 public:
  RowReader(const CsvHeader& header, const CsvDocument::Row& row, std::vector<bool>* is_read)
      : header_(header), row_(row), is_read_(is_read) {}

  std::string_view Text(Spellings names) const {
    const std::optional<size_t> column = header_.Find(names);
    if (column && is_read_ != nullptr) (*is_read_)[*column] = true;
    return column ? row_.fields[*column] : std::string_view();
  }

  int64_t Size(Spellings names, std::optional<int64_t> fallback = std::nullopt) {
    const std::string_view text = Text(names);
    const std::optional<int64_t> size = text.empty() ? fallback : header_.ParseInteger(text);
    if (!size) Refuse(names, text, "a whole number that fits 64 bits");
    if (header_.delimiter != ',' && size > 0 && size < 1000 && text.ends_with(".000")) {
      Refuse(names, text, StrCat("clear: write ", *size, " or ", *size, "000"));
    }
    return size.value_or(0);
  }

  bool Choice(Spellings names, Spellings no, Spellings yes) {
    const std::string text = Lower(Text(names));
    if (std::ranges::count(yes, text) > 0) return true;
    if (!text.empty() && std::ranges::count(no, text) == 0) {
      Refuse(names, text, StrCat(*no.begin(), " or ", *yes.begin()));
    }
    return false;
  }

  bool Switch(Spellings names) {
    return Choice(names, {"0", "0.0", "0,0", "false", "no", "n"},
                  {"1", "1.0", "1,0", "true", "yes", "t", "y"});
  }

  double Time(Spellings names) {
    const std::string_view text = Text(names);
    const Spellings missing = {"", "-", "nan", "na", "n/a", "#n/a", "none", "null"};
    if (std::ranges::count(missing, Lower(text)) > 0) return kNullDouble;
    const std::optional<double> time = header_.ParseNumber(text);
    if (!time && ParseDouble(header_.PlainNumber(text, /*whole=*/false))) {
      Refuse(names, text,
             "clear: it may be a fraction or a thousand, so add a decimal or drop the mark");
    }
    if (!time || *time <= 0) Refuse(names, text, "a positive number");
    return time.value_or(kNullDouble);
  }

  // The position of the field among `choices`. An empty field is the first, unless it is `needed`.
  size_t OneOf(Spellings names, std::span<const std::string_view> choices, bool needed = false) {
    const std::string_view text = Text(names);
    const auto found = std::ranges::find(choices, BareWord(text), BareWord);
    if (found != choices.end()) return found - choices.begin();
    if (needed || !text.empty()) {
      Refuse(
          names, text,
          StrCat("one of ", Join(std::vector<std::string>(choices.begin(), choices.end()), ", ")));
    }
    return 0;
  }

  // A type that is not known costs its row, and not the sheet.
  Precision Type(Spellings names, Precision fallback) {
    const std::string_view text = Text(names);
    const std::optional<Precision> type = text.empty() ? fallback : ParsePrecision(text);
    if (!type) unknown_type_ = text;
    return type.value_or(fallback);
  }

  void Refuse(Spellings names, std::string_view text, std::string_view expected) {
    status_.Update(InvalidArgument("%s is '%s', not %s", *names.begin(), text, expected));
  }

  void Refuse(const absl::Status& why) { status_.Update(why); }

  const absl::Status& status() const { return status_; }
  std::string_view unknown_type() const { return unknown_type_; }

 private:
  const CsvHeader& header_;
  const CsvDocument::Row& row_;
  std::vector<bool>* is_read_;
  absl::Status status_;
  std::string_view unknown_type_;
};

Scaling ReadScaling(RowReader& reader) {
  return static_cast<Scaling>(reader.OneOf({"scaling"}, kScalingNames));
}

// 0 unless the weights are narrower than `type`.
int ReadWeightBits(RowReader& reader, Precision type) {
  const Spellings column = {"weight_dtype"};
  const double bytes = EqualsIgnoringCase(reader.Text(column), "int4")
                           ? 0.5
                           : kPrecisionBytes[reader.Type(column, type)];
  return bytes < kPrecisionBytes[type] ? static_cast<int>(8 * bytes) : 0;
}

SimulatedShape ReadGemm(RowReader& reader, Precision type) {
  return GemmShape{.m = reader.Size(kMColumn),
                   .n = reader.Size(kNColumn),
                   .k = reader.Size(kKColumn),
                   .batch = reader.Size(kBatchColumn, 1),
                   .trans_a = reader.Switch({"trans_a"}),
                   .trans_b = reader.Switch({"trans_b"}),
                   .bias = reader.Switch({"bias"}),
                   .scaling = ReadScaling(reader),
                   .quantize = reader.Switch({"quantize"}),
                   .weight_bits = ReadWeightBits(reader, type)};
}

SimulatedShape ReadAttention(RowReader& reader, Precision) {
  AttentionShape shape;
  shape.backward = reader.Choice({"direction"}, {"fwd", "forward"}, {"bwd", "backward"});
  shape.backward |= reader.Switch({"backward"});
  shape.batch = reader.Size(kBatchColumn, 1);
  shape.heads_q = reader.Size(kHeadsColumn);
  shape.heads_kv = reader.Size({"heads_kv", "H_KV"}, shape.heads_q);
  shape.seq_q = reader.Size(kQueriesColumn);
  shape.seq_kv = reader.Size(kKeysColumn, shape.seq_q);
  shape.head_dim_qk = reader.Size(kHeadSizeColumn);
  shape.head_dim_v = reader.Size({"head_dim_v", "d_v"}, shape.head_dim_qk);
  shape.causal = reader.Switch({"causal"});
  return shape;
}

SimulatedShape ReadDecode(RowReader& reader, Precision type) {
  DecodeShape shape;
  shape.cache_type = reader.Type({"kv_dtype"}, type);
  shape.latent = reader.Choice({"kind"}, {"gqa", "mha", "mqa"}, {"mla"});
  shape.batch = reader.Size(kBatchColumn, 1);
  shape.heads_q = reader.Size(kHeadsColumn);
  shape.heads_kv = reader.Size({"heads_kv", "H_KV"}, shape.latent ? 1 : shape.heads_q);
  shape.seq_kv = reader.Size(kKeysColumn);
  shape.head_dim_qk = reader.Size(kHeadSizeColumn);
  shape.head_dim_v = reader.Size({"head_dim_v", "d_v"}, shape.head_dim_qk);
  return shape;
}

void ReadRouting(RowReader& reader, ExpertsShape& shape) {
  constexpr std::string_view kPowerLaw = "powerlaw";
  // Beyond this, all but one expert get the least load, and the powers only overflow.
  constexpr double kMaxExponent = 10;
  const std::string_view text = reader.Text({"routing"});
  const std::string word = BareWord(text);
  if (word == "balanced" || (word.empty() && shape.grouped_gemm)) {
    shape.routing = ExpertRouting::kBalanced;
  } else if (!word.empty() && word != "uniform") {
    shape.routing = ExpertRouting::kPowerLaw;
    shape.exponent =
        word.starts_with(kPowerLaw) ? ParseDouble(word.substr(kPowerLaw.size())).value_or(0) : 0;
    const bool in_range = shape.exponent > 0 && shape.exponent <= kMaxExponent;
    if (!in_range) {
      reader.Refuse({"routing"}, text,
                    StrCat("balanced, uniform or power_law_A with A up to ", kMaxExponent));
    }
  }
}

SimulatedShape ReadExperts(RowReader& reader, Precision type) {
  constexpr std::array<std::string_view, 2> kOps = {"fused", "grouped_gemm"};
  ExpertsShape shape{.grouped_gemm = reader.OneOf({"op"}, kOps) == 1,
                     .tokens = reader.Size(kTokensColumn),
                     .hidden = reader.Size(kHiddenColumn),
                     .inter = reader.Size(kInterColumn),
                     .experts = reader.Size(kExpertsColumn),
                     .ep = reader.Size({"ep"}, 1),
                     .scaling = ReadScaling(reader),
                     .weight_bits = ReadWeightBits(reader, type)};
  shape.topk = shape.grouped_gemm ? reader.Size({"topk"}, 1) : reader.Size({"topk"});
  ReadRouting(reader, shape);
  return shape;
}

SimulatedShape ReadConvolution(RowReader& reader, Precision) {
  constexpr std::array<std::string_view, 6> kLayouts = {"channels_first", "channels_last", "NCHW",
                                                        "NHWC",           "NCDHW",         "NDHWC"};
  ConvolutionShape shape{
      .pass = static_cast<ConvolutionPass>(reader.OneOf({"direction"}, kConvolutionPassNames)),
      .batch = reader.Size(kBatchColumn, 1),
      .c_in = reader.Size(kChannelsInColumn),
      .c_out = reader.Size(kChannelsOutColumn),
      .groups = reader.Size({"groups"}, 1),
      .channels_last = reader.OneOf({"layout"}, kLayouts) % 2 == 1};
  const auto read = [&](std::string_view name, ConvolutionShape::Extent& extent) {
    for (size_t axis = 0; axis < extent.size(); ++axis) {
      const std::string column = StrCat(name, "_", std::string_view("dhw").substr(axis, 1));
      extent[axis] = reader.Size({column}, extent[axis]);
    }
  };
  read("in", shape.input);
  read("filter", shape.filter);
  read("stride", shape.stride);
  read("pad", shape.pad);
  read("dilation", shape.dilation);
  shape.input.back() = reader.Size(kWidthColumn);
  shape.filter.back() = reader.Size(kFilterWidthColumn);
  return shape;
}

Link ReadLink(RowReader& reader, Spellings column,
              absl::StatusOr<Link> (*parse)(std::string_view)) {
  const std::string_view text = reader.Text(column);
  if (text.empty()) return {};
  absl::StatusOr<Link> link = parse(text);
  if (!link.ok()) {
    reader.Refuse(link.status());
    return {};
  }
  if (BareWord(text) == kUnstatedNetwork) link->name = kUnstatedNetwork;
  return *std::move(link);
}

SimulatedShape ReadCollective(RowReader& reader, Precision) {
  return CollectiveShape{
      .op = static_cast<CollectiveOp>(reader.OneOf({"op"}, kCollectiveOpNames, true)),
      .bytes = reader.Size(kBytesColumn),
      .ranks = reader.Size(kRanksColumn),
      .nodes = reader.Size({"nodes"}, 1),
      .fabric = ReadLink(reader, {"fabric"}, FindFabric),
      .network = ReadLink(reader, {"network"}, ParseNetwork),
      .timing = static_cast<CollectiveTiming>(reader.OneOf({"timing"}, kCollectiveTimingNames))};
}

// How a sheet states one operation. A further kind of sheet is a further entry here.
struct SheetOperation {
  std::initializer_list<Spellings> sizes;  // the columns that it cannot do without
  SimulatedShape (*read)(RowReader& reader, Precision type);

  bool IsIn(const CsvHeader& header) const {
    // A sheet with a column of queries holds attention, so that an empty cell there is an error.
    if (read == ReadDecode && header.Find(kQueriesColumn)) return false;
    if (read == ReadCollective && !header.Has("op")) return false;
    return std::ranges::all_of(sizes,
                               [&](Spellings size) { return header.Find(size).has_value(); });
  }
};
const SheetOperation kSheetOperations[] = {
    {{kMColumn, kNColumn, kKColumn}, ReadGemm},
    {{kHeadsColumn, kQueriesColumn, kHeadSizeColumn}, ReadAttention},
    {{kHeadsColumn, kKeysColumn, kHeadSizeColumn}, ReadDecode},
    {{kTokensColumn, kHiddenColumn, kInterColumn, kExpertsColumn}, ReadExperts},
    {{kChannelsInColumn, kChannelsOutColumn, kWidthColumn, kFilterWidthColumn}, ReadConvolution},
    {{kRanksColumn, kBytesColumn}, ReadCollective}};

// A sheet may mix operations. A row is of the first whose first size it states, or else the last.
const SheetOperation& OperationOfRow(const CsvHeader& header, const RowReader& reader) {
  const SheetOperation* found = kSheetOperations;
  for (const SheetOperation& operation : kSheetOperations) {
    if (!operation.IsIn(header)) continue;
    found = &operation;
    if (!reader.Text(*operation.sizes.begin()).empty()) break;
  }
  return *found;
}

}  // namespace

bool HasShapeColumns(const CsvHeader& header) {
  return std::ranges::any_of(kSheetOperations, [&](const auto& each) { return each.IsIn(header); });
}

std::vector<size_t> SizeColumnsOf(const CsvHeader& header) {
  std::vector<size_t> columns;
  for (const SheetOperation& operation : kSheetOperations) {
    for (const Spellings size : operation.sizes) {
      if (const std::optional<size_t> column = header.Find(size)) columns.push_back(*column);
    }
  }
  return columns;
}

bool IsNumberColumn(std::string_view name) {
  constexpr std::string_view kColumns =
      "m n k batch trans_a trans_b bias quantize heads_q heads_kv seq_q seq_kv head_dim_qk "
      "head_dim_v causal tokens hidden inter experts topk ep c_in c_out groups in_d in_h in_w "
      "filter_d filter_h filter_w stride_d stride_h stride_w pad_d pad_h pad_w dilation_d "
      "dilation_h dilation_w ranks nodes bytes calls measured_us origami_us";
  return std::ranges::count(SplitWords(kColumns), Lower(name)) > 0;
}

absl::StatusOr<SheetRow> ReadSheetRow(const CsvHeader& header, const CsvDocument::Row& fields,
                                      std::string_view default_type, std::vector<bool>* is_read) {
  RowReader reader(header, fields, is_read);
  const std::string_view stated = reader.Text({"dtype"});
  const std::string_view type = stated.empty() ? default_type : stated;
  const SimulatedShape shape =
      OperationOfRow(header, reader).read(reader, ParsePrecision(type).value_or(kBf16));
  SheetRow row{.line = fields.line,
               .fields = fields.fields,
               .shape = WithLibrary(shape, LibraryName(reader.Text({"library"}))),
               .unknown_type = std::string(reader.unknown_type())};
  row.SetType(type);
  row.gpu = reader.Text({"gpu"});
  row.source = reader.Text({"source"});
  // A time from a trace may name its operator, which says which of PyTorch's kernels ran.
  if (auto* attention = std::get_if<AttentionShape>(&row.shape);
      attention != nullptr && attention->library == "aten" && Contains(row.source, "#aten::")) {
    attention->library = AttentionLibraryOf(row.source.substr(row.source.find("#aten::") + 1));
  }
  row.measured_us = reader.Time({"measured_us"});
  row.origami_us = reader.Time({"origami_us"});
  RETURN_IF_ERROR(reader.status());
  RETURN_IF_ERROR(ValidateShape(row.shape));
  return row;
}

}  // namespace purlin
