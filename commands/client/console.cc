#include "commands/client/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "base/environment.h"
#include "base/numbers.h"
#include "base/status.h"
#include "base/strings.h"
#include "base/utf8.h"

namespace purlin {
namespace {

bool IsCapableTerminal(int file_descriptor) {
  return isatty(file_descriptor) != 0 && EnvironmentValue("TERM") != "dumb";
}

// Writes `text` over the progress bar, if one is showing.
void WriteLine(const std::string& text, bool is_bar) {
  static std::mutex mutex;  // guards standard error and `bar_showing`
  static bool bar_showing = false;
  const std::lock_guard lock(mutex);
  if (bar_showing) std::fputs("\r\x1b[K", stderr);
  std::fputs(text.c_str(), stderr);
  bar_showing = is_bar;
}

void PrintLabelled(std::string_view label, std::string_view colour, std::string_view message) {
  const bool coloured = TerminalAt(STDERR_FILENO).colour;
  WriteLine(StrCat(coloured ? StrCat("\x1b[", colour, "m", label, "\x1b[0m") : std::string(label),
                   " ", Printable(message), "\n"),
            /*is_bar=*/false);
}

}  // namespace

Terminal TerminalAt(int file_descriptor) {
  Terminal terminal = {.colour = IsCapableTerminal(file_descriptor) &&
                                 EnvironmentValue("NO_COLOR").empty()};
  winsize size{};
  if (ioctl(file_descriptor, TIOCGWINSZ, &size) == 0) terminal.width = size.ws_col;
  if (const auto columns = ParseInt(EnvironmentValue("COLUMNS")); columns > 0) {
    terminal.width = static_cast<int>(std::min<int64_t>(*columns, 10000));
  }
  return terminal;
}

void PrintError(std::string_view message) { PrintLabelled("error:", "1;31", message); }

void PrintWarning(std::string_view message) { PrintLabelled("warning:", "33", message); }

void PrintNote(std::string_view message) { PrintLabelled("note:", "2", message); }

ProgressBar::ProgressBar(bool quiet, std::shared_ptr<Progress> shown)
    : progress_(std::move(shown)) {
  if (!quiet && IsCapableTerminal(STDERR_FILENO)) thread_ = std::thread([this] { Draw(); });
}

void ProgressBar::Stop() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
  }
  changed_.notify_all();
  thread_.join();
  WriteLine("", /*is_bar=*/false);
}

void ProgressBar::Draw() {
  using std::chrono::milliseconds;
  const int cells = std::clamp(TerminalAt(STDERR_FILENO).width - 30, 5, 40);
  std::unique_lock lock(mutex_);
  for (milliseconds wait(300); !changed_.wait_for(lock, wait, [&] { return stopped_; });
       wait = milliseconds(100)) {
    if (*progress_->stage() == '\0') continue;
    const double fraction = std::clamp(progress_->fraction(), 0.0, 1.0);
    const auto filled = static_cast<int>(fraction * cells);
    WriteLine(absl::StrFormat("%s [%s%s] %3.0f%%", progress_->stage(), std::string(filled, '#'),
                              std::string(cells - filled, '.'), 100 * fraction),
              /*is_bar=*/true);
  }
}

}  // namespace purlin
