#include "analysis/operators/rank_operators.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <numeric>

#include "analysis/merge/timeline.h"
#include "analysis/operators/call_context.h"
#include "analysis/operators/kernel_library.h"
#include "analysis/operators/kernel_traits.h"
#include "analysis/operators/models/operator_table.h"
#include "analysis/operators/models/stated_work.h"
#include "analysis/simulate/chosen_device.h"
#include "base/cancellation.h"
#include "base/intervals.h"
#include "gpu/kernel_classes.h"

namespace purlin {
namespace {

// A cache is taken to be at most this many times as fast as the GPU's memory. That is judgement. It
// keeps a kernel that ran from the cache from being taken for one that skipped most of its bytes.
constexpr double kMaxCacheSpeedup = 4;

// The length of a union of intervals that arrive in order of start, and the longest of them.
struct Busy {
  IntervalUnion covered;
  int64_t longest_ns = -1;
  uint32_t longest = 0;  // into Activity::events

  bool empty() const { return longest_ns < 0; }
  void Add(const GpuEvent& event, uint32_t index) {
    if (event.end - event.start > longest_ns) {
      longest_ns = event.end - event.start;
      longest = index;
    }
    covered.Add({event.start, event.end});
  }
};

// What is known about the calls that have one name and the same arguments.
struct CallModel {
  Extent extent() const { return known == nullptr ? Extent::kAll : known->extent; }

  const KnownOperator* known = nullptr;
  std::optional<OperatorWork> work;
};

// A span with GPU work at or below it.
struct Call {
  void AddBytes(const GpuEvent& event) {
    const bool is_sized = event.kind == GpuEvent::Kind::kCopy && event.bytes > 0;
    if (!is_sized || copied < 0 || __builtin_add_overflow(copied, event.bytes, &copied))
      copied = -1;
  }

  int64_t copied = 0;  // by its own events, or -1 unless they are all copies with a size
  Busy direct;
  Busy subtree;
  const CallModel* model = nullptr;   // of an operator
  int32_t with_work_above = kNoSpan;  // the innermost span around it whose work is known
  bool superseded = false;            // an operator within it states what really ran
  std::string_view category;
  int32_t modelled = kNoSpan;    // the innermost span around it, or itself, whose model covers all
  int32_t outermost_row = -1;    // of RankOperators::modelled
  Extent extent = Extent::kAll;  // of that row, if it is the call's own
};

// Autocast records an operator twice: outside with the caller's arguments, and inside, after the
// casts, with those that the kernel got. Tensor subclasses do the same, and may also shard the
// operands or call another product in a narrower type.
bool Supersedes(const HostSpan& inner, const OperatorWork& inner_work, const HostSpan& outer,
                const OperatorWork& outer_work) {
  if (inner_work.sheet != outer_work.sheet) return false;
  if (!outer_work.on_matrix_units) {
    return inner.name == outer.name && inner.dims == outer.dims && inner.types != outer.types;
  }
  // A wrapper may also run a small product on the side, which says nothing about its own.
  return inner.name == outer.name ||
         (inner_work.precision != outer_work.precision && inner_work.flops > outer_work.flops / 2);
}

// What only a call's kernels tell about its work.
enum class Execution { kAsStated, kTf32, kOffTheGpu };

OperatorWork AsExecuted(OperatorWork work, Execution execution, std::string_view name,
                        std::string_view kernel) {
  for (SimulatedShape& shape : work.SimulatedShapes()) {
    if (std::string library = LibraryOfKernel(shape, name, kernel); !library.empty())
      shape = WithLibrary(shape, std::move(library));
    if (execution == Execution::kTf32) shape = WithType(shape, kTf32);
  }
  if (execution == Execution::kTf32) {
    work.precision = kTf32;
    work.shape += " as tf32";
  } else if (execution == Execution::kOffTheGpu) {
    work.leaves_the_gpu = true;
    work.shape += " transfer";
  }
  return work;
}

// The record of a copy between two GPUs' memories may look like that of one within a GPU, so no
// roofline is claimed.
OperatorWork TransferWork(int64_t bytes) {
  return {.sheet = "Transfer",
          .shape = StrCat(Counted(bytes, "byte"), " transfer"),
          .parameters = {{"bytes", bytes}},
          .flops = 0,
          .bytes = static_cast<double>(bytes),
          .leaves_the_gpu = true};
}

// A kernel that looks up a few rows of a table is charged for all of it, and experts for every row
// of their buffer. Where the time disproves that, the work is unknown.
void ForgetImpossibleWork(const Device& device, RankOperators::Modelled& row) {
  OperatorWork& work = row.op.work;
  if (!work.bytes_at_most && !work.flops_at_most) return;
  const double mean_ns =
      std::accumulate(row.times.begin(), row.times.end(), 0.0) / std::ssize(row.times);
  const double uncached =
      std::max(work.bytes - 1e6 * device.cache_mb, work.bytes / kMaxCacheSpeedup);
  const Rate* rate = work.flops_at_most ? device.FindComputeSpec(work.ComputeSpec()) : nullptr;
  const bool beats_peak =
      rate != nullptr && rate->peak > 0 && work.flops / rate->peak / 1e3 > mean_ns;
  if (!beats_peak && !(uncached / device.bandwidth.Nominal() > mean_ns)) return;
  work.bytes = kNullDouble;
  if (!work.flops_at_most) return;
  work.flops = kNullDouble;
  work.simulated.reset();
  work.simulated_parts.clear();
}

class Reducer {
 public:
  Reducer(const Rank& rank, const Activity& activity, const ProfileOptions& options,
          std::shared_ptr<const Device> device, RankOperators& out)
      : activity_(activity),
        options_(options),
        device_(std::move(device)),
        out_(out),
        call_of_span_(activity.spans.size(), -1),
        classes_(activity.texts.size()),
        known_(activity.texts.size()),
        contexts_(rank, activity),
        has_shapes_(std::ranges::any_of(activity.spans, &HostSpan::dims)) {}

