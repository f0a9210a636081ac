#include "gateway/http/changes.h"

#include <algorithm>
#include <array>

#include "base/json_writer.h"
#include "base/numbers.h"
#include "commands/bundle_weights.h"
#include "proto/capture_limits.h"
#include "proto/names.h"

namespace purlin {
namespace {

constexpr const char* kNoAnswer = "{}";

absl::Status CheckAllTaken(const Parameters& left, std::string_view usage) {
  return left.empty() ? absl::OkStatus() : InvalidArgument("%s, not '%s'", usage, left[0].first);
}

// For each job, its weight, unless that is empty or "auto".
absl::StatusOr<std::vector<std::optional<double>>> ParseWeights(std::span<const std::string> texts,
                                                                std::span<const std::string> jobs) {
  if (!texts.empty() && texts.size() != jobs.size())
    return InvalidArgument("give a weight for every job, or for none");
  std::vector<std::optional<double>> weights(jobs.size());
  for (size_t i = 0; i < texts.size(); ++i) {
    if (texts[i].empty() || texts[i] == "auto") continue;
    weights[i] = ParseDouble(texts[i]);
    if (!weights[i])
      return InvalidArgument("the weight of '%s' must be a number, not '%s'", jobs[i], texts[i]);
  }
  return weights;
}

// A bundle that was pushed as a folder has names of its own for its jobs, and warnings.
absl::Status KeepDescriptionOfBundle(ServerApi& api, pb::BundleRecord& bundle) {
  ASSIGN_OR_RETURN(const std::vector<pb::BundleRecord> all, api.ListBundles());
  const auto old = std::ranges::find(all, bundle.name(), &pb::BundleRecord::name);
  if (old == all.end()) return absl::OkStatus();
  *bundle.mutable_warnings() = old->warnings();
  for (pb::BundleRecord::Member& member : *bundle.mutable_members()) {
    const auto was =
        std::ranges::find(old->members(), member.job(), &pb::BundleRecord::Member::job);
    if (was != old->members().end()) member.set_name(was->name());
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> PostBundle(ServerApi& api, Parameters parameters) {
  pb::PutBundleRequest request;
  pb::BundleRecord& bundle = *request.mutable_bundle();
  bundle.set_name(TakeParameter(parameters, "name").value_or(""));
  const std::vector<std::string> jobs = TakeParameters(parameters, "job");
  ASSIGN_OR_RETURN(const auto weights, ParseWeights(TakeParameters(parameters, "weight"), jobs));
  ASSIGN_OR_RETURN(const bool replace, TakeSwitch(parameters, "replace", false));
  ASSIGN_OR_RETURN(const bool by_gpu_hours, TakeSwitch(parameters, "by-gpu-hours", false));
  RETURN_IF_ERROR(
      CheckAllTaken(parameters, "a bundle takes name, job, weight, replace and by-gpu-hours"));
  for (size_t i = 0; i < jobs.size(); ++i) {
    pb::BundleRecord::Member& member = *bundle.add_members();
    member.set_name(jobs[i]);
    member.set_job(jobs[i]);
    member.set_weight(weights[i].value_or(1));
  }
  if (by_gpu_hours) RETURN_IF_ERROR(WeighByGpuHours(api, weights, bundle));
  if (replace) {
    request.set_existing(pb::REPLACE);
    RETURN_IF_ERROR(KeepDescriptionOfBundle(api, bundle));
  }
  RETURN_IF_ERROR(api.PutBundle(request));
  return kNoAnswer;
}

absl::StatusOr<std::string> PostBundleRemoval(ServerApi& api, Parameters parameters) {
  pb::RemoveBundleRequest request;
  request.set_name(TakeParameter(parameters, "name").value_or(""));
  RETURN_IF_ERROR(CheckAllTaken(parameters, "remove-bundle takes name"));
  RETURN_IF_ERROR(api.RemoveBundle(request));
  return kNoAnswer;
}

absl::StatusOr<std::string> PostAcceptance(ServerApi& api, Parameters parameters) {
  pb::AcceptJobRequest request;
  const std::string job = TakeParameter(parameters, "job").value_or("");
  ASSIGN_OR_RETURN(const bool accepted, TakeSwitch(parameters, "accepted", true));
  request.set_accepted(accepted);
  if (const std::optional<std::string> only = TakeParameter(parameters, "only")) {
    pb::AcceptJobRequest::Regression& regression = *request.mutable_regression();
    regression.set_job(job);
    regression.set_subject(*only);
    for (const std::string& label : TakeParameters(parameters, "label")) {
      ASSIGN_OR_RETURN(*regression.add_labels(), ParseLabel(label));
    }
  } else {
    request.set_name(job);
  }
  RETURN_IF_ERROR(CheckAllTaken(parameters, "accept takes job, accepted, and only with its label"));
  RETURN_IF_ERROR(api.AcceptJob(request));
  return kNoAnswer;
}

absl::StatusOr<std::string> PostCapture(ServerApi& api, Parameters parameters) {
  pb::CaptureRequest wanted;
  wanted.set_scheduler_id(TakeParameter(parameters, "id").value_or(""));
  if (const std::optional<std::string> text = TakeParameter(parameters, "steps")) {
    const int64_t steps = ParseInt(*text).value_or(0);
    if (steps < 1 || steps > kMaxCaptureSteps)
      return InvalidArgument("steps must be from 1 to %d, not '%s'", kMaxCaptureSteps, *text);
    wanted.set_steps(static_cast<int>(steps));
  }
  RETURN_IF_ERROR(CheckAllTaken(parameters, "capture takes id and steps"));
  ASSIGN_OR_RETURN(const pb::CaptureRequest made, api.RequestCapture(wanted));
  std::string answer;
  JsonWriter(answer).StartObject().Key("request").Text(made.id()).EndObject();
  return answer;
}

constexpr std::array<ChangingRoute, 4> kChangingRoutes = {{{"accept", PostAcceptance},
                                                           {"bundle", PostBundle},
                                                           {"capture", PostCapture},
                                                           {"remove-bundle", PostBundleRemoval}}};

}  // namespace

const ChangingRoute* FindChangingRoute(std::string_view name) {
  const auto found = std::ranges::find(kChangingRoutes, name, &ChangingRoute::name);
  return found == kChangingRoutes.end() ? nullptr : &*found;
}

}  // namespace purlin
