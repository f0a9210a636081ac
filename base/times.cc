#include "base/times.h"

#include <absl/time/clock.h>
#include <absl/time/time.h>

#include <map>

#include "base/numbers.h"
#include "base/strings.h"

namespace purlin {

int64_t NowMicros() { return absl::ToUnixMicros(absl::Now()); }

absl::StatusOr<Milliseconds> ParseDuration(std::string_view text) {
  static const std::map<std::string_view, double> seconds_in = {
      {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}, {"w", 604800}};
  constexpr std::string_view kDigits = "0123456789.";
  // Nanoseconds in 64 bits overflow at 292 years, and a duration may be added to the present time.
  constexpr double kMaxSeconds = 200 * 365 * 86400.0;
  const std::string whole = StrCat(Trim(text), ParseDouble(Trim(text)) ? "s" : "");
  double seconds = 0;
  std::string_view rest = whole;
  do {
    const std::string_view digits = rest.substr(0, rest.find_first_not_of(kDigits));
    rest.remove_prefix(digits.size());
    const std::string_view name = rest.substr(0, rest.find_first_of(kDigits));
    rest.remove_prefix(name.size());
    const std::optional<double> number = ParseDouble(digits);
    const auto unit = seconds_in.find(name);
    if (number && unit != seconds_in.end()) seconds += *number * unit->second;
    if (!number || unit == seconds_in.end() || seconds > kMaxSeconds) {
      return InvalidArgument("a duration is written like 30s, 10m, 1h30m or 7d, not '%s'", text);
    }
  } while (!rest.empty());
  return Milliseconds(std::llround(seconds * 1000));
}

absl::StatusOr<int64_t> ParseMoment(std::string_view text) {
  for (const char* format : {absl::RFC3339_full, "%Y-%m-%d"}) {
    absl::Time time;
    if (absl::ParseTime(format, std::string(text), &time, nullptr) && time >= absl::UnixEpoch() &&
        time < absl::FromCivil(absl::CivilSecond(10000), absl::UTCTimeZone())) {
      return absl::ToUnixMicros(time);
    }
  }
  return InvalidArgument("a time is written like 2026-03-01T14:05:00Z or 2026-03-01, not '%s'",
                         text);
}

absl::StatusOr<int64_t> ParseMomentOrAge(std::string_view text) {
  if (absl::StatusOr<int64_t> moment = ParseMoment(text); moment.ok()) return moment;
  if (const auto age = ParseDuration(text); age.ok() && !ParseDouble(text))
    return NowMicros() - InMicros(*age);
  return InvalidArgument("expected a time such as 2026-03-01, or an age such as 30d, not '%s'",
                         text);
}

std::string FormatMoment(int64_t micros) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::FromUnixMicros(micros), absl::UTCTimeZone());
}

}  // namespace purlin
