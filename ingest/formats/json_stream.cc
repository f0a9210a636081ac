#include "ingest/formats/json_stream.h"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "base/parallel.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "ingest/formats/json_text.h"
#include "shard/skip_kinds.h"

namespace purlin {
namespace {

constexpr size_t kNone = std::string_view::npos;
// A batch and its parsed form stay in a core's L2 cache.
constexpr size_t kBatchBytes = 128 << 10;
// Enough to see past an element's indentation to its first key.
constexpr size_t kLookAheadBytes = 256;
// Bounds the memory that a lost brace or quote can take. The same as the limit on a line of CSV.
constexpr size_t kMaxValueBytes = 16 << 20;
// Elements are visited by one thread at a time, so more parsers than a few would only wait. The
// value is a judgement.
constexpr size_t kMaxBatchesAtOnce = 8;

// Counts in bytes, which the compiler can do a vector at a time.
int64_t CountLines(std::string_view text) {
  int64_t lines = 0;
  for (size_t at = 0; at < text.size(); at += 224) {
    uint8_t some = 0;
    for (const char c : text.substr(at, 224)) some += c == '\n' ? 1 : 0;
    lines += some;
  }
  return lines;
}

// The unread part of a stream, with simdjson's padding after it.
class Window {
 public:
  explicit Window(ByteStream& stream) : stream_(stream) {}

  // At least `bytes`, unless the stream ends first.
  std::string_view Peek(size_t bytes) {
    if (end_ - start_ < bytes && !ended_) Refill(bytes);
    return {data(), end_ - start_};
  }
  char* data() { return buffer_.data() + start_; }
  void Consume(size_t bytes) {
    AddLines(CountLines({data(), bytes}));
    Take(bytes);
  }
  // The caller counts the lines of what it takes, or puts it back.
  void Take(size_t bytes) {
    start_ += bytes;
    offset_ += bytes;
  }
  void AddLines(int64_t lines) { line_ += lines; }
  void PutBack(std::string_view text) {
    buffer_.insert(buffer_.begin() + start_, text.begin(), text.end());
    end_ += text.size();
    offset_ -= text.size();
  }
  // The next byte that is none of these, or EOF.
  int NextAfter(std::string_view ignored) {
    for (std::string_view text = Peek(1); !text.empty(); text = Peek(1)) {
      const size_t at = text.find_first_not_of(ignored);
      Consume(std::min(at, text.size()));
      if (at != kNone) return static_cast<unsigned char>(text[at]);
    }
    return EOF;
  }

  uint64_t offset() const { return offset_; }
  int64_t line() const { return line_; }
  const absl::Status& status() const { return status_; }

 private:
  void Refill(size_t bytes) {
    const size_t kept = end_ - start_;
    const size_t room = std::max(bytes, kBatchBytes) - kept;
    std::memmove(buffer_.data(), data(), kept);
    buffer_.resize(std::max(buffer_.size(), kept + room + simdjson::SIMDJSON_PADDING));
    const absl::StatusOr<size_t> got = ReadFully(stream_, {buffer_.data() + kept, room});
    status_ = got.status();
    start_ = 0;
    end_ = kept + got.value_or(0);
    ended_ = got.value_or(0) < room;
  }

  ByteStream& stream_;
  std::vector<char> buffer_ = std::vector<char>(1);
  size_t start_ = 0;
  size_t end_ = 0;
  uint64_t offset_ = 0;
  int64_t line_ = 1;
  bool ended_ = false;
  absl::Status status_;
};

std::string_view WithoutSeparators(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(", \t\r\n"), text.size()));
}

// Each element of a valid run of elements in turn. Their texts are found only if asked for.
class ElementOfRun : public JsonValue {
 public:
  explicit ElementOfRun(std::string_view run) : rest_(run) {}

  void Visit(const JsonTarget& target, simdjson::dom::element element) {
    element_ = element;
    ++behind_;
    target.visit(*this);
  }
  const simdjson::dom::element& dom() const override { return element_; }
  std::string_view Text() const override {
    for (; behind_ > 0; --behind_) {
      rest_ = WithoutSeparators(rest_);
      text_ = rest_.substr(0, JsonScanner().Feed(rest_));
      rest_.remove_prefix(text_.size());
    }
    return text_;
  }

