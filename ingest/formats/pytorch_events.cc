#include "ingest/formats/pytorch_events.h"

#include <absl/strings/ascii.h>
#include <simdjson.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <utility>

#include "base/key_table.h"
#include "gpu/kernel_names.h"
#include "ingest/formats/json_text.h"
#include "shard/host_schema.h"
#include "shard/skip_kinds.h"

namespace purlin {
namespace {

using Element = simdjson::dom::element;
using Field = std::optional<Element>;

enum class Category {
  kIgnored,
  kOperator,
  kCall,
  kRange,
  kKernel,
  kCopy,
  kFill,
  kFrame,
  kInstant,
  kWait
};

// The capitalised names are those of PyTorch 1.
constexpr KeyTable<Category> kCategories = {
    {"python_function", Category::kFrame},
    {"cpu_op", Category::kOperator},
    {"cuda_runtime", Category::kCall},
    {"cuda_driver", Category::kCall},
    {"user_annotation", Category::kRange},
    {"kernel", Category::kKernel},
    {"gpu_memcpy", Category::kCopy},
    {"gpu_memset", Category::kFill},
    {"cpu_instant_event", Category::kInstant},
    {"cuda_sync", Category::kWait},
    {"Operator", Category::kOperator},
    {"Runtime", Category::kCall},
    {"Kernel", Category::kKernel},
    {"Memcpy", Category::kCopy},
    {"Memset", Category::kFill},
};

// The only arguments that are kept.
struct Arguments {
  Field correlation, external_id, sequence, dims, strides, types, values, kernel;
  Field device, stream, grid, block, registers, shared_memory, bytes;
  Field collective, element_type, elements_in, elements_out, group, group_size, group_ranks;
  Field peer, awaited_stream, record_correlation;
};

constexpr KeyTable<Field Arguments::*> kArguments = {
    {"External id", &Arguments::external_id},
    {"correlation", &Arguments::correlation},
    {"Sequence number", &Arguments::sequence},
    {"Input Dims", &Arguments::dims},
    {"Input Strides", &Arguments::strides},
    {"Input type", &Arguments::types},
    {"Concrete Inputs", &Arguments::values},
    {"kernel", &Arguments::kernel},
    {"device", &Arguments::device},
    {"stream", &Arguments::stream},
    {"grid", &Arguments::grid},
    {"block", &Arguments::block},
    {"registers per thread", &Arguments::registers},
    {"shared memory", &Arguments::shared_memory},
    {"bytes", &Arguments::bytes},
    {"Collective name", &Arguments::collective},
    {"dtype", &Arguments::element_type},
    {"In msg nelems", &Arguments::elements_in},
    {"Out msg nelems", &Arguments::elements_out},
    {"Process Group Name", &Arguments::group},
    {"Group size", &Arguments::group_size},
    {"Process Group Ranks", &Arguments::group_ranks},
    {"Src Rank", &Arguments::peer},
    {"Dst Rank", &Arguments::peer},
    {"wait_on_stream", &Arguments::awaited_stream},
    {"wait_on_cuda_event_record_corr_id", &Arguments::record_correlation},
    {"external id", &Arguments::external_id},
    {"Input dims", &Arguments::dims},
};

std::string_view TextOf(const Field& field) {
  std::string_view text;
  return field && field->get(text) == simdjson::SUCCESS ? text : std::string_view();
}

// A script that rewrote the trace may have turned 8 into 8.0.
std::optional<int64_t> WholeNumber(Element element) {
  if (element.is_int64()) return element.get_int64().value_unsafe();
  if (!element.is_double()) return std::nullopt;
  const double real = element.get_double().value_unsafe();
  if (std::abs(real) > 0x1p53 || real != std::floor(real)) return std::nullopt;
  return static_cast<int64_t>(real);
}

// Some versions write numbers as strings, and "stream 7" for a stream.
int64_t IntegerOf(const Field& field) {
  if (!field) return kNullInt;
  if (field->is_int64()) return field->get_int64().value_unsafe();
  if (const std::optional<int64_t> whole = WholeNumber(*field)) return *whole;
  const std::string_view text = TextOf(field);
  return ParseInt(text.substr(text.rfind(' ') + 1)).value_or(kNullInt);
}

int64_t FirstKnown(int64_t first, int64_t second) { return first != kNullInt ? first : second; }

int64_t Nanoseconds(int64_t whole_microseconds, double fraction) {
  constexpr int64_t kMost = INT64_MAX / 2000;
  if (whole_microseconds > kMost || whole_microseconds < -kMost) return kNullInt;
  return whole_microseconds * 1000 + std::llround(fraction * 1000);
}

int64_t ParseMicroseconds(std::string_view text) {
  const size_t point = std::min(text.find('.'), text.size());
  const std::optional<int64_t> whole = ParseInt(text.substr(0, point));
  const std::optional<double> fraction = ParseDouble(StrCat("0", text.substr(point)));
  if (!whole || !fraction || *fraction >= 1) return kNullInt;
  return Nanoseconds(*whole, text.starts_with('-') ? -*fraction : *fraction);
}

// The digits of a member's number, as they were written.
std::string_view NumberText(std::string_view object, std::string_view key) {
  const size_t at = object.find(':', object.find(StrCat("\"", key, "\"")));
  if (at == std::string_view::npos) return {};
  const std::string_view rest = object.substr(SkipJsonSpace(object, at + 1));
  return rest.substr(0, rest.find_first_of(",} \t\r\n"));
}

int64_t TimeOf(const Field& field, const JsonValue& event, std::string_view key) {
  // Below 2^43 microseconds, a double still tells nanoseconds apart.
  constexpr double kExactBelow = 8.7e12;
  int64_t whole = 0;
  double value = 0;
  if (!field) return kNullInt;
  if (field->get(whole) == simdjson::SUCCESS) return Nanoseconds(whole, 0);
  if (field->get(value) != simdjson::SUCCESS) return ParseMicroseconds(TextOf(field));
  if (std::abs(value) >= kExactBelow) {
    const int64_t exact = ParseMicroseconds(NumberText(event.Text(), key));
    if (exact != kNullInt || std::abs(value) > 1e17) return exact;
  }
  whole = static_cast<int64_t>(value);
  return Nanoseconds(whole, value - static_cast<double>(whole));
}

std::array<int64_t, 3> ExtentsOf(const Field& field) {
  std::array<int64_t, 3> extents = {kNullInt, kNullInt, kNullInt};
  simdjson::dom::array list;
  if (!field || field->get(list) != simdjson::SUCCESS || list.size() != 3) return extents;
  size_t axis = 0;
  for (const Element element : list) {
    const int64_t extent = IntegerOf(element);
    extents[axis++] = extent > 0 ? extent : kNullInt;
  }
  return extents;
}

// Writes a value as simdjson::minify does, but without allocating for lists of sizes and names.
class CompactText {
 public:
  // Valid until the next call.
  std::string_view Of(Element value) {
    const char* const end = Append(value, bytes_.data());
    return {bytes_.data(), end};
  }

