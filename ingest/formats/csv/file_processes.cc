#include "ingest/formats/csv/file_processes.h"

#include "ingest/formats/application.h"
#include "ingest/paths.h"
#include "shard/skip_kinds.h"

namespace purlin {
namespace {

// Each process costs memory. A file whose dispatch ids start again more often than this is taken to
// have no usable ids. The value is a judgement: more ranks than anyone joins into one file.
constexpr size_t kMaxProcesses = 1 << 14;

}  // namespace

bool FileProcesses::Process::Has(int64_t id) const {
  if (id > highest_id) return false;
  const auto word = ids.find(id >> 6);
  return word != ids.end() && (word->second >> (id & 63) & 1) != 0;
}

void FileProcesses::Process::Note(int64_t id) {
  if (id != kNullInt) {
    if (last_id == kNullInt || id >> 6 != last_id >> 6) last_word = &ids[id >> 6];
    *last_word |= uint64_t{1} << (id & 63);
  }
  highest_id = std::max(highest_id, id);
  last_id = id;
}

void FileProcesses::Number(BatchTexts& texts) {
  while (texts.in_file.size() < texts.own.size()) {
    texts.in_file.push_back(texts_.Intern(texts.own[texts.in_file.size()]));
  }
}

size_t FileProcesses::Start(const LaunchRow& launch, const Name& name) {
  if (processes_.size() == kMaxProcesses) return kMaxProcesses - 1;
  ShardWriter& shard = context_.NewShard(info_.role());
  pb::ShardInfo& info = shard.info();
  info = info_;
  info.set_gpu_ordinals(launch.gpu_is_ordinal);
  if (launch.process_id != kNullInt) info.set_process_id(launch.process_id);
  const std::string& application = texts_[std::get<0>(name)];
  if (const std::optional<int> rank = RankInPath(application)) {
    info.set_rank(*rank);
  } else if (!application.empty()) {
    SetProperty(*info.mutable_properties(), kApplicationProperty, application);
  }
  processes_.emplace_back(shard);
  return processes_.size() - 1;
}

size_t FileProcesses::ProcessOf(const LaunchRow& launch, const Name& name, int64_t section) {
  auto found = names_.find(name);
  if (found == names_.end()) {
    found = names_.emplace(name, UnnamedProcesses{Start(launch, name), section}).first;
  }
  UnnamedProcesses& namesakes = found->second;
  if (!may_be_joined_) return namesakes.latest;

  const int64_t id = launch.record.dispatch;
  const int64_t thread = launch.record.thread;
  size_t& choice = namesakes.by_thread.try_emplace(thread, namesakes.latest).first->second;
  const Process& known = processes_[choice];
  // With no ids, only a second header shows where another file began.
  const bool restarts = id == kNullInt
                            ? section != namesakes.section
                            : known.Has(id) && (id != known.last_id || thread != known.last_thread);
  namesakes.section = section;
  if (restarts) {
    if (id == kNullInt || processes_[namesakes.latest].Has(id))
      namesakes.latest = Start(launch, name);
    choice = namesakes.latest;
    joined_ = true;
  }
  Process& process = processes_[choice];
  process.Note(id);
  process.last_thread = thread;
  return choice;
}

FileProcesses::Place FileProcesses::Add(const LaunchRow& launch, const BatchTexts& texts,
                                        int64_t section) {
  const Name name = {texts.in_file[launch.application], texts.in_file[launch.guid],
                     launch.process_id};
  const size_t index = ProcessOf(launch, name, section);
  Process& process = processes_[index];
  LaunchRecord record = launch.record;
  const auto [kernel, is_new] = process.kernels.try_emplace(texts.in_file[launch.kernel]);
  if (is_new) kernel->second = process.launches.InternKernel(texts_[kernel->first]);
  record.kernel = kernel->second;
  process.launches.Add(record);
  process.rounded |= launch.rounded;
  return {index, process.rows++};
}

void FileProcesses::Finish(const Skips& skips) {
  ShardWriter& first = processes_.empty() ? context_.NewShard(pb::ShardInfo::CONTEXT) : shard(0);
  Skips& kept = *first.info().mutable_skips();
  for (const pb::Skip& skip : skips) AddSkip(kept, skip);
  if (joined_) CountSkip(kept, skips::kConcatenated);
  if (processes_.empty() && skips.empty()) {
    CountSkip(kept, skips::kUnreadableFile, {.detail = "it has a header but no rows"});
  }
  for (const Process& process : processes_) {
    if (process.rounded)
      CountSkip(*process.shard.info().mutable_skips(), skips::kRoundedTimestamps);
  }
}

}  // namespace purlin
