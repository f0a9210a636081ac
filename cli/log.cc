#include "cli/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "base/utf8.h"

namespace purlin {

void Log(const std::string& message) {
  static spdlog::logger logger = [] {
    spdlog::logger made("purlin", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  logger.log(spdlog::level::info, spdlog::string_view_t(Printable(message)));
}

}  // namespace purlin