 private:
  static constexpr size_t kMostDigits = 20;

  // Gives `at` again, with room for so many bytes.
  char* Room(char* at, size_t bytes) {
    const size_t used = at - bytes_.data();
    const size_t needed = used + bytes;
    if (bytes_.size() < needed) bytes_.resize(2 * needed);
    return &bytes_[used];
  }

  [[gnu::flatten]] char* AppendList(simdjson::dom::array list, char* at) {
    char separator = '[';
    for (const Element element : list) {
      at = Room(at, kMostDigits + 1);
      *at++ = std::exchange(separator, ',');
      at = element.is_int64()
               ? std::to_chars(at, at + kMostDigits, element.get_int64().value_unsafe()).ptr
               : Append(element, at);
    }
    at = Room(at, 2);
    if (separator == '[') *at++ = '[';
    *at++ = ']';
    return at;
  }

  [[gnu::noinline]] char* Append(Element value, char* at) {
    if (value.is_array()) return AppendList(value.get_array().value_unsafe(), at);
    if (value.is_string()) {
      const std::string_view text = value.get_string().value_unsafe();
      char* out = at = Room(at, text.size() + 2);
      bool needs_escape = false;
      *out++ = '"';
      for (const char c : text) {
        needs_escape |= static_cast<unsigned char>(c) < ' ' || c == '"' || c == '\\';
        *out++ = c;
      }
      *out++ = '"';
      if (!needs_escape) return out;
    } else if (const std::optional<int64_t> whole = WholeNumber(value)) {
      at = Room(at, kMostDigits);
      return std::to_chars(at, at + kMostDigits, *whole).ptr;
    }
    const std::string text = simdjson::minify(value);
    return std::ranges::copy(text, Room(at, text.size())).out;
  }