 private:
  simdjson::dom::element element_;
  mutable std::string_view rest_;
  mutable std::string_view text_;
  mutable size_t behind_ = 0;
};

// The first key of the object that `text` starts with, in its quotes; else empty.
std::string_view FirstKey(std::string_view text) {
  const size_t open = SkipJsonSpace(text, 1);
  if (!text.starts_with('{') || !text.substr(open).starts_with('"')) return {};
  const size_t close = text.find('"', open + 1);
  return close == kNone ? std::string_view() : text.substr(open, close + 1 - open);
}

// The position of the last byte before `at` that is not white space, if it is `expected`.
size_t FindBefore(std::string_view text, size_t at, char expected) {
  if (at == kNone || at == 0) return kNone;
  const size_t found = text.find_last_not_of(kJsonSpace, at - 1);
  return found != kNone && text[found] == expected ? found : kNone;
}

// Guesses the last comma between elements: the next one opens as the first does.
size_t GuessLastSeparator(std::string_view text) {
  const std::string_view key = FirstKey(text);
  if (key.empty()) return kNone;
  for (size_t at = text.rfind(key); at != kNone && at > 0; at = text.rfind(key, at - 1)) {
    const size_t comma = FindBefore(text, FindBefore(text, at, '{'), ',');
    if (comma != kNone) return comma;
  }
  return kNone;
}

// Whether an array can go on, or end, as `text` does after one of its elements.
bool FollowsElement(std::string_view text) {
  size_t at = SkipJsonSpace(text, 0);
  if (at < text.size() && text[at] == ']') at = SkipJsonSpace(text, at + 1);
  return at == text.size() || text[at] == ',' || text[at] == ']' ||
         (text[at] == '}' && FindBefore(text, at, ']') != kNone);
}

// Where the damaged element that `text` starts with ends: before the next that opens with one of
// `keys`, or failing that, before what looks like the end of the array.
size_t FindEndOfDamage(std::string_view text, std::span<const std::string_view> keys) {
  size_t array_end = kNone;
  int64_t open_arrays = 0;
  for (size_t at = 1; at < text.size(); ++at) {
    if (text[at] == '{' && FindBefore(text, at, ':') == kNone) {
      const std::string_view key = FirstKey(text.substr(at));
      if (key.empty() || std::ranges::find(keys, key) == keys.end()) continue;
      if (FindBefore(text, at, '[') == kNone) return at;
      if (array_end != kNone) break;
    } else if (text[at] == '[') {
      ++open_arrays;
    } else if (text[at] == ']' && open_arrays > 0) {
      --open_arrays;
    } else if (text[at] == ']' && array_end == kNone && FindBefore(text, at, '}') != kNone &&
               FollowsElement(text.substr(at))) {
      array_end = at;
    }
  }
  return array_end;
}

// Copies a run of elements without the unused ones, and returns the size of the copy. An object is
// left out only between two commas that follow objects, where that makes no damage valid.
size_t CopyUsedElements(std::string_view run, const JsonTarget& target, char* out) {
  size_t size = 0;
  size_t copied = 0;
  for (size_t at = run.find('{'); at != kNone; at = run.find('{', at + 1)) {
    if (FindBefore(run, FindBefore(run, at, ','), '}') == kNone) continue;
    while (const size_t length = target.length_of_unused(run.substr(at))) {
      if (!run.substr(at + length).starts_with(',')) break;
      size += run.copy(out + size, at - copied, copied);
      at = copied = SkipJsonSpace(run, at + length + 1);
    }
  }
  return size + run.copy(out + size, run.size() - copied, copied);
}

// A run of an array's elements, up to a guessed separator. If it parses, the guess was right.
struct Batch {
  void Fill(std::string_view elements) {
    size = elements.size();
    text.resize(kBatchBytes + 2 + simdjson::SIMDJSON_PADDING);
    elements.copy(&text[1], size);
  }
  std::string_view run() const { return {&text[1], size}; }

