#include "cli/agent/metrics_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <string_view>

#include "base/file_descriptor.h"
#include "base/strings.h"
#include "cli/log.h"

namespace purlin {
namespace {

std::string AgentMetrics(const pb::AgentState& totals) {
  std::string text;
  const auto add = [&](std::string_view name, std::string_view help, int64_t value) {
    StrAppend(&text, "# HELP ", name, " ", help, "\n# TYPE ", name,
              name.ends_with("_total") ? " counter\n" : " gauge\n", name, " ", value, "\n");
  };
  int64_t dropped = 0;
  for (const auto& [cause, count] : totals.dropped()) dropped += count;
  add("purlin_agent_spool_full", "1 while the spool or its file system has no room for captures.",
      totals.spool_full() ? 1 : 0);
  add("purlin_agent_spool_bytes", "Bytes that wait for a server.", totals.spool_bytes());
  add("purlin_agent_delivered_captures_total", "Captures that a server has acknowledged.",
      totals.delivered_captures());
  add("purlin_agent_dropped_captures_total", "Captures that will not reach a server.", dropped);
  return text;
}

absl::Status Overwrite(const std::string& path, std::string_view text) {
  ASSIGN_OR_RETURN(FileDescriptor file,
                   FileDescriptor::Open(path, O_WRONLY | O_CREAT | O_NOFOLLOW, 0644));
  RETURN_IF_ERROR(file.WriteAt(0, text));
  if (ftruncate(file.number(), static_cast<off_t>(text.size())) != 0)
    return SystemError(errno, path);
  return file.Close();
}

}  // namespace

void MetricsFile::Write(const pb::AgentState& totals) {
  if (path_.empty()) return;
  const absl::Status status = WithContext(Overwrite(path_, AgentMetrics(totals)), "--metrics-file");
  if (!status.ok() && status != last_write_) Log(MessageOf(status));
  last_write_ = status;
}

}  // namespace purlin
