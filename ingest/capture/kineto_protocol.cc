#include "ingest/capture/kineto_protocol.h"

#include <array>
#include <cstring>

#include "base/strings.h"

namespace purlin {
namespace {

struct KinetoHeader {
  size_t size = 0;
  std::array<char, 32> type{};
};

// The fixed part of both payloads.
struct KinetoFields {
  int32_t first = 0;
  int32_t second = 0;
  int64_t job = 0;
};

constexpr int32_t kActivitiesWanted = 2;

template <typename T>
T TakeBytes(std::string_view& bytes) {
  T value;
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  bytes.remove_prefix(sizeof value);
  return value;
}

std::string KinetoDatagram(std::string_view type, std::string_view payload) {
  KinetoHeader header = {.size = payload.size()};
  type.copy(header.type.data(), type.size());
  return StrCat(std::string_view(reinterpret_cast<const char*>(&header), sizeof header), payload);
}

}  // namespace

absl::StatusOr<KinetoMessage> ParseKinetoMessage(std::string_view datagram) {
  if (datagram.size() < sizeof(KinetoHeader) + sizeof(KinetoFields))
    return InvalidArgument("a message of %d bytes is too short", datagram.size());
  const auto header = TakeBytes<KinetoHeader>(datagram);
  if (header.size != datagram.size())
    return InvalidArgument("a payload of %d bytes claims %d", datagram.size(), header.size);
  const std::string_view type(header.type.data(), strnlen(header.type.data(), header.type.size()));
  const auto fields = TakeBytes<KinetoFields>(datagram);
  if (type == "ctxt") return KinetoMessage{.own_pid = fields.second};
  if (type != "req") return InvalidArgument("the message is of an unknown type");
  if (fields.second < 1 || datagram.size() != fields.second * sizeof(int32_t))
    return InvalidArgument("a poll of %d pids has %d bytes of them", fields.second,
                           datagram.size());
  const auto pid = TakeBytes<int32_t>(datagram);
  if (pid < 1) return InvalidArgument("%d is not a pid", pid);
  return KinetoMessage{true, (fields.first & kActivitiesWanted) != 0, pid};
}

std::string KinetoPollReply(std::string_view configuration) {
  return KinetoDatagram("req", configuration);
}

std::string KinetoContextReply() {
  // The processes on that GPU. Only a sampler of counters, which is never asked for, uses it.
  const int32_t count = 1;
  return KinetoDatagram("ctxt", {reinterpret_cast<const char*>(&count), sizeof count});
}

bool KinetoCanNameFolder(std::string_view folder) {
  return folder.find_first_of("#=\n") == std::string_view::npos && !Contains(folder, "..") &&
         !Contains(folder, ".json");
}

std::string KinetoConfiguration(const TraceRequest& request, std::string_view stem) {
  std::string text = StrCat("ACTIVITIES_LOG_FILE=", stem, ".json\n",  //
                            "ACTIVITIES_DURATION_MSECS=", request.window.count(), "\n",
                            "ACTIVITIES_WARMUP_PERIOD_SECS=0\n");
  if (request.calls > 0) {
    StrAppend(&text, "ACTIVITIES_ITERATIONS=", request.calls, "\nPROFILE_START_ITERATION=0\n",
              "PROFILE_START_ITERATION_ROUNDUP=", request.round_up, "\n");
  } else {
    StrAppend(&text, "PROFILE_START_TIME=", request.window_start / 1000, "\n");
  }
  if (request.detail.shapes) text += "PROFILE_REPORT_INPUT_SHAPES=true\n";
  if (request.detail.stacks) text += "PROFILE_WITH_STACK=true\n";
  return text;
}

}  // namespace purlin
