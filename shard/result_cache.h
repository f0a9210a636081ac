// Bytes that an analysis derives from one revision of a job, and wants again in later queries.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/scratch.h"

namespace purlin {

// Any thread may call it. Any value may be gone at any time, even right after Put.
class ResultCache {
 public:
  virtual ~ResultCache() = default;

  virtual std::optional<std::string> Get(const std::string& key) = 0;
  virtual void Put(const std::string& key, std::string_view value) = 0;
};

// For a job in local files. Past a few megabytes, the values wait in a temporary file.
class ScratchCache : public ResultCache {
 public:
  std::optional<std::string> Get(const std::string& key) override;
  void Put(const std::string& key, std::string_view value) override;

 private:
  const std::shared_ptr<ScratchSpace> space_ = std::make_shared<ScratchSpace>();
  std::mutex mutex_;  // guards `values_`
  std::map<std::string, std::shared_ptr<const ScratchBlob>> values_;
};

}  // namespace purlin