  std::vector<char> bytes_;
};

int64_t InternField(ShardWriter& shard, const Field& field) {
  if (!field || field->is_null()) return kNullInt;
  if (field->is_string()) return shard.Intern(TextOf(field));
  thread_local CompactText text;
  return shard.Intern(text.Of(*field));
}

Field MemberOf(const Field& object, std::string_view key) {
  Element found;
  return object && (*object)[key].get(found) == simdjson::SUCCESS ? Field(found) : std::nullopt;
}

// The id of a process or thread, or a negative number that stands for its name.
int64_t NumberOrName(ShardWriter& shard, const Field& field) {
  const int64_t number = IntegerOf(field);
  return number != kNullInt ? number : -1 - shard.Intern(TextOf(field));
}

bool IsCaptureLabel(std::string_view name) {
  return name.starts_with("capture_") && name.size() > 8 && absl::ascii_isdigit(name[8]);
}

}  // namespace

// The members of an event, found in one pass over it.
struct TraceEventMembers {
  [[gnu::flatten]] explicit TraceEventMembers(Element event) {
    if (!event.is_object()) return;
    const simdjson::dom::object members = event.get_object().value_unsafe();
    for (const auto [key, member] : members) {
      if (key == "ph") phase = member;
      if (key == "cat") stated_category = member;
      if (key == "name") name = TextOf(member);
      if (key == "pid") process = member;
      if (key == "tid") thread = member;
      if (key == "ts") start = member;
      if (key == "dur") duration = member;
      if (key == "args") args = member;
    }
  }

  // PyTorch 1 gives its memory events no category.
  Category category() const {
    if (stated_category) return kCategories.Find(TextOf(stated_category));
    return name == "[memory]" ? Category::kInstant : Category::kIgnored;
  }

  std::string_view name;
  Field phase, stated_category, process, thread, start, duration, args;
};

std::optional<EventOrigin> OriginOfEvent(const JsonValue& value) {
  const TraceEventMembers event(value.dom());
  const Category category = event.category();
  const std::string_view name = event.name;
  if (category == Category::kIgnored && name != "process_name") return std::nullopt;
  const Field& process = event.process;
  const Field& args = event.args;
  EventOrigin origin;
  origin.process =
      process && process->is_string() ? std::string(TextOf(process)) : StrCat(IntegerOf(process));
  if (category == Category::kIgnored) {
    origin.kind = EventOrigin::Kind::kProcessName;
    origin.name = TextOf(MemberOf(args, "name"));
    return origin;
  }
  origin.is_detail =
      category == Category::kFrame || category == Category::kInstant || category == Category::kWait;
  if (category == Category::kKernel || category == Category::kCopy || category == Category::kFill ||
      category == Category::kWait) {
    origin.kind = EventOrigin::Kind::kGpu;
    origin.device = IntegerOf(MemberOf(args, "device"));
  } else if (category == Category::kCall && Contains(name, "Launch")) {
    origin.kind = EventOrigin::Kind::kLaunchCall;
  }
  origin.thread = IntegerOf(event.thread);
  origin.correlation = IntegerOf(MemberOf(args, "correlation"));
  origin.original_process = IntegerOf(MemberOf(args, "pid_raw"));
  if (origin.original_process != kNullInt) origin.rank = IntegerOf(MemberOf(args, "rank"));
  return origin;
}

struct PytorchEvents::Event {
  std::string_view name;
  Field process;
  Field thread;
  int64_t start = kNullInt;
  int64_t end = kNullInt;
  Arguments args;

