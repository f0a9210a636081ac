#include <algorithm>
#include <limits>

#include "analysis/operators/models/families.h"
#include "base/strings.h"

namespace purlin::models {
namespace {

void SetParameter(OperatorWork& work, std::string_view name, const ParameterValue& value) {
  const auto found =
      std::ranges::find(work.parameters, name, &std::pair<std::string_view, ParameterValue>::first);
  if (found == work.parameters.end()) {
    work.parameters.emplace_back(name, value);
  } else {
    found->second = value;
  }
}

// Heads are the last axis but one of each, unless they come first.
std::optional<AttentionShape> HeadsOf(const Arguments& arguments, int query, bool heads_first) {
  const Sizes& q = arguments[query].dims;
  const Sizes& k = arguments[query + 1].dims;
  const Sizes& v = arguments[query + 2].dims;
  if (q.size() < 3 || k.size() < 3 || v.size() < 3) return std::nullopt;
  const size_t from_end = heads_first ? 3 : 2;
  return AttentionShape{.heads_q = q[q.size() - from_end],
                        .heads_kv = k[k.size() - from_end],
                        .head_dim_qk = q.back(),
                        .head_dim_v = v.back()};
}

// How many keys before and after its own a query sees. The last query goes with the last key.
struct Window {
  static Window Of(const Arguments& arguments, int slot) {
    if (slot == kNoSlot) return {};
    Sizes sides = arguments[slot].Integers().value_or(Sizes());
    if (sides.size() == 1) sides.push_back(ParseInt(arguments[slot + 1].value).value_or(-1));
    if (sides.size() != 2) return {};
    const auto reach = [](int64_t side) {
      return side < 0 ? kUnlimited : static_cast<double>(side);
    };
    return {reach(sides[0]), reach(sides[1])};
  }

  bool Limits(double q, double kv, bool causal) const {
    return left < kv - 1 || (!causal && right < q - 1);
  }

  // For one head, as an area, like UnmaskedScores.
  double Scores(double q, double kv, bool causal) const {
    if (!Limits(q, kv, causal)) return causal ? UnmaskedScores(q, kv) : q * kv;
    const auto triangle = [](double side) { return side > 0 ? side * side / 2 : 0; };
    // The scores whose key is at most `lead` after the query's own.
    const auto up_to = [&](double lead) {
      return triangle(kv + lead) - triangle(lead) - triangle(kv - q + lead) + triangle(lead - q);
    };
    return up_to(causal ? 0 : std::min(right, q)) - up_to(-std::min(left, kv) - 1);
  }

