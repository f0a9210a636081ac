#include "proto/names.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <cmath>

#include "base/strings.h"
#include "base/utf8.h"

namespace purlin {
namespace {

// Names stand in the catalogue's keys, and teams in headers too. Both limits are a judgement.
constexpr size_t kMaxNameBytes = 512;
constexpr size_t kMaxTeamBytes = 128;

absl::Status CheckLabel(const pb::Property& label) {
  RETURN_IF_ERROR(CheckName("label", label.name()));
  if (Contains(label.name(), "=")) {
    return InvalidArgument("the label name '%s' has an = in it", label.name());
  }
  if (label.value().size() > 4 * kMaxNameBytes || !IsValidUtf8(label.value())) {
    return InvalidArgument("the value of label '%s' must be UTF-8 text of at most %d bytes",
                           label.name(), 4 * kMaxNameBytes);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckName(std::string_view kind, std::string_view name) {
  if (name.empty() || name.size() > kMaxNameBytes) {
    return InvalidArgument("a %s name has 1 to %d bytes, not %d", kind, kMaxNameBytes, name.size());
  }
  if (Printable(name) != name) {
    return InvalidArgument("the %s name '%s' has a control character or is not UTF-8", kind,
                           Printable(name));
  }
  return absl::OkStatus();
}

absl::Status CheckTeam(std::string_view team) {
  const auto allowed = [](char c) { return absl::ascii_isalnum(c) || Contains("._-@", {&c, 1}); };
  if (team.empty() || team.size() > kMaxTeamBytes || !std::ranges::all_of(team, allowed)) {
    return InvalidArgument("a team name is 1 to %d letters, digits and . _ - @, not '%s'",
                           kMaxTeamBytes, Printable(team));
  }
  return absl::OkStatus();
}

absl::Status CheckSettings(const pb::JobSettings& settings) {
  if (settings.labels_size() > kMaxLabels) {
    return InvalidArgument("a job has at most %d labels, not %d", kMaxLabels,
                           settings.labels_size());
  }
  for (const pb::Property& label : settings.labels()) RETURN_IF_ERROR(CheckLabel(label));
  if (!settings.arch().empty()) RETURN_IF_ERROR(CheckName("GPU", settings.arch()));
  if (settings.expected_ranks() < 0 || settings.expected_ranks() > kMaxRanks) {
    return InvalidArgument("the expected ranks are from 1 to %d, not %d", kMaxRanks,
                           settings.expected_ranks());
  }
  if (!std::isfinite(settings.gpu_hours()) || settings.gpu_hours() < 0) {
    return InvalidArgument("GPU hours are a number from 0 up, not %g", settings.gpu_hours());
  }
  return absl::OkStatus();
}

absl::StatusOr<pb::Property> ParseLabel(std::string_view text) {
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos) {
    return InvalidArgument("a label is written NAME=VALUE, not '%s'", text);
  }
  pb::Property label;
  label.set_name(std::string(text.substr(0, equals)));
  label.set_value(std::string(text.substr(equals + 1)));
  RETURN_IF_ERROR(CheckLabel(label));
  return label;
}

std::string_view StateOf(const pb::JobRecord& job) {
  if (!job.error().empty()) return "failed";
  if (job.sealed_epoch() > job.revision().number()) return "merging";
  return job.open() ? "open" : "done";
}

std::string DescribeLabels(const Properties& labels) {
  std::string text;
  for (const pb::Property& label : labels) {
    StrAppend(&text, text.empty() ? "" : ", ", label.name(), "=", label.value());
  }
  return text;
}

}  // namespace purlin