  void Parse(const JsonTarget& target) {
    lines = CountLines(run());
    // Every batch but the first starts with the comma that ended the one before.
    const std::string_view all = WithoutSeparators(run());
    char* first = &text[1 + size - all.size()];
    used = all;
    if (target.length_of_unused != nullptr) {
      sifted.resize(text.size());
      first = &sifted[1];
      used = {first, CopyUsedElements(all, target, first)};
    }
    const char replaced = std::exchange(first[-1], '[');
    first[used.size()] = ']';
    valid = parser.parse(first - 1, used.size() + 2, false).get(elements) == simdjson::SUCCESS;
    first[-1] = replaced;
  }

  std::vector<char> text;  // a spare byte, the run, a spare byte and padding
  size_t size = 0;
  std::vector<char> sifted;  // the same, without unused elements
  std::string_view used;     // what was parsed, in one of the two
  simdjson::dom::parser parser;
  simdjson::dom::array elements;
  bool valid = false;
  int64_t lines = 0;
};

// Hands out the batch that came back last, so that one thread alone keeps reusing a warm one.
class BatchPool {
 public:
  std::unique_ptr<Batch> Get() {
    const std::scoped_lock lock(mutex_);
    if (free_.empty()) return std::make_unique<Batch>();
    std::unique_ptr<Batch> batch = std::move(free_.back());
    free_.pop_back();
    return batch;
  }
  void Return(std::unique_ptr<Batch> batch) {
    const std::scoped_lock lock(mutex_);
    free_.push_back(std::move(batch));
  }

 private:
  std::mutex mutex_;  // guards `free_`
  std::vector<std::unique_ptr<Batch>> free_;
};

class Streamer {
 public:
  Streamer(ByteStream& stream, std::span<const JsonTarget> targets, Skips& skips)
      : window_(stream), targets_(targets), skips_(skips) {}

  absl::Status Run() {
    if (!ReadValue("")) ReportDamage();
    if (cut_) CountSkip(skips_, skips::kCutRecord);
    if (!abandoned_ && window_.NextAfter(kJsonSpace) != EOF) {
      CountSkip(skips_, skips::kDamagedFile, {.line = window_.line()});
    }
    // Reading to the end lets a gzip stream check its sum.
    while (!window_.Peek(1).empty()) window_.Consume(window_.Peek(1).size());
    return window_.status();
  }

 private:
  const JsonTarget* Find(std::string_view path) const {
    const auto found = std::ranges::find(targets_, path, &JsonTarget::path);
    return found == targets_.end() ? nullptr : &*found;
  }
  bool LeadsToTarget(std::string_view prefix) const {
    return std::ranges::any_of(targets_, [&](const auto& t) { return t.path.starts_with(prefix); });
  }
  void ReportDamage() {
    if (!cut_) CountSkip(skips_, skips::kMalformedRecord, {.line = window_.line()});
  }

  // The Read functions return false if they lost their place in the document.
  bool ReadValue(const std::string& path) {
    const int next = window_.NextAfter(kJsonSpace);
    const JsonTarget* target = Find(path);
    if (target != nullptr && target->visit) return ReadWhole(*target);
    const std::string members = path.empty() ? "" : path + ".";
    bool intact = false;
    if (next == '{' && LeadsToTarget(members)) {
      intact = ReadMembers(members);
    } else if (next == '[' && LeadsToTarget(path + "[]")) {
      intact = ReadElements(path + "[]");
    } else {
      intact = SkipValue();
    }
    if (target != nullptr && target->on_end) target->on_end();
    return intact;
  }

  bool SkipValue() {
    JsonScanner scanner;
    while (scanner.state() == JsonScanner::State::kNeedsMore) {
      const std::string_view text = window_.Peek(1);
      if (text.empty()) {
        cut_ = true;
        return false;
      }
      window_.Consume(scanner.Feed(text));
    }
    return scanner.state() == JsonScanner::State::kDone;
  }

  bool GiveUpOnValue() {
    SkipValue();
    return false;
  }

  // For a value that could not be measured. If it ends well after all, it was only too long.
  bool SkipLongValue() {
    const int64_t line = window_.line();
    if (!SkipValue()) return false;
    CountSkip(skips_, skips::kMalformedRecord,
              {.line = line,
               .detail = StrCat("it is longer than the limit of ", kMaxValueBytes >> 20, " MiB")});
    return true;
  }

