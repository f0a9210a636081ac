// Standard error: errors, warnings, notes and the progress bar.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string_view>
#include <thread>

#include "base/progress.h"

namespace purlin {

struct Terminal {
  bool colour = false;
  int width = 0;  // 0 if it is not a terminal and COLUMNS is not set
};
Terminal TerminalAt(int file_descriptor);

// These make control characters harmless, and clear the progress bar first.
void PrintError(std::string_view message);
void PrintWarning(std::string_view message);
void PrintNote(std::string_view message);

// Draws a bar while it lives, if standard error is a terminal and the work takes a while.
class ProgressBar {
 public:
  explicit ProgressBar(bool quiet, std::shared_ptr<Progress> shown = std::make_shared<Progress>());
  ~ProgressBar() { Stop(); }

  Progress* progress() { return progress_.get(); }
  void Stop();

 private:
  void Draw();

  const std::shared_ptr<Progress> progress_;
  std::mutex mutex_;  // guards `stopped_`
  std::condition_variable changed_;
  bool stopped_ = false;
  std::thread thread_;
};

}  // namespace purlin