  int64_t Correlation() const {
    return FirstKnown(IntegerOf(args.correlation), IntegerOf(args.external_id));
  }
  int64_t Device() const { return FirstKnown(IntegerOf(args.device), IntegerOf(process)); }
  int64_t Stream() const { return FirstKnown(IntegerOf(args.stream), IntegerOf(thread)); }
};

void PytorchEvents::Add(const JsonValue& value) {
  if (!value.dom().is_object()) {
    CountSkip(*shard_.info().mutable_skips(), skips::kMalformedRecord);
    return;
  }
  const TraceEventMembers members(value.dom());
  const Category category = members.category();
  if (category == Category::kIgnored) return;
  if (category == Category::kFrame) return AddFrame(members, value);
  if (category == Category::kInstant) return AddMemory(members);
  if (members.phase && TextOf(members.phase) != "X") return;

  Event event = {.name = members.name, .process = members.process, .thread = members.thread};
  if (members.args && members.args->is_object()) {
    const simdjson::dom::object arguments = members.args->get_object().value_unsafe();
    for (const auto [name, argument] : arguments) {
      if (const auto field = kArguments.Find(name)) event.args.*field = argument;
    }
  }
  if (category == Category::kWait) return AddWait(event);
  event.start = TimeOf(members.start, value, "ts");
  const int64_t length = TimeOf(members.duration, value, "dur");
  if (event.start != kNullInt && length != kNullInt) event.end = event.start + length;

  NoteMergeSigns(event, category == Category::kKernel || category == Category::kCopy ||
                            category == Category::kFill);
  if (event.name.empty()) {
    CountSkip(*shard_.info().mutable_skips(), skips::kMalformedRecord);
  } else if (category == Category::kKernel) {
    AddKernel(event);
  } else if (category == Category::kCopy || category == Category::kFill) {
    AddCopy(event, category == Category::kCopy ? CopyKind::kCopy : CopyKind::kFill);
  } else if (category == Category::kCall) {
    AddSpan(event, SpanKind::kCall);
  } else {
    // PyTorch 1 files annotations with the operators.
    const bool is_range = category == Category::kRange || event.name.starts_with("ProfilerStep#");
    AddSpan(event, is_range ? SpanKind::kRange : SpanKind::kOperator);
  }
}

void PytorchEvents::NoteMergeSigns(const Event& event, bool on_gpu) {
  const bool is_text = event.process && event.process->is_string();
  const int64_t process =
      is_text ? -1 - shard_.Intern(TextOf(event.process)) : IntegerOf(event.process);
  if (on_gpu) {
    merge_signs_.AddGpuEvent(process, process == event.Device());
  } else {
    merge_signs_.AddHostEvent(process);
  }
}

// The thread's own number, unless it has none or another process has a thread of that number.
int64_t PytorchEvents::ThreadOf(const Event& event) {
  const int64_t thread = NumberOrName(shard_, event.thread);
  const auto [entry, is_new] =
      threads_.try_emplace({NumberOrName(shard_, event.process), thread}, thread);
  if (is_new) entry->second ^= processes_with_thread_[thread]++ << 40;
  if (process_ == kNullInt) process_ = IntegerOf(event.process);
  return entry->second;
}

CollectiveRecord PytorchEvents::CollectiveOf(const Event& event) {
  const Arguments& args = event.args;
  return {.name = InternField(shard_, args.collective),
          .element_type = InternField(shard_, args.element_type),
          .elements_in = IntegerOf(args.elements_in),
          .elements_out = IntegerOf(args.elements_out),
          .group = InternField(shard_, args.group),
          .group_size = IntegerOf(args.group_size),
          .group_ranks = InternField(shard_, args.group_ranks),
          .peer = IntegerOf(args.peer)};
}

void PytorchEvents::AddSpan(const Event& event, SpanKind kind) {
  if (event.end == kNullInt || event.end < event.start) {
    CountSkip(*shard_.info().mutable_skips(), skips::kMalformedRecord, {.detail = event.name});
    return;
  }
  const Arguments& args = event.args;
  const bool is_call = kind == SpanKind::kCall;
  const int64_t name = shard_.Intern(event.name);
  const int64_t thread = ThreadOf(event);
  if (kind != SpanKind::kRange) frames_.NoteSpan(thread, event.start);
  const int64_t row = trace_.AddSpan({
      .kind = kind,
      .name = name,
      .thread = thread,
      .start = event.start,
      .end = event.end,
      .correlation = is_call ? event.Correlation() : kNullInt,
      .sequence = IntegerOf(args.sequence),
      .dims = InternField(shard_, args.dims),
      .strides = InternField(shard_, args.strides),
      .types = InternField(shard_, args.types),
      .values = InternField(shard_, args.values),
      .kernel = is_call && args.kernel ? shard_.Intern(WithoutDescriptorSuffix(TextOf(args.kernel)))
                                       : kNullInt,
      .external_id = kind == SpanKind::kRange ? kNullInt : IntegerOf(args.external_id),
  });
  if (args.collective) {
    CollectiveRecord collective = CollectiveOf(event);
    collective.span_row = row;
    trace_.AddCollective(collective);
  }
  if (kind == SpanKind::kRange && event.name.starts_with("ProfilerStep#")) {
    merge_signs_.AddStep(name, event.start, event.end);
  }
  if (is_call) {
    merge_signs_.AddCall(IntegerOf(args.correlation), name);
    captures_ = captures_ || Contains(event.name, "StreamBeginCapture");
    replays_ = replays_ || Contains(event.name, "GraphLaunch");
    if (event.name == "hipExtModuleLaunchKernel" || event.name == "hipHccModuleLaunchKernel") {
      grids_in_work_items_.insert(event.Correlation());
    }
  }
  if (kind == SpanKind::kRange && IsCaptureLabel(event.name)) has_capture_label_ = true;
}

// Most of a trace may pass through here, so nothing is looked up before it is needed.
void PytorchEvents::AddFrame(const TraceEventMembers& event, const JsonValue& value) {
  const int64_t length = TimeOf(event.duration, value, "dur");
  if (!PytorchFrames::IsCandidate(event.name, length)) return;
  const int64_t start = TimeOf(event.start, value, "ts");
  if (start == kNullInt) return;
  frames_.Add({NumberOrName(shard_, event.process), NumberOrName(shard_, event.thread)}, event.name,
              start, length);
}

void PytorchEvents::AddMemory(const TraceEventMembers& event) {
  if (event.name != "[memory]") return;
  const Field& args = event.args;
  const int64_t gpu = IntegerOf(MemberOf(args, "Device Id"));
  const int64_t allocated = IntegerOf(MemberOf(args, "Total Allocated"));
  // Type 0 is the CPU.
  if (gpu < 0 || allocated < 0 || IntegerOf(MemberOf(args, "Device Type")) == 0) return;
  auto& [peak_allocated, peak_reserved] =
      memory_peaks_.try_emplace(gpu, kNullInt, kNullInt).first->second;
  peak_allocated = std::max(peak_allocated, allocated);
  const int64_t reserved = IntegerOf(MemberOf(args, "Total Reserved"));
  if (reserved >= 0) peak_reserved = std::max(peak_reserved, reserved);
}

void PytorchEvents::AddWait(const Event& event) {
  // Kineto writes -1 for what it does not know, in some versions as an unsigned number.
  const auto known = [](int64_t id) { return id < 0 || id == UINT32_MAX ? kNullInt : id; };
  if (waits_ == nullptr) waits_ = &AddWaitTable(shard_);
  waits_->AddRow({IntegerOf(event.args.correlation), known(event.Device()), known(event.Stream()),
                  known(IntegerOf(event.args.awaited_stream)),
                  known(IntegerOf(event.args.record_correlation))});
}

void PytorchEvents::AddKernel(const Event& event) {
  if (event.args.collective) {
    collectives_.push_back(CollectiveOf(event));
    collectives_.back().launch_row = static_cast<int64_t>(launches_.size());
  }
  const auto [grid_x, grid_y, grid_z] = ExtentsOf(event.args.grid);
  const auto [block_x, block_y, block_z] = ExtentsOf(event.args.block);
  launches_.push_back({.kernel = shard_.Intern(WithoutDescriptorSuffix(event.name)),
                       .start = event.start,
                       .end = event.end,
                       .gpu = event.Device(),
                       .stream = event.Stream(),
                       .correlation = event.Correlation(),
                       .grid_x = grid_x,
                       .grid_y = grid_y,
                       .grid_z = grid_z,
                       .workgroup_x = block_x,
                       .workgroup_y = block_y,
                       .workgroup_z = block_z,
                       .lds = IntegerOf(event.args.shared_memory),
                       .vgprs = IntegerOf(event.args.registers)});
  merge_signs_.AddKernel(IntegerOf(event.args.correlation), event.Device());
  if (event.Device() != kNullInt) devices_.insert(event.Device());
}

void PytorchEvents::AddCopy(const Event& event, CopyKind kind) {
  copies_.push_back({.kind = kind,
                     .name = shard_.Intern(event.name),
                     .start = event.start,
                     .end = event.end,
                     .gpu = event.Device(),
                     .stream = event.Stream(),
                     .correlation = event.Correlation(),
                     .bytes = IntegerOf(event.args.bytes)});
}

void PytorchEvents::WriteHostTables() {
  frames_.Write(threads_, shard_);
  if (memory_peaks_.empty()) return;
  TableWriter& table = shard_.AddTable(
      schema::kMemory, {{schema::kGpu}, {schema::kPeakAllocated}, {schema::kPeakReserved}});
  for (const auto& [gpu, peaks] : memory_peaks_) table.AddRow({gpu, peaks.first, peaks.second});
}

void PytorchEvents::WriteGpuEvents() {
  LaunchWriter writer(shard_);
  for (LaunchRecord& launch : launches_) {
    if (!grids_in_work_items_.contains(launch.correlation)) {
      launch.grid_x = MultiplySizes(launch.grid_x, launch.workgroup_x);
      launch.grid_y = MultiplySizes(launch.grid_y, launch.workgroup_y);
      launch.grid_z = MultiplySizes(launch.grid_z, launch.workgroup_z);
    }
    writer.Add(launch);
  }
  for (const CopyRecord& copy : copies_) trace_.AddCopy(copy);
  for (const CollectiveRecord& collective : collectives_) trace_.AddCollective(collective);
}

}  // namespace purlin
