// Plain records that are written once and then read in several passes. Past a budget they wait in
// a temporary file, so that memory does not follow the number of ranks.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "base/scratch.h"

namespace purlin {

template <typename Record>
  requires std::is_trivially_copyable_v<Record>
class Spill {
 public:
  absl::Status Append(std::span<const Record> records) {
    return blob_->Append({reinterpret_cast<const char*>(records.data()), records.size_bytes()});
  }
  absl::Status Seal() { return blob_->Seal(); }

  // After Seal, in the order of Append.
  template <typename Visit>
  absl::Status ForEach(Visit visit) const {
    constexpr size_t kBatch = 1 << 14;
    const size_t count = blob_->size() / sizeof(Record);
    std::vector<Record> batch;
    for (size_t first = 0; first < count; first += kBatch) {
      batch.resize(std::min(kBatch, count - first));
      const std::span<char> bytes(reinterpret_cast<char*>(batch.data()),
                                  batch.size() * sizeof(Record));
      RETURN_IF_ERROR(blob_->Read(first * sizeof(Record), bytes));
      for (const Record& record : batch) visit(record);
    }
    return absl::OkStatus();
  }

 private:
  std::shared_ptr<ScratchBlob> blob_ =
      std::make_shared<ScratchBlob>(std::make_shared<ScratchSpace>());
};

}  // namespace purlin
