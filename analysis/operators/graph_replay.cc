#include "analysis/operators/graph_replay.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <span>
#include <tuple>
#include <vector>

#include "analysis/operators/frame_loader.h"
#include "analysis/operators/serving_step.h"
#include "analysis/operators/span_loader.h"
#include "base/base_name.h"
#include "shard/skip_kinds.h"

namespace purlin {
namespace {

// Stand for the names of copies and fills, which differ between a call and its GPU event.
constexpr TextId kAnyCopy = UINT32_MAX;
constexpr TextId kAnyFill = UINT32_MAX - 1;

// Bounds the time and memory of aligning a replay's kernels with a capture's, which takes a cell
// for each pair of them. By judgement: it allows more than 5,000 kernels on each side.
constexpr size_t kMaxAlignmentCells = 32 << 20;

struct Graph {
  std::vector<int32_t> calls;  // into Capture::spans
  std::vector<TextId> names;
  std::vector<TextId> dims;  // of each call's operator
  int64_t batch_size = kNullInt;
  size_t capture = 0;
};

struct Captures {
  std::vector<std::vector<HostSpan>> spans;
  std::vector<Graph> graphs;
};

bool Fits(TextId captured, TextId replayed) {
  return captured == replayed || (captured == 0 && replayed < kAnyFill);
}

// The longest common subsequence, which places a launch that one side lacks.
void AlignInOrder(std::span<const TextId> captured, std::span<const TextId> replayed,
                  std::vector<int32_t>& positions) {
  const size_t width = captured.size() + 1;
  std::vector<uint16_t> longest((replayed.size() + 1) * width);
  const auto at = [&](size_t r, size_t c) -> uint16_t& { return longest[r * width + c]; };
  for (size_t r = replayed.size(); r-- > 0;) {
    for (size_t c = captured.size(); c-- > 0;) {
      at(r, c) = Fits(captured[c], replayed[r]) ? at(r + 1, c + 1) + 1
                                                : std::max(at(r + 1, c), at(r, c + 1));
    }
  }
  for (size_t r = 0, c = 0; r < replayed.size() && c < captured.size();) {
    if (Fits(captured[c], replayed[r])) {
      positions[r++] = static_cast<int32_t>(c++);
    } else if (at(r + 1, c) > at(r, c + 1)) {
      ++r;
    } else {
      ++c;
    }
  }
}

// The n-th launch of a name that is still free goes with the n-th free one of the capture.
void AlignByName(std::span<const TextId> captured, std::span<const TextId> replayed,
                 std::vector<int32_t>& positions) {
  std::vector<bool> taken(captured.size());
  for (const int32_t position : positions) {
    if (position >= 0) taken[position] = true;
  }
  absl::flat_hash_map<TextId, std::vector<int32_t>> waiting;
  for (size_t c = captured.size(); c-- > 0;) {
    if (!taken[c]) waiting[captured[c]].push_back(static_cast<int32_t>(c));
  }
  for (size_t r = 0; r < replayed.size(); ++r) {
    std::vector<int32_t>& free = waiting[replayed[r]];
    if (positions[r] >= 0 || free.empty()) continue;
    positions[r] = free.back();
    free.pop_back();
  }
}

// For each replayed name, its position among the captured ones, or -1. A captured name of 0 is
// unknown, and fits any. Either side may have launches that the other lacks, and launches on
// several streams may run in another order.
std::vector<int32_t> AlignLaunches(std::span<const TextId> captured,
                                   std::span<const TextId> replayed) {
  std::vector<int32_t> positions(replayed.size(), -1);
  if (std::ranges::equal(captured, replayed, Fits)) {
    std::iota(positions.begin(), positions.end(), 0);
    return positions;
  }
  // The same launches in another order need no search for gaps.
  AlignByName(captured, replayed, positions);
  const bool complete =
      captured.size() == replayed.size() && std::ranges::count(positions, -1) == 0;
  if (complete || captured.size() * replayed.size() > kMaxAlignmentCells) return positions;
  std::ranges::fill(positions, -1);
  AlignInOrder(captured, replayed, positions);
  AlignByName(captured, replayed, positions);
  return positions;
}

std::optional<TextId> LaunchedName(std::string_view call, TextId kernel) {
  if (Contains(call, "Memcpy")) return kAnyCopy;
  if (Contains(call, "Memset")) return kAnyFill;
  if (Contains(call, "Launch") && Contains(call, "Kernel")) return kernel;
  return std::nullopt;
}

// ROCm runs a graph's copies and fills as kernels of its own.
TextId ReplayedName(const GpuEvent& event) {
  if (event.work == KernelWork::kCopy) return kAnyCopy;
  const bool fills = event.kind == GpuEvent::Kind::kFill || event.copies_or_fills;
  return fills ? kAnyFill : event.name;
}

// From an annotation such as "capture_32_FULL".
int64_t LabelledBatchSize(const StringPool& texts, std::span<const HostSpan> spans, int32_t range) {
  for (; range != kNoSpan; range = spans[range].range) {
    const std::vector<std::string_view> words = Split(texts[spans[range].name], '_');
    if (words.size() >= 2 && words[0] == "capture") return ParseInt(words[1]).value_or(kNullInt);
  }
  return kNullInt;
}

// Other threads, such as autograd's, also launch into a capture, so calls are taken by time.
void FindGraphs(const StringPool& texts, int64_t listed_batch_size, Captures& captures) {
  const std::vector<HostSpan>& spans = captures.spans.back();
  std::vector<int32_t> calls;
  for (int32_t i = 0; i < std::ssize(spans); ++i) {
    if (spans[i].kind == SpanKind::kCall && spans[i].start != kNullInt) calls.push_back(i);
  }
  std::ranges::stable_sort(calls, {}, [&](int32_t call) { return spans[call].start; });
  bool capturing = false;
  for (const int32_t call : calls) {
    const std::string& name = texts[spans[call].name];
    if (Contains(name, "StreamBeginCapture")) {
      capturing = true;
      const int64_t labelled = LabelledBatchSize(texts, spans, spans[call].range);
      captures.graphs.push_back({.batch_size = labelled != kNullInt ? labelled : listed_batch_size,
                                 .capture = captures.spans.size() - 1});
    } else if (Contains(name, "StreamEndCapture")) {
      capturing = false;
    } else if (const auto launched = LaunchedName(name, spans[call].kernel);
               capturing && launched) {
      Graph& graph = captures.graphs.back();
      // A runtime call may launch through a driver call.
      if (!graph.calls.empty() && graph.calls.back() == spans[call].parent) continue;
      graph.calls.push_back(call);
      graph.names.push_back(*launched);
      const int32_t owner = InnermostOperator(texts, spans, call);
      graph.dims.push_back(owner == kNoSpan ? 0 : spans[owner].dims);
    }
  }
}

std::string_view FileName(std::string_view path) {
  if (path.ends_with(".gz")) path.remove_suffix(3);
  return BaseName(path);
}

absl::StatusOr<StringMap<int64_t>> ReadBatchSizes(const Rank& rank) {
  StringMap<int64_t> sizes;
  for (const OpenShard& open : rank.shards) {
    const ShardTable* table = open.shard->FindTable(schema::kCaptures);
    if (table == nullptr) continue;
    ASSIGN_OR_RETURN(const auto names, table->ReadIntegers(schema::kName));
    ASSIGN_OR_RETURN(const auto batches, table->ReadIntegers(schema::kBatchSize));
    for (size_t row = 0; row < names.size(); ++row) {
      sizes[std::string(FileName(open.shard->Text(names[row])))] = batches[row];
    }
  }
  return sizes;
}

absl::StatusOr<Captures> LoadCaptures(const Rank& rank, Activity& activity) {
  ASSIGN_OR_RETURN(const StringMap<int64_t> batch_sizes, ReadBatchSizes(rank));
  Captures captures;
  for (size_t text = 0; text < activity.texts.size() && captures.spans.empty(); ++text) {
    if (!Contains(activity.texts[text], "StreamBeginCapture")) continue;
    captures.spans.push_back(activity.spans);
    FindGraphs(activity.texts, kNullInt, captures);
  }
  for (const OpenShard& open : rank.shards) {
    if (!HasProperty(*open.shard, schema::kCaptureProperty)) continue;
    std::vector<HostSpan>& spans = captures.spans.emplace_back();
    RETURN_IF_ERROR(LoadSpans(*open.shard, activity, spans).status());
    NestSpans(spans, 0);
    RETURN_IF_ERROR(LoadFrames(*open.shard, activity, spans, 0));
    const auto listed = batch_sizes.find(FileName(open.path));
    FindGraphs(activity.texts, listed == batch_sizes.end() ? kNullInt : listed->second, captures);
  }
  return captures;
}

// Replays are matched in the order of their launches.
class ReplayMatcher {
 public:
  ReplayMatcher(const Captures& captures, Activity& activity)
      : captures_(captures), activity_(activity), next_(captures.spans.size()) {}