  void Run() {
    for (uint32_t event = 0; event < activity_.events.size(); ++event) {
      UnwindIfCancelled();
      AddToOwners(event);
    }
    for (int32_t span = 0; span < std::ssize(activity_.spans); ++span) {
      UnwindIfCancelled();
      if (call_of_span_[span] >= 0) ModelCall(span);
    }
    for (int32_t span = 0; span < std::ssize(activity_.spans); ++span) {
      UnwindIfCancelled();
      if (call_of_span_[span] >= 0) AddCall(span);
    }
    AddLaunches();
    if (device_ == nullptr) return;
    for (RankOperators::Modelled& row : out_.modelled) ForgetImpossibleWork(*device_, row);
  }

 private:
  using SignatureIds = std::array<TextId, 7>;

  Call& CallOf(int32_t span) {
    if (call_of_span_[span] < 0) {
      call_of_span_[span] = static_cast<int32_t>(calls_.size());
      calls_.emplace_back();
    }
    return calls_[call_of_span_[span]];
  }

  std::string_view ClassOf(const GpuEvent& event) {
    if (event.kind != GpuEvent::Kind::kKernel)
      return event.kind == GpuEvent::Kind::kCopy ? kCopyClass : kFillClass;
    std::string_view& known = classes_[event.name];
    if (known.empty()) known = ClassOfKernel(activity_.NameOf(event));
    return known;
  }

  void AddToOwners(uint32_t index) {
    const GpuEvent event = activity_.events[index];
    if (event.owner == kNoSpan || event.work == KernelWork::kCommunication) return;
    CallOf(event.owner).direct.Add(event, index);
    CallOf(event.owner).AddBytes(event);
    for (int32_t span = event.owner; span != kNoSpan; span = activity_.spans[span].parent) {
      CallOf(span).subtree.Add(event, index);
      const KnownOperator* known = KnownOf(activity_.spans[span]);
      if (known == nullptr || (!known->needs && known->extent != Extent::kOwnMatrix)) continue;
      if (Covers(known->extent, span, event)) covered_[span].push_back(index);
    }
  }

  bool Covers(Extent extent, int32_t span, const GpuEvent& event) {
    if (extent == Extent::kAll) return true;
    return event.owner == span && (extent == Extent::kOwn || IsMatrixClass(ClassOf(event)));
  }

  Busy CoveredBy(int32_t span, Extent extent) {
    if (extent == Extent::kAll) return CallOf(span).subtree;
    if (extent == Extent::kOwn) return CallOf(span).direct;
    Busy busy;
    for (const uint32_t event : covered_[span]) busy.Add(activity_.events[event], event);
    return busy;
  }

  const KnownOperator* KnownOf(const HostSpan& span) {
    if (span.kind != SpanKind::kOperator) return nullptr;
    std::optional<const KnownOperator*>& known = known_[span.name];
    if (!known) known = FindOperator(activity_.NameOf(span));
    return *known;
  }