  static constexpr double kUnlimited = std::numeric_limits<double>::infinity();
  double left = kUnlimited;
  double right = kUnlimited;
};

std::optional<OperatorWork> WorkInWindow(AttentionShape shape, std::string_view type,
                                         const Window& window, int64_t sequences) {
  std::optional<OperatorWork> work = AttentionWork(shape, type);
  const double q = shape.seq_q;
  const double kv = shape.seq_kv;
  if (!work || !window.Limits(q, kv, shape.causal)) return work;
  shape = std::get<AttentionShape>(*work->simulated);
  work->simulated.reset();
  work->flops += FlopsPerScore(shape) * shape.heads_q * shape.batch *
                 (window.Scores(q, kv, shape.causal) - Window().Scores(q, kv, shape.causal));
  if (const double seen = q + sequences * window.left; seen < kv) {
    shape.seq_kv = static_cast<int64_t>(seen);
    work->bytes = BytesOf(shape);
  }
  absl::StrAppendFormat(&work->shape, " window %.0f/%.0f", window.left,
                        shape.causal ? 0 : window.right);
  return work;
}

// The lengths are not recorded: one sequence is the longest, and the others share what is left.
std::optional<OperatorWork> VariableLength(AttentionShape shape, const AttentionSlots& slots,
                                           const Arguments& arguments) {
  const Argument& query = arguments[slots.query];
  const int64_t sequences = arguments[slots.offsets].Elements() - 1;
  const std::optional<int64_t> longest_q = ParseInt(arguments[slots.longest].value);
  const std::optional<int64_t> longest_kv = ParseInt(arguments[slots.longest + 1].value);
  if (slots.longest == kNoSlot || sequences < 1 || !longest_q || !longest_kv) return std::nullopt;
  shape.seq_q = query.dims[0];
  shape.seq_kv = arguments[slots.query + 1].dims[0];
  Window window = Window::Of(arguments, slots.window);
  if (!window.Limits(*longest_q, *longest_kv, shape.causal)) window = {};
  std::optional<OperatorWork> work = WorkInWindow(shape, query.type, window, sequences);
  if (!work || sequences == 1) return work;

  const double first_q = std::clamp<int64_t>(*longest_q, 0, shape.seq_q);
  const double first_kv = std::clamp<int64_t>(*longest_kv, 0, shape.seq_kv);
  const double other_q = (shape.seq_q - first_q) / (sequences - 1);
  const double other_kv = (shape.seq_kv - first_kv) / (sequences - 1);
  const auto scores = [&](double q, double kv) { return window.Scores(q, kv, shape.causal); };
  work->flops += FlopsPerScore(shape) * shape.heads_q *
                 (scores(first_q, first_kv) + (sequences - 1) * scores(other_q, other_kv) -
                  scores(shape.seq_q, shape.seq_kv));
  StrAppend(&work->shape, " in ", sequences, " sequences");
  SetParameter(*work, "num_seqs_q", sequences);
  SetParameter(*work, "max_seqlen_q", *longest_q);
  SetParameter(*work, "max_seqlen_kv", *longest_kv);
  if (work->simulated && first_q == other_q && first_kv == other_kv) {
    shape = std::get<AttentionShape>(*work->simulated);
    shape.batch = sequences;
    shape.seq_q = *longest_q;
    shape.seq_kv = *longest_kv;
    work->simulated = shape;
  } else {
    work->simulated.reset();
  }
  return work;
}

std::optional<OperatorWork> ModelAttention(Pass pass, const AttentionSlots& slots,
                                           const OperatorCall& call) {
  const Arguments& arguments = call.arguments;
  std::optional<AttentionShape> shape = HeadsOf(arguments, slots.query, slots.heads_first);
  if (!shape) return std::nullopt;
  const std::optional<bool> causal = arguments[slots.causal].Flag();
  shape->causal = causal.value_or(false);
  shape->backward = pass == Pass::kBackward;
  shape->library = AttentionLibraryOf(call.name);
  const Argument& query = arguments[slots.query];
  const Sizes& key = arguments[slots.query + 1].dims;
  std::optional<OperatorWork> work;
  if (query.dims.size() == 4 && key.size() == 4) {
    shape->batch = query.dims[0];
    shape->seq_q = query.dims[slots.heads_first ? 2 : 1];
    shape->seq_kv = key[slots.heads_first ? 2 : 1];
    work = WorkInWindow(*shape, query.type, Window::Of(arguments, slots.window), 1);
  } else if (query.dims.size() == 3 && key.size() == 3) {
    work = VariableLength(*shape, slots, arguments);
  }
  if (!work) return work;
  SetParameter(*work, "dropout", IfRecorded(ParseDouble(arguments[slots.dropout].value)));
  SetParameter(*work, "causal", IfRecorded(causal));
  work->mask_unknown = !causal;
  if (work->mask_unknown) work->shape += " mask unknown";
  return work;
}

// A step that only decodes, or fills in one prompt, is like a batch of its mean request.
std::optional<SimulatedShape> BatchOfStep(AttentionShape shape, const ServingStep& step,
                                          std::string_view type) {
  const bool decodes = step.prefill.queries == 0;
  const RequestSums& phase = decodes ? step.decode : step.prefill;
  const std::optional<Precision> precision = ParsePrecision(type);
  const bool is_uniform = decodes || (step.decode.queries == 0 && phase.requests == 1);
  if (!is_uniform || phase.requests < 1 || !precision) return std::nullopt;
  shape.type = *precision;
  shape.batch = phase.requests;
  shape.seq_q = phase.queries / phase.requests;
  shape.seq_kv = phase.keys / phase.requests;
  shape.causal = !decodes;
  if (!ValidateShape(shape).ok()) return std::nullopt;
  return shape;
}

std::optional<OperatorWork> ModelPagedAttention(int slot, const OperatorCall& call) {
  const std::optional<AttentionShape> shape = HeadsOf(call.arguments, slot, false);
  const RequestSums& prefill = call.step.prefill;
  const RequestSums& decode = call.step.decode;
  if (!shape || (prefill.queries == 0 && decode.queries == 0)) return std::nullopt;
  const Argument& query = call.arguments[slot];
  const Argument& key = call.arguments[slot + 1];
  const double width = static_cast<double>(shape->head_dim_qk) + shape->head_dim_v;
  const double queries = static_cast<double>(prefill.queries) + decode.queries;
  const double keys = static_cast<double>(prefill.keys) + decode.keys;
  const double scores =
      prefill.queries_by_keys - prefill.queries_squared / 2.0 + decode.queries_by_keys;
  return OperatorWork{
      .sheet = "InferenceAttention_fwd",
      .shape = StrCat(DescribeSizes(query.type, query.dims), " prefill ", prefill.queries, "/",
                      prefill.keys, " decode ", decode.queries, "/", decode.keys),
      .parameters = {{"N_Q", query.dims[0]},
                     {"H_Q", shape->heads_q},
                     {"H_KV", shape->heads_kv},
                     {"d_h_qk", shape->head_dim_qk},
                     {"d_h_v", shape->head_dim_v},
                     {"c_sq", prefill.queries},
                     {"c_sk", prefill.keys},
                     {"c_sqsq", prefill.queries_squared},
                     {"c_sqsk", prefill.queries_by_keys},
                     {"g_sq", decode.queries},
                     {"g_sk", decode.keys},
                     {"g_sqsq", decode.queries_squared},
                     {"g_sqsk", decode.queries_by_keys},
                     {"dtype_Q", query.type},
                     {"dtype_KV", key.type}},
      .flops = 2 * scores * width * shape->heads_q,
      .bytes = width * (queries * shape->heads_q * ElementBytes(query.type) +
                        keys * shape->heads_kv * ElementBytes(key.type)),
      .precision = ParsePrecision(query.type),
      .on_matrix_units = true,
      .simulated = BatchOfStep(*shape, call.step, key.type)};
}

}  // namespace

std::optional<OperatorWork> AttentionWork(AttentionShape shape, std::string_view type) {
  const std::optional<Precision> precision = ParsePrecision(type);
  if (!precision) return std::nullopt;
  shape.type = *precision;
  if (!ValidateShape(shape).ok()) return std::nullopt;
  // The gradients of the query heads that share a key and a value are added up.
  const int64_t sharing = shape.heads_q / shape.heads_kv;
  const double group_sums = static_cast<double>(shape.batch) * shape.seq_kv *
                            (shape.head_dim_qk + shape.head_dim_v) * (sharing - 1);
  return OperatorWork{
      .sheet = shape.backward ? "SDPA_bwd" : "SDPA_fwd",
      .shape = StrCat(kPrecisionNames[shape.type], " B", shape.batch, " H", shape.heads_q, "/",
                      shape.heads_kv, " N", shape.seq_q, "/", shape.seq_kv, " d", shape.head_dim_qk,
                      "/", shape.head_dim_v, shape.causal ? " causal" : ""),
      .parameters = {{"B", shape.batch},
                     {"N_Q", shape.seq_q},
                     {"H_Q", shape.heads_q},
                     {"N_KV", shape.seq_kv},
                     {"H_KV", shape.heads_kv},
                     {"d_h_qk", shape.head_dim_qk},
                     {"d_h_v", shape.head_dim_v},
                     {"dropout", {}},
                     {"causal", shape.causal},
                     {"flash_impl", true},
                     {"dtype_A_B", TypeTuple({type, type})}},
      .flops = FlopsOf(shape) + (shape.backward ? group_sums : 0),
      .bytes = BytesOf(shape),
      .precision = precision,
      .on_matrix_units = true,
      .simulated = shape};
}

OperatorModel Attention(Pass pass, AttentionSlots slots) {
  return [=](const OperatorCall& call) { return ModelAttention(pass, slots, call); };
}

OperatorModel PagedAttention(int query) {
  return [query](const OperatorCall& call) { return ModelPagedAttention(query, call); };
}

}  // namespace purlin::models