  // The length of the value that comes next, or kNone if that cannot be told.
  size_t MeasureValue() {
    JsonScanner scanner;
    size_t length = 0;
    while (scanner.state() == JsonScanner::State::kNeedsMore) {
      const std::string_view text =
          window_.Peek(std::min(2 * length + 1, kMaxValueBytes)).substr(0, kMaxValueBytes);
      if (text.size() == length) return kNone;
      length += scanner.Feed(text.substr(length));
    }
    return scanner.state() == JsonScanner::State::kDone ? length : kNone;
  }

  bool Visit(const JsonTarget& target, std::string_view text, bool padded) {
    simdjson::dom::element element;
    if (parser_.parse(text.data(), text.size(), !padded).get(element) != simdjson::SUCCESS) {
      return false;
    }
    ElementOfRun(text).Visit(target, element);
    return true;
  }

  void VisitDamaged(const JsonTarget& target, size_t length) {
    std::string_view text(window_.data(), length);
    text = text.substr(0, text.find_last_not_of(", \t\r\n") + 1);
    const bool mended =
        MendJson(text, [&](const std::string& valid) { return Visit(target, valid, false); });
    const SkipKind& repair = IsValidUtf8(text) ? skips::kUnescapedName : skips::kUndecodableText;
    CountSkip(skips_, mended ? repair : skips::kMalformedRecord, {.line = window_.line()});
    window_.Consume(length);
  }

  bool ReadWhole(const JsonTarget& target) {
    const size_t length = MeasureValue();
    if (length == kNone) return SkipLongValue();
    if (Visit(target, {window_.data(), length}, true)) {
      window_.Consume(length);
    } else {
      VisitDamaged(target, length);
    }
    return true;
  }

  bool ReadMembers(const std::string& prefix) {
    window_.Consume(1);
    while (true) {
      const int next = window_.NextAfter(", \t\r\n");
      if (next == '}') {
        window_.Consume(1);
        return true;
      }
      cut_ = cut_ || next == EOF;
      if (next == '"' && ReadMember(prefix)) continue;
      if (cut_ || abandoned_) return false;
      ReportDamage();
      const int64_t line = window_.line();
      if (!SeekWantedKey(prefix)) {
        CountSkip(skips_, skips::kDamagedFile, {.line = line});
        abandoned_ = true;
        return true;
      }
    }
  }

  bool ReadMember(const std::string& prefix) {
    const size_t length = MeasureValue();
    if (length == kNone) return GiveUpOnValue();
    const std::string path = StrCat(prefix, std::string_view(window_.data() + 1, length - 2));
    window_.Consume(length);
    const int next = window_.NextAfter(kJsonSpace);
    cut_ = cut_ || next == EOF;
    if (next != ':') return false;
    window_.Consume(1);
    return ReadValue(path);
  }

  // Moves on to the next key that leads to a target, after damage among an object's members.
  bool SeekWantedKey(const std::string& prefix) {
    while (true) {
      const std::string_view text = window_.Peek(kBatchBytes);
      size_t first = kNone;
      for (const JsonTarget& target : targets_) {
        if (!target.path.starts_with(prefix)) continue;
        const std::string_view rest = target.path.substr(prefix.size());
        const std::string_view key = rest.substr(0, rest.find_first_of(".["));
        if (!key.empty()) first = std::min(first, text.find(StrCat("\"", key, "\"")));
      }
      if (first == kNone && text.size() < kBatchBytes) return false;
      window_.Consume(first == kNone ? text.size() - kLookAheadBytes : first);
      if (first != kNone) return true;
    }
  }

  bool ReadElements(const std::string& path) {
    window_.Consume(1);
    const JsonTarget* target = Find(path);
    std::string usual_key;
    uint64_t singly_until = 0;
    while (true) {
      const int next = window_.NextAfter(", \t\r\n");
      if (next == ']' && FollowsElement(window_.Peek(kLookAheadBytes))) {
        window_.Consume(1);
        return true;
      }
      cut_ = cut_ || next == EOF;
      if (cut_ || abandoned_) return abandoned_;
      if (target == nullptr || !target->visit) {
        if (!ReadValue(path)) return false;
      } else if (window_.offset() >= singly_until) {
        ReadBatches(*target, usual_key);
        singly_until = window_.offset() + kBatchBytes;
      } else if (!ReadElement(*target, usual_key)) {
        return false;
      }
    }
  }

