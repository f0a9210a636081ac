#include "gpu/roofline_counters.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <set>
#include <utility>

#include "base/numbers.h"
#include "base/strings.h"

namespace purlin {
namespace {

constexpr double kLanes = 64;
constexpr double kOperationsPerMops = 512;

// "FMA_F32" or "BF16": what follows the prefix in the names of a class's counters.
std::string SuffixOf(int kind) {
  const std::string name = Upper(kOperationClassNames[kind]);
  return IsMatrixClass(kind) ? name.substr(name.find('_') + 1) : name;
}

// `line` abbreviates: V_ for SQ_INSTS_VALU_, and no _sum on the names of cache counters.
std::vector<std::string> Expand(std::string_view line) {
  std::vector<std::string> names;
  for (const std::string_view word : SplitWords(line)) {
    names.push_back(word.starts_with("V_")   ? StrCat("SQ_INSTS_VALU_", word.substr(2))
                    : word.starts_with("TC") ? StrCat(word, "_sum")
                                             : std::string(word));
  }
  return names;
}

}  // namespace

std::vector<std::vector<std::string>> RooflinePasses(std::string_view gfx) {
  constexpr std::array<std::string_view, 4> kCommon = {
      "V_ADD_F16 V_MUL_F16 V_FMA_F16 V_TRANS_F16 V_ADD_F32 V_MUL_F32 V_FMA_F32 V_TRANS_F32",
      "V_ADD_F64 V_MUL_F64 V_FMA_F64 V_TRANS_F64 V_MFMA_MOPS_F16 V_MFMA_MOPS_BF16 V_MFMA_MOPS_F32 "
      "V_MFMA_MOPS_F64",
      "V_INT32 V_INT64 SQ_INSTS_VALU SQ_LDS_IDX_ACTIVE SQ_LDS_BANK_CONFLICT V_MFMA_MOPS_I8",
      "V_MFMA_BF16 V_MFMA_F16 V_MFMA_F32 V_MFMA_F64"};
  std::array<std::string_view, 4> own;
  if (gfx == "gfx90a") {
    own = {
        "TCC_EA_RDREQ TCC_EA_RDREQ_32B TCC_EA_WRREQ_64B TCC_REQ TCP_TOTAL_CACHE_ACCESSES "
        "TCP_TCC_WRITE_REQ TCP_TCC_ATOMIC_WITH_RET_REQ TCP_TCC_ATOMIC_WITHOUT_RET_REQ",
        "TCC_EA_WRREQ TCP_TCC_READ_REQ", "SQ_INSTS_SALU V_MFMA_I8", ""};
  } else if (gfx == "gfx942") {
    own = {
        "TCC_EA0_RDREQ TCC_EA0_WRREQ TCC_EA0_WRREQ_64B TCC_REQ TCP_TOTAL_CACHE_ACCESSES "
        "TCP_TCC_READ_REQ TCP_TCC_WRITE_REQ TCP_TCC_ATOMIC_WITH_RET_REQ",
        "TCC_EA0_RDREQ_32B TCC_BUBBLE TCP_TCC_ATOMIC_WITHOUT_RET_REQ",
        "SQ_INSTS_SALU V_MFMA_MOPS_F8", "V_MFMA_I8 V_MFMA_F8"};
  } else if (gfx == "gfx950") {
    own = {
        "TCC_EA0_RDREQ_DRAM_32B TCC_EA0_WRREQ_WRITE_DRAM_32B TCC_EA0_WRREQ_ATOMIC_DRAM_32B "
        "TCC_BUBBLE TCP_TCC_READ_REQ TCP_TCC_WRITE_REQ TCP_TCC_ATOMIC_WITH_RET_REQ "
        "TCP_TCC_ATOMIC_WITHOUT_RET_REQ",
        "TCC_EA0_RDREQ TCC_EA0_RDREQ_32B TCC_EA0_WRREQ TCC_EA0_WRREQ_64B "
        "TCP_TOTAL_CACHE_ACCESSES",
        "V_MFMA_MOPS_F8 V_MFMA_MOPS_F6F4 TCC_REQ", "SQ_INSTS_SALU V_MFMA_I8 V_MFMA_F8 V_MFMA_F6F4"};
  } else {
    return {};
  }
  std::vector<std::vector<std::string>> passes;
  passes.reserve(own.size());
  for (size_t i = 0; i < own.size(); ++i) passes.push_back(Expand(StrCat(kCommon[i], " ", own[i])));
  return passes;
}

std::span<const std::string> RooflineCounterNames() {
  static const std::vector<std::string> names = [] {
    std::set<std::string> all;
    for (const GpuModel& model : GpuModels()) {
      for (const auto& pass : RooflinePasses(model.gfx)) all.insert(pass.begin(), pass.end());
    }
    return std::vector<std::string>(all.begin(), all.end());
  }();
  return names;
}

class CounterRecipe::Builder {
 public:
  Builder(std::span<const std::string> names, const GpuModel& model)
      : names_(names), model_(model) {}

  absl::StatusOr<CounterRecipe> Build() && {
    AddOperations();
    AddCacheBytes();
    AddHbmBytes();
    if (missing_.empty()) return std::move(recipe_);
    return FailedPrecondition("the roofline of an %s needs %s that the source lacks: %s",
                              model_.name, Counted(std::ssize(missing_), "counter"),
                              ListSome(missing_, 6));
  }

 private:
  bool HasAll(std::string_view line) const {
    return std::ranges::all_of(Expand(line), [&](const std::string& name) {
      return std::ranges::find(names_, name) != names_.end();
    });
  }