  OperatorSignature SignatureOf(const HostSpan& span) const {
    const StringPool& texts = activity_.texts;
    return {texts[span.name], texts[span.dims], texts[span.strides], texts[span.types],
            texts[span.values]};
  }

  const CallModel& ModelOf(int32_t index) {
    const HostSpan& span = activity_.spans[index];
    const StringPool& texts = activity_.texts;
    const KnownOperator* known = KnownOf(span);
    const bool reads_step = known != nullptr && known->category == "InferenceAttention";
    const int32_t range = reads_step ? FindServingStep(activity_, index) : kNoSpan;
    const TextId step = range == kNoSpan ? 0 : activity_.spans[range].name;
    const auto ask = [&](const CallContext* context) -> CallModel {
      if (span.work != 0) return {known, ParseStatedWork(texts[span.work])};
      if (known == nullptr || !known->model) return {known};
      const Arguments arguments(
          {texts[span.dims], texts[span.strides], texts[span.types], texts[span.values]});
      const ServingStep serving = ParseServingStep(texts[step]).value_or(ServingStep());
      return {known, known->model({texts[span.name], arguments, serving, context})};
    };
    const auto [entry, is_new] = models_.try_emplace(
        SignatureIds{span.name, span.dims, span.strides, span.types, span.values, span.work, step});
    CallModel& model = entry->second;
    if (is_new) model = ask(nullptr);
    if (model.work || known == nullptr || !known->needs || span.dims == 0) return model;
    if (covered_[index].empty()) return model;
    const auto [in_context, is_new_context] = models_in_context_.try_emplace(
        {&model, contexts_.Find(index, *known->needs, covered_[index])});
    if (is_new_context) {
      const CallContext context = in_context->first.second.Read(texts);
      in_context->second = ask(&context);
    }
    return in_context->second;
  }

  // Spans come after their parents, here and in AddCall.
  void ModelCall(int32_t index) {
    const HostSpan& span = activity_.spans[index];
    Call& call = CallOf(index);
    if (span.parent != kNoSpan) {
      const Call& parent = CallOf(span.parent);
      const bool has_work = parent.model != nullptr && parent.model->work;
      call.with_work_above = has_work ? span.parent : parent.with_work_above;
    }
    if (span.kind != SpanKind::kOperator) return;
    call.model = &ModelOf(index);
    const std::optional<OperatorWork>& work = call.model->work;
    if (!work) return;
    for (int32_t above = call.with_work_above; above != kNoSpan;) {
      Call& outer = CallOf(above);
      const std::optional<OperatorWork>& outer_work = outer.model->work;
      if (outer_work && outer.model->extent() == Extent::kAll &&
          Supersedes(span, *work, activity_.spans[above], *outer_work))
        outer.superseded = true;
      above = outer.with_work_above;
    }
  }

  void AddCall(int32_t index) {
    const HostSpan& span = activity_.spans[index];
    const int32_t around = span.parent == kNoSpan ? kNoSpan : CallOf(span.parent).modelled;
    Call& call = CallOf(index);
    call.modelled = around;
    if (around != kNoSpan) call.outermost_row = CallOf(around).outermost_row;
    if (span.kind == SpanKind::kOperator) {
      const auto& [known, work] = *call.model;
      if (work && !call.superseded && (known == nullptr || !known->is_inner || around == kNoSpan)) {
        AddModelled(index, *work, call.model->extent());
      }
      if (work && work->on_matrix_units) call.category = work->sheet;
      if (known != nullptr) call.category = known->category;
    }
    // The size of a copy is all its shape. A trace without shapes gets no tables for these alone.
    if (has_shapes_ && call.outermost_row < 0 && call.copied > 0) {
      const auto [work, is_new] = transfers_.try_emplace(call.copied);
      if (is_new) work->second = TransferWork(call.copied);
      AddModelled(index, work->second, Extent::kOwn);
    }
    if (call.direct.empty()) return;
    if (call.category.empty()) {
      call.category = ClassOf(activity_.events[call.direct.longest]);
      if (call.category == kCopyClass || call.category == kFillClass) call.category = kOtherClass;
    }
    AddOwner(span, call);
  }

