// The columns that describe a launch, under the names of every generation of AMD's profilers.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/string_pool.h"
#include "ingest/formats/csv/csv_rows.h"
#include "ingest/formats/launch_writer.h"

namespace purlin {

// The names in the rows of one batch. Any thread numbers them, so that the one that files the rows
// need not look at a name again.
struct BatchTexts {
  BatchTexts() { own.Intern(""); }

  StringPool own;                 // it only grows from block to block
  std::vector<uint32_t> in_file;  // for each of those, as FileProcesses numbers it
};

struct LaunchRow {
  LaunchRecord record;  // all but `kernel`
  // These three are into BatchTexts::own.
  uint32_t kernel = 0;
  uint32_t application = 0;  // in a merged file
  uint32_t guid = 0;         // in a file converted from a database
  int64_t process_id = kNullInt;
  bool gpu_is_ordinal = false;
  bool rounded = false;  // its timestamps lost their last digits, and it now ends as it starts

  // How a last line that is cut inside a timestamp looks.
  bool EndsBeforeItStarts() const { return record.end != kNullInt && record.end < record.start; }
};

// `header` must outlive this.
class LaunchColumns {
 public:
  static bool HasKernelName(const CsvHeader& header);
  // Whether the name is that of a launch's column or of bookkeeping, and so not of a counter.
  static bool Describes(std::string_view name);

  // The header must have a kernel name.
  explicit LaunchColumns(const CsvHeader& header);

  size_t kernel() const { return kernel_; }
  bool has_times() const { return start_ && end_; }
  bool has_shape() const;
  // rocprofv3 says Agent_Id where rocprof-compute and the older profilers say GPU_ID.
  bool from_rocprofv3() const { return from_rocprofv3_; }

  // False if the row has no name, or text where a number belongs.
  bool Parse(const CsvFields& fields, BatchTexts& texts, LaunchRow& row) const;

 private:
  struct Integer {
    size_t column;
    int64_t LaunchRecord::* field;
  };

  bool ParseInteger(std::string_view field, int64_t& value) const;
  bool ParseUnusualInteger(std::string_view field, int64_t& value) const;
  bool ParseGpu(std::string_view field, LaunchRow& row) const;
  bool ParseTimes(const CsvFields& fields, LaunchRow& row) const;

  const CsvHeader& header_;
  size_t kernel_;
  bool from_rocprofv3_;
  std::vector<Integer> integers_;
  std::optional<size_t> gpu_, start_, end_, application_, guid_, process_id_;
};

struct RowTimes {
  int64_t start;  // either is kNullInt if it is not stated
  int64_t end;
  bool rounded;  // as in LaunchRow
};
// Why a row, or a file, is left out if it is of no use without its times.
inline constexpr std::string_view kRoundedTimesCause =
    "its timestamps were rounded, as a spreadsheet does";
// Empty if a field is not a number.
std::optional<RowTimes> ParseRowTimes(std::string_view start_field, std::string_view end_field,
                                      const CsvHeader& header);

}  // namespace purlin