  bool Attribute(int32_t call, std::span<const size_t> events) {
    std::vector<TextId> names;
    for (const size_t event : events) {
      names.push_back(ReplayedName(activity_.events[event]));
    }
    const int32_t step = FindServingStep(activity_, call);
    if (step != step_) std::ranges::fill(next_, 0);
    step_ = step;
    const int64_t tokens =
        step == kNoSpan ? 0 : ParseServingStep(activity_.NameOf(activity_.spans[step]))->tokens;
    const Match* match = BestMatch(names, tokens);
    if (match == nullptr) return false;
    const Graph& graph = captures_.graphs[match->graph];
    next_[graph.capture] = match->graph + 1;

    const std::vector<HostSpan>& captured = captures_.spans[graph.capture];
    absl::flat_hash_map<int32_t, int32_t> copies;
    for (size_t i = 0; i < events.size(); ++i) {
      if (match->positions[i] < 0) continue;
      const int32_t launch = graph.calls[match->positions[i]];
      const int32_t owner = InnermostOperator(activity_.texts, captured, launch);
      activity_.events.RecordOf(events[i]).owner =
          Copy(graph.capture, owner == kNoSpan ? launch : owner, call, copies);
    }
    return true;
  }

 private:
  struct Match {
    size_t graph = 0;
    std::vector<int32_t> positions;
    size_t misses = 0;  // launches on either side that have no partner
  };