  Execution ExecutionOf(const OperatorWork& work, const GpuEvent& longest) {
    const std::string& name = activity_.NameOf(longest);
    if (!work.on_matrix_units) {
      const bool leaves =
          !work.leaves_the_gpu && longest.work == KernelWork::kCopy && CopyLeavesTheGpu(name);
      return leaves ? Execution::kOffTheGpu : Execution::kAsStated;
    }
    if (work.precision != kFp32) return Execution::kAsStated;
    const auto [type, is_new] = types_.try_emplace(longest.name);
    if (is_new) type->second = TypeInName(name);
    return type->second == kTf32 ? Execution::kTf32 : Execution::kAsStated;
  }

  void AddModelled(int32_t index, const OperatorWork& work, Extent extent) {
    const Busy busy = CoveredBy(index, extent);
    if (busy.empty()) return;
    const GpuEvent longest = activity_.events[busy.longest];
    Call& call = CallOf(index);
    const int32_t around = call.modelled;
    const TextId inside = around == kNoSpan ? 0 : activity_.spans[around].name;
    const HostSpan& span = activity_.spans[index];
    const Execution execution = ExecutionOf(work, longest);
    const auto [entry, is_new] =
        modelled_.try_emplace({&work, span.name, inside, execution}, out_.modelled.size());
    if (is_new) {
      out_.modelled.push_back(
          {{SignatureOf(span), activity_.texts[inside], device_,
            AsExecuted(work, execution, activity_.NameOf(span), activity_.NameOf(longest))}});
    }
    out_.modelled[entry->second].times.push_back(static_cast<double>(busy.covered.length()));
    if (extent == Extent::kAll) call.modelled = index;
    if (around != kNoSpan) return;
    call.outermost_row = static_cast<int32_t>(entry->second);
    call.extent = extent;
    out_.outermost_calls.emplace_back(index, call.outermost_row);
  }

  void AddOwner(const HostSpan& span, const Call& call) {
    const SignatureIds ids = {span.name, span.dims, span.strides, span.types, span.values};
    const auto [entry, is_new] = owners_.try_emplace({ids, call.category}, out_.owners.size());
    if (is_new) out_.owners.push_back({{SignatureOf(span), call.category}});
    RankOperators::Owner& owner = out_.owners[entry->second];
    owner.direct.push_back(static_cast<double>(call.direct.covered.length()));
    owner.subtree.push_back(static_cast<double>(call.subtree.covered.length()));
    if (call.outermost_row < 0) {
      owner.unmodelled.push_back(owner.direct.back());
    } else if (call.extent == Extent::kOwnMatrix) {
      const double rest = owner.direct.back() - out_.modelled[call.outermost_row].times.back();
      if (rest > 0) owner.unmodelled.push_back(rest);
    }
    out_.totals.operators[activity_.NameOf(span)].AddLaunch(call.direct.covered.length());
    if (span.kind == SpanKind::kOperator)
      out_.totals.categories[call.category].AddLaunch(call.direct.covered.length());
  }

  Coverage CoverageOf(const GpuEvent& event) {
    if (event.unlinked && !options_.include_unlinked) return kLeftOut;
    if (event.work == KernelWork::kCommunication) return kCollective;
    if (event.owner == kNoSpan) return kNoOperator;
    const Call& call = CallOf(event.owner);
    if (call.outermost_row >= 0 && Covers(call.extent, event.owner, event)) return kModelled;
    const HostSpan& owner = activity_.spans[event.owner];
    if (owner.kind != SpanKind::kOperator) return kNoOperator;
    return owner.dims != 0 ? kShapesOnly : kNoShapes;
  }

