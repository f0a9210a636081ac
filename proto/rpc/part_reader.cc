#include "proto/rpc/part_reader.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "base/utf8.h"
#include "proto/service.grpc.pb.h"

namespace purlin {
namespace {

// A Progress takes only names that live for ever. A server has a handful; the limits are against
// one that invents them.
const char* LastingStageName(const std::string& stage) {
  constexpr size_t kMaxStages = 100;
  constexpr size_t kMaxStageBytes = 40;
  static std::mutex mutex;  // guards `names`
  static auto& names = *new std::set<std::string>;
  const std::string name = Printable(stage.substr(0, kMaxStageBytes));
  const std::lock_guard lock(mutex);
  if (names.size() >= kMaxStages && !names.contains(name)) return "Working";
  return names.insert(name).first->c_str();
}

}  // namespace

void RelayProgress(const pb::ReportPart::Progress& told, Progress& progress) {
  constexpr int64_t kSteps = 10'000;
  progress.Begin(LastingStageName(told.stage()), kSteps);
  if (told.fraction() > 0)
    progress.Advance(static_cast<int64_t>(std::min(told.fraction(), 1.0) * kSteps));
}

PartReader::PartReader(grpc::ClientContext& context, const Prepare& prepare,
                       std::shared_ptr<Progress> progress)
    : context_(context), progress_(std::move(progress)), reader_(prepare(&queue_)) {
  reader_->StartCall(this);
}

PartReader::~PartReader() {
  if (step_ != Step::kFinished) context_.TryCancel();
  while (step_ != Step::kFinished) {
    if (Poll(std::chrono::seconds(1))) TakePart();
  }
  queue_.Shutdown();
  void* tag = nullptr;
  for (bool ok = false; queue_.Next(&tag, &ok);) {
  }
}

bool PartReader::Poll(std::chrono::milliseconds patience) {
  const auto deadline = std::chrono::system_clock::now() + patience;
  while (step_ != Step::kHasPart && step_ != Step::kFinished) {
    if (step_ == Step::kIdle) {
      reader_->Read(&part_, this);
      step_ = Step::kReading;
    }
    void* tag = nullptr;
    bool ok = false;
    if (queue_.AsyncNext(&tag, &ok, deadline) != grpc::CompletionQueue::GOT_EVENT) return false;
    if (step_ == Step::kFinishing) {
      step_ = Step::kFinished;
    } else if (!ok) {
      reader_->Finish(&status_, this);
      step_ = Step::kFinishing;
    } else if (step_ == Step::kStarting) {
      step_ = Step::kIdle;
    } else if (part_.has_progress()) {
      step_ = Step::kIdle;
      is_queued_ = part_.progress().waiting();
      if (progress_ != nullptr) RelayProgress(part_.progress(), *progress_);
    } else {
      step_ = Step::kHasPart;
    }
  }
  is_queued_ = false;
  return true;
}

std::optional<pb::ReportPart> PartReader::TakePart() {
  if (step_ != Step::kHasPart) return std::nullopt;
  step_ = Step::kIdle;
  return std::move(part_);
}

}  // namespace purlin