  const Match& MatchOf(size_t index, const std::vector<TextId>& names,
                       std::map<size_t, Match>& known) {
    const auto [entry, is_new] = known.try_emplace(index);
    Match& match = entry->second;
    if (!is_new) return match;
    const std::vector<TextId>& captured = captures_.graphs[index].names;
    match.graph = index;
    match.misses = SIZE_MAX;
    const auto [fewer, more] = std::minmax({captured.size(), names.size()});
    // Without names to confirm it, only an equal count is evidence.
    const bool unnamed = std::ranges::count(captured, 0) * 2 > std::ssize(captured);
    if (more - fewer > (unnamed ? 0 : more / 2)) return match;
    match.positions = AlignLaunches(captured, names);
    const size_t unplaced = std::ranges::count(match.positions, -1);
    const size_t misses = 2 * unplaced + captured.size() - names.size();
    if (unplaced * 4 <= names.size()) match.misses = misses;
    return match;
  }

  // The smallest captured batch that holds the step and has such a graph. Within it, the closest
  // graph, and among equals, the one after the graph that was replayed last.
  const Match* BestMatch(const std::vector<TextId>& names, int64_t tokens) {
    std::map<int64_t, std::vector<size_t>> by_size;
    for (size_t i = 0; i < captures_.graphs.size(); ++i) {
      const int64_t size = captures_.graphs[i].batch_size;
      // Where the step's size is unknown, all captures compete.
      const bool unknown = size == kNullInt || tokens == 0;
      if (unknown || size >= tokens) by_size[unknown ? INT64_MAX : size].push_back(i);
    }
    std::map<size_t, Match>& known = matches_[names];
    const auto order = [&](const Match& match) {
      return std::tuple(match.misses, match.graph < next_[captures_.graphs[match.graph].capture]);
    };
    for (const auto& [size, graphs] : by_size) {
      const Match* best = nullptr;
      for (const size_t graph : graphs) {
        const Match& match = MatchOf(graph, names, known);
        if (best == nullptr || order(match) < order(*best)) best = &match;
      }
      if (best->misses != SIZE_MAX) return IsAmbiguous(*best, graphs, known) ? nullptr : best;
    }
    return nullptr;
  }