  void Add(Sum& sum, double factor, std::string_view line) {
    for (const std::string& name : Expand(line)) {
      const size_t position = std::ranges::find(names_, name) - names_.begin();
      if (position < names_.size()) {
        sum.push_back({position, factor});
        if (std::ranges::count(recipe_.used_, position) == 0) recipe_.used_.push_back(position);
      } else if (std::ranges::count(missing_, name) == 0) {
        missing_.push_back(name);
      }
    }
  }

  void AddOperations() {
    Add(recipe_.scalar_, 1, "SQ_INSTS_SALU");
    Sum other;
    for (int kind = 0; kind < kOtherVector; ++kind) {
      Sum& operations = recipe_.operations_[kind];
      if (!IsMatrixClass(kind)) {
        const std::string counter = StrCat("V_", SuffixOf(kind));
        Add(operations, Contains(counter, "FMA") ? 2 * kLanes : kLanes, counter);
        Add(other, -kLanes, counter);
        continue;
      }
      const std::string work = StrCat("V_MFMA_MOPS_", SuffixOf(kind));
      const std::string instructions = StrCat("V_MFMA_", SuffixOf(kind));
      if (model_.peak[kind] == 0) continue;
      if (kind <= kMatrixF64 || HasAll(work)) Add(operations, kOperationsPerMops, work);
      if (!HasAll("SQ_INSTS_VALU")) continue;
      if (HasAll(instructions)) {
        Add(other, -kLanes, instructions);
      } else if (HasAll(work)) {
        Add(recipe_.uncounted_matrix_, 1, work);
      }
    }
    if (!HasAll("SQ_INSTS_VALU")) return;
    Add(other, kLanes, "SQ_INSTS_VALU");
    recipe_.operations_[kOtherVector] = std::move(other);
  }

  void AddCacheBytes() {
    constexpr std::string_view kAtomics =
        "TCP_TCC_ATOMIC_WITH_RET_REQ TCP_TCC_ATOMIC_WITHOUT_RET_REQ";
    const std::string requests = StrCat("TCP_TCC_READ_REQ TCP_TCC_WRITE_REQ ", kAtomics);
    Add(recipe_.bytes_[kLds], 128, "SQ_LDS_IDX_ACTIVE");
    Add(recipe_.bytes_[kLds], -128, "SQ_LDS_BANK_CONFLICT");
    Add(recipe_.bytes_[kVectorL1], 64, "TCP_TOTAL_CACHE_ACCESSES");
    if (HasAll(kAtomics)) Add(recipe_.atomics_, 64, kAtomics);
    if (!HasAll("TCC_REQ") && HasAll(requests)) {
      Add(recipe_.bytes_[kL2], 64, requests);
    } else {
      Add(recipe_.bytes_[kL2], 128, "TCC_REQ");
    }
  }

  void AddHbmBytes() {
    constexpr std::string_view kDram =
        "TCC_EA0_RDREQ_DRAM_32B TCC_EA0_WRREQ_WRITE_DRAM_32B TCC_EA0_WRREQ_ATOMIC_DRAM_32B";
    Sum& bytes = recipe_.bytes_[kHbm];
    if (model_.gfx == "gfx950" && HasAll(kDram)) return Add(bytes, 32, kDram);
    // A read is 64 bytes unless it is also counted as 32 or, as a "bubble", 128. A write is 32
    // bytes unless it is also counted as 64.
    const bool has_long_reads = model_.gfx != "gfx90a";
    const std::string_view prefix = has_long_reads ? "TCC_EA0_" : "TCC_EA_";
    Add(bytes, 64, StrCat(prefix, "RDREQ"));
    Add(bytes, -32, StrCat(prefix, "RDREQ_32B"));
    if (has_long_reads) Add(bytes, 64, "TCC_BUBBLE");
    Add(bytes, 32, StrCat(prefix, "WRREQ ", prefix, "WRREQ_64B"));
  }

  std::span<const std::string> names_;
  const GpuModel& model_;
  CounterRecipe recipe_;
  std::vector<std::string> missing_;
};

absl::StatusOr<CounterRecipe> CounterRecipe::For(std::span<const std::string> names,
                                                 const GpuModel& model) {
  return Builder(names, model).Build();
}

std::optional<LaunchWork> CounterRecipe::WorkOf(std::span<const double> values) const {
  const auto lacks = [&](size_t i) { return i >= values.size() || std::isnan(values[i]); };
  if (std::ranges::any_of(used_, lacks)) return std::nullopt;
  const auto total = [&](const Sum& sum) {
    double value = 0;
    for (const Term& term : sum) value += term.factor * values[term.counter];
    return value;
  };
  LaunchWork work = {.scalar = total(scalar_), .atomic_bytes = total(atomics_)};
  std::ranges::transform(operations_, work.operations.begin(), total);
  std::ranges::transform(bytes_, work.bytes.begin(), total);
  work.passes_disagree = work.operations[kOtherVector] < 0;
  work.lacks_other = total(uncounted_matrix_) > 0;
  if (work.passes_disagree || work.lacks_other) work.operations[kOtherVector] = 0;
  return work;
}

std::optional<LaunchWork> CounterRecipe::MeanWork(std::span<const double> sums,
                                                  std::span<const int64_t> launches) const {
  std::vector<double> means(std::min(sums.size(), launches.size()), kNullDouble);
  for (const size_t i : used_) {
    if (i < means.size() && launches[i] > 0) means[i] = sums[i] / static_cast<double>(launches[i]);
  }
  return WorkOf(means);
}

}  // namespace purlin