  // Launches are first grouped by numbers, which is all that a long kernel trace pays for.
  void AddLaunches() {
    struct Alike {
      GpuEvent first;
      Coverage coverage = kNoOperator;
      std::string_view category;  // empty if no operator owns them
      LaunchTotal all;
      LaunchTotal short_ones;
    };
    std::vector<Alike> groups;
    absl::flat_hash_map<std::tuple<TextId, TextId, int64_t, Coverage, const char*>, size_t> index;
    for (const GpuEvent& event : activity_.events) {
      UnwindIfCancelled();
      const HostSpan* owner = event.owner == kNoSpan ? nullptr : &activity_.spans[event.owner];
      const Coverage coverage = CoverageOf(event);
      if (!out_.modelled.empty()) {
        out_.modelled_of_event.push_back(coverage == kModelled ? CallOf(event.owner).outermost_row
                                                               : -1);
      }
      const bool has_operator =
          owner != nullptr && owner->kind == SpanKind::kOperator && coverage != kCollective;
      const std::string_view category =
          has_operator ? CallOf(event.owner).category : std::string_view();
      const auto [entry, is_new] = index.try_emplace(
          {event.name, owner == nullptr ? 0 : owner->name, event.stream, coverage, category.data()},
          groups.size());
      if (is_new) groups.push_back({event, coverage, category});
      const int64_t time = event.end - event.start;
      groups[entry->second].all.AddLaunch(time);
      if (time < options_.short_kernel_ns) groups[entry->second].short_ones.AddLaunch(time);
    }
    for (const auto& [first, coverage, category, all, short_ones] : groups) {
      const KernelPlace place = {
          .kernel = activity_.NameOf(first),
          .owner = first.owner == kNoSpan ? "" : activity_.NameOf(activity_.spans[first.owner]),
          .stream = first.stream,
          .category = category.empty() ? ClassOf(first) : category,
          .kernel_class = ClassOf(first)};
      out_.totals.kernels[place].AddPart(all);
      out_.totals.coverage[coverage].AddPart(all);
      if (coverage == kLeftOut) continue;
      out_.totals.kernel_names[{place.kernel, place.kernel_class}].AddPart(all);
      if (short_ones.count > 0) out_.totals.short_kernels[place].AddPart(short_ones);
      if (category.empty() && coverage != kCollective)
        out_.totals.categories[place.category].AddPart(all);
    }
  }

  const Activity& activity_;
  const ProfileOptions& options_;
  std::shared_ptr<const Device> device_;
  RankOperators& out_;
  std::vector<int32_t> call_of_span_;
  std::deque<Call> calls_;
  std::vector<std::string_view> classes_;                   // by the text of a kernel's name
  std::vector<std::optional<const KnownOperator*>> known_;  // by the text of an operator's name
  ContextFinder contexts_;
  const bool has_shapes_;
  // Only for the calls whose models need a context, or cover only matrix kernels.
  absl::flat_hash_map<int32_t, std::vector<uint32_t>> covered_;
  absl::flat_hash_map<TextId, Precision> types_;
  std::map<SignatureIds, CallModel> models_;
  std::map<std::pair<const CallModel*, ContextIds>, CallModel> models_in_context_;
  std::map<int64_t, OperatorWork> transfers_;  // by bytes
  // These hold positions in `out_`.
  absl::flat_hash_map<std::tuple<const OperatorWork*, TextId, TextId, Execution>, size_t> modelled_;
  std::map<std::pair<SignatureIds, std::string_view>, size_t> owners_;
};

RankTime TimeOf(const JobShards& job, const Rank& rank, const Activity& activity,
                bool include_unlinked) {
  const auto counts = [&](const GpuEvent& event) { return include_unlinked || !event.unlinked; };
  RankTime time = {.job = job.name,
                   .rank = rank.number,
                   .host = rank.host,
                   .timing = rank.timing,
                   .timeline = TimelineOfEvents(activity, counts)};
  std::set<int64_t> gpus;
  for (const GpuEvent& event : activity.events) {
    if (!counts(event)) continue;
    if (event.IsProgramKernel()) ++time.launches;
    if (event.gpu != kNullInt) gpus.insert(event.gpu);
  }
  if (gpus.size() < 2) return time;
  for (const int64_t gpu : gpus) {
    time.by_gpu[gpu] = TimelineOfEvents(
        activity, [&](const GpuEvent& event) { return event.gpu == gpu && counts(event); });
  }
  return time;
}

}  // namespace

RankOperators RankOperators::Of(const JobShards& job, const Rank& rank, const Activity& activity,
                                const ProfileOptions& options) {
  RankOperators out = {.weight = job.weight,
                       .time = TimeOf(job, rank, activity, options.include_unlinked)};
  std::shared_ptr<const Device> device;
  if (auto found = DeviceOfRank(options.device, job.arch, rank.gpu); found.ok()) {
    device = std::make_shared<Device>(std::move(found->device));
    out.time.gpu = LabelOfDevice(*device);
    out.time.gpu_doubt = std::move(found->doubt);
  } else {
    out.time.gpu_doubt = MessageOf(found.status());
  }
  Reducer(rank, activity, options, std::move(device), out).Run();
  return out;
}

pb::Timeline TimelineOfEvents(const Activity& activity,
                              const std::function<bool(const GpuEvent&)>& counts) {
  TimelineMeter meter;
  for (const GpuEvent& event : activity.events) {
    if (counts(event)) meter.Add({event.start, event.end}, event.work, event.shard);
  }
  return meter.Finish();
}

}  // namespace purlin