  // With no size to go by, captures of several sizes that fit equally would give guessed shapes.
  bool IsAmbiguous(const Match& best, std::span<const size_t> rivals,
                   const std::map<size_t, Match>& known) const {
    const Graph& chosen = captures_.graphs[best.graph];
    return std::ranges::any_of(rivals, [&](size_t rival) {
      const Graph& other = captures_.graphs[rival];
      const bool same_batch =
          chosen.batch_size != kNullInt && other.batch_size == chosen.batch_size;
      return known.at(rival).misses == best.misses && !same_batch && other.dims != chosen.dims;
    });
  }

  // Copies a captured span and those around it, once for each replay.
  int32_t Copy(size_t capture, int32_t span, int32_t call,
               absl::flat_hash_map<int32_t, int32_t>& copies) {
    const std::vector<HostSpan>& captured = captures_.spans[capture];
    std::vector<int32_t> missing;
    for (; span != kNoSpan && !copies.contains(span); span = captured[span].parent) {
      missing.push_back(span);
    }
    int32_t parent = span == kNoSpan ? call : copies[span];
    for (; !missing.empty(); missing.pop_back()) {
      HostSpan copy = captured[missing.back()];
      copy.thread = copy.start = copy.end = copy.correlation = kNullInt;
      copy.parent = parent;
      copy.range = activity_.spans[call].range;
      parent = copies[missing.back()] = static_cast<int32_t>(activity_.spans.size());
      activity_.spans.push_back(copy);
      activity_.originals.push_back({static_cast<int32_t>(capture), missing.back()});
    }
    return parent;
  }

  const Captures& captures_;
  Activity& activity_;
  std::vector<size_t> next_;  // for each capture, the graph after the one replayed last
  int32_t step_ = kNoSpan;
  std::map<std::vector<TextId>, std::map<size_t, Match>> matches_;
};

}  // namespace

absl::Status AttributeGraphReplays(const Rank& rank, Activity& activity) {
  std::vector<bool> launches_graph(activity.texts.size());
  for (size_t i = 0; i < launches_graph.size(); ++i) {
    launches_graph[i] = activity.texts[i].size() < 32 && Contains(activity.texts[i], "GraphLaunch");
  }
  std::map<int32_t, std::vector<size_t>> replays;
  for (size_t i = 0; i < activity.events.size(); ++i) {
    const int32_t cause = activity.events[i].cause;
    if (cause != kNoSpan && launches_graph[activity.spans[cause].name]) replays[cause].push_back(i);
  }
  if (replays.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(Captures captures, LoadCaptures(rank, activity));
  // A trace of the runtime alone has no operators to lend.
  const bool has_operators = std::ranges::any_of(captures.spans, [](const auto& spans) {
    return std::ranges::count(spans, SpanKind::kOperator, &HostSpan::kind) > 0;
  });
  if (captures.graphs.empty() || !has_operators) return absl::OkStatus();
  ReplayMatcher matcher(captures, activity);
  for (const auto& [call, events] : replays) {
    if (matcher.Attribute(call, events)) continue;
    const int32_t launch = activity.events[events.front()].launch;
    const std::string_view file = launch < 0
                                      ? std::string_view()
                                      : rank.shards[rank.SiteOf(rank.launches[launch]).shard].path;
    CountSkip(activity.skips, skips::kUnmatchedReplay, {.file = file});
  }
  activity.captures = std::move(captures.spans);
  return absl::OkStatus();
}

}  // namespace purlin