  // Parses batches on all cores and visits them in order, up to the first that is not valid: at
  // damage, or at the array's end. That one and those cut after it go back to the window.
  void ReadBatches(const JsonTarget& target, std::string& usual_key) {
    Pipeline pipeline = {.window = std::min(2 * ThreadCount(), kMaxBatchesAtOnce)};
    std::vector<std::unique_ptr<Batch>> slots(pipeline.window);
    std::atomic<bool> failed = false;
    std::string unused;
    pipeline.take = [&](size_t item) {
      if (failed) return false;
      const std::string_view text = window_.Peek(kBatchBytes).substr(0, kBatchBytes);
      const size_t length = GuessLastSeparator(WithoutSeparators(text));
      if (length == kNone) return false;
      const size_t end = text.size() - WithoutSeparators(text).size() + length;
      (slots[item % slots.size()] = batches_.Get())->Fill(text.substr(0, end));
      window_.Take(end);
      return true;
    };
    pipeline.work = [&](size_t item) {
      slots[item % slots.size()]->Parse(target);
      return absl::OkStatus();
    };
    int64_t lines = 0;
    pipeline.finish = [&](size_t item) {
      std::unique_ptr<Batch> batch = std::move(slots[item % slots.size()]);
      if (failed || !batch->valid) {
        failed = true;
        unused += batch->run();
      } else {
        usual_key = FirstKey(WithoutSeparators(batch->run()));
        ElementOfRun run(batch->used);
        for (const simdjson::dom::element element : batch->elements) run.Visit(target, element);
        lines += batch->lines;
      }
      batches_.Return(std::move(batch));
      return absl::OkStatus();
    };
    RunPipeline(pipeline).IgnoreError();  // no step fails
    window_.AddLines(lines);
    window_.PutBack(unused);
  }

  bool ReadElement(const JsonTarget& target, std::string& usual_key) {
    const size_t length = MeasureValue();
    if (length != kNone) {
      const std::string_view text = window_.Peek(length + kLookAheadBytes);
      // Where a comma is lost, the next element starts at once.
      const std::string_view rest = text.substr(SkipJsonSpace(text, length));
      if (FollowsElement(rest) || !FirstKey(rest).empty()) {
        if (Visit(target, text.substr(0, length), true)) {
          usual_key = FirstKey(text);
          window_.Consume(length);
        } else {
          VisitDamaged(target, length);
        }
        return true;
      }
    }
    for (size_t bytes = 4096; bytes <= kMaxValueBytes; bytes *= 4) {
      const std::string_view text = window_.Peek(bytes).substr(0, bytes);
      const std::array<std::string_view, 2> keys = {usual_key, FirstKey(text)};
      const size_t end = FindEndOfDamage(text, keys);
      const bool is_all = text.size() < bytes;
      if (end != kNone && (is_all || end + kLookAheadBytes < text.size())) {
        VisitDamaged(target, end);
        return true;
      }
      if (is_all) {
        window_.Consume(text.size());
        cut_ = true;
        return false;
      }
    }
    const int64_t line = window_.line();
    if (length == kNone && SkipLongValue()) return true;
    // The rest of the array is lost, even if a later key is found.
    if (!cut_) CountSkip(skips_, skips::kDamagedFile, {.line = line});
    return false;
  }

  Window window_;
  std::span<const JsonTarget> targets_;
  Skips& skips_;
  simdjson::dom::parser parser_;
  BatchPool batches_;
  bool cut_ = false;        // the stream ended within a value
  bool abandoned_ = false;  // after damage, nothing that is wanted follows
};

}  // namespace

absl::Status StreamJson(ByteStream& stream, std::span<const JsonTarget> targets, Skips& skips) {
  return Streamer(stream, targets, skips).Run();
}

}  // namespace purlin
