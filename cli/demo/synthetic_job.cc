#include "cli/demo/synthetic_job.h"

#include <cmath>
#include <map>
#include <random>

#include "base/strings.h"
#include "commands/client/print_report.h"
#include "gpu/roofline_counters.h"

namespace purlin {
namespace {

constexpr int kRanksPerNode = 4;
constexpr double kGiga = 1e9;

struct Kernel {
  std::string_view name;
  std::string_view operation;  // as its counter is named
  double operations;
  PerLevel bytes;
  double efficiency;  // its share of the roofline
  int workgroups;
  int registers;
  int launches = 1;  // in a step
  int scratch = 0;
};

std::vector<Kernel> KernelsOf(const SyntheticJob& job) {
  std::vector<Kernel> kernels = {
      {"void solver::ComputeFluxes<double, 3>(Grid const*, double const*, double*)",
       "FMA_F64",
       9.5,
       {0.62, 1.5, 3.1, 0},
       0.58,
       16384,
       120,
       3},
      {"void solver::Reconstruct<double, 5>(Grid const*, double const*, double*)",
       "FMA_F64",
       2.1,
       {0.81, 2.2, 4.4, 0},
       0.81,
       16384,
       64,
       2},
      {"Cijk_Ailk_Bljk_DB_MT128x128x16_MI16x16x4x1_SN_WG32_8_1",
       "MFMA_MOPS_F64",
       52,
       {0.13, 1.1, 1.2, 6.5},
       0.74,
       2048,
       224},
      {"void solver::SparseMatVec<double>(Csr const*, double const*, double*)",
       "FMA_F64",
       0.08,
       {0.29, 1.7, 1.9, 0},
       0.36,
       8192,
       32,
       4},
      {"void solver::TransposeTiles<float, 32>(float const*, float*, int)",
       "INT32",
       0.2,
       {0.13, 0.27, 0.3, 4.6},
       0.47,
       4096,
       16},
      {"void solver::EquationOfState<float>(State*, int)",
       "TRANS_F32",
       0.55,
       {0.07, 0.14, 0.2, 0},
       0.66,
       4096,
       48},
      {"void solver::PackHalo<double>(double const*, double*, int const*)",
       "INT32",
       0.004,
       {0.004, 0.009, 0.01, 0},
       0.12,
       128,
       16,
       6},
      {"void solver::DotProduct<double>(double const*, double const*, double*)",
       "FMA_F64",
       0.02,
       {0.13, 0.14, 0.14, 0.02},
       0.88,
       1216,
       24,
       2},
  };
  if (job.spills) {
    kernels[0].bytes = {1.02, 2.6, 5.2, 0};
    kernels[0].registers = 128;
    kernels[0].scratch = 96;
  }
  return kernels;
}

std::map<std::string, double> CountersOf(const Kernel& kernel) {
  const bool matrix = kernel.operation.starts_with("MFMA");
  const double issued = kernel.operations * kGiga /
                        (matrix                                ? 512
                         : kernel.operation.starts_with("FMA") ? 128
                                                               : 64);
  const double instructions = matrix ? issued / 4 : issued;
  const double hbm = kernel.bytes[kHbm] * kGiga;
  std::map<std::string, double> counters = {
      {"SQ_INSTS_VALU", instructions * 1.2},
      {"SQ_INSTS_SALU", instructions / 9},
      {"SQ_INSTS_VALU_MFMA_F64", matrix ? instructions : 0},
      {"TCC_EA0_RDREQ_sum", hbm * 0.7 / 64},
      {"TCC_EA0_WRREQ_sum", hbm * 0.3 / 64},
      {"TCC_EA0_WRREQ_64B_sum", hbm * 0.3 / 64},
      {"TCC_REQ_sum", kernel.bytes[kL2] * kGiga / 128},
      {"TCP_TCC_READ_REQ_sum", kernel.bytes[kL2] * kGiga * 0.7 / 128},
      {"TCP_TCC_WRITE_REQ_sum", kernel.bytes[kL2] * kGiga * 0.3 / 128},
      {"TCP_TOTAL_CACHE_ACCESSES_sum", kernel.bytes[kVectorL1] * kGiga / 64},
      {"SQ_LDS_IDX_ACTIVE", kernel.bytes[kLds] * kGiga * 1.1 / 128},
      {"SQ_LDS_BANK_CONFLICT", kernel.bytes[kLds] * kGiga * 0.1 / 128},
  };
  counters[StrCat("SQ_INSTS_VALU_", kernel.operation)] = issued;
  return counters;
}

absl::StatusOr<double> DurationOf(const Kernel& kernel) {
  ASSIGN_OR_RETURN(const GpuModel* model, FindGpuModel("MI300X"));
  std::map<std::string, double> counters = CountersOf(kernel);
  std::vector<double> values;
  for (const std::string& name : RooflineCounterNames()) values.push_back(counters[name]);
  ASSIGN_OR_RETURN(const CounterRecipe recipe, CounterRecipe::For(RooflineCounterNames(), *model));
  const LaunchWork work = *recipe.WorkOf(values);
  return work.TotalOperations() / RooflineOf(work, *model).curved.rate / kernel.efficiency;
}

// Sums of uniform draws, since the standard's distributions differ between libraries.
double Noise(std::mt19937& random, double deviation) {
  double sum = 0;
  for (int i = 0; i < 12; ++i) sum += static_cast<double>(random()) / std::mt19937::max();
  return std::exp(deviation * (sum - 6));
}

class RankWriter {
 public:
  RankWriter(const SyntheticJob& job, int rank, std::span<const Kernel> kernels,
             std::span<const double> durations)
      : job_(job),
        rank_(rank),
        kernels_(kernels),
        durations_(durations),
        random_(job.seed * 1000 + rank) {}

  // With no counters, a trace.
  std::string File(std::span<const std::string> counters) {
    std::string text = StrCat(
        "Dispatch_Id,Agent_Id,Queue_Id,Kernel_Name,Grid_Size,Workgroup_Size,LDS_Block_Size,Scratch_"
        "Size,VGPR_Count,SGPR_Count,Start_Timestamp,End_Timestamp",
        counters.empty() ? "\n" : ",Counter_Name,Counter_Value\n");
    for (int step = 0; step < job_.steps; ++step) {
      for (size_t i = 0; i < kernels_.size(); ++i) {
        std::map<std::string, double> values = CountersOf(kernels_[i]);
        for (int launch = 0; launch < kernels_[i].launches; ++launch) {
          const std::string row = Launch(i, step == 0);
          if (counters.empty()) StrAppend(&text, row, "\n");
          for (const std::string& name : counters)
            StrAppend(&text, row, ",", name, ",", std::llround(values[name]), "\n");
        }
      }
    }
    dispatch_ = 0;
    return text;
  }

 private:
  std::string Launch(size_t index, bool cold) {
    const Kernel& kernel = kernels_[index];
    const int64_t start = now_ + std::llround(4000 * Noise(random_, 0.3));
    now_ = start + std::llround(durations_[index] * Noise(random_, 0.02) * (cold ? 1.2 : 1) *
                                (job_.slow_rank == rank_ ? 1.18 : 1));
    return absl::StrFormat("%d,Agent 1,1,\"%s\",%d,256,%d,%d,%d,48,%d,%d", ++dispatch_, kernel.name,
                           256 * kernel.workgroups, kernel.bytes[kLds] > 0 ? 16384 : 0,
                           kernel.scratch, kernel.registers, start, now_);
  }

  const SyntheticJob& job_;
  const int rank_;
  const std::span<const Kernel> kernels_;
  const std::span<const double> durations_;
  std::mt19937 random_;
  int64_t now_ = 86'400'000'000'000;
  int dispatch_ = 0;
};

absl::Status Write(const std::string& path, const std::string& text) {
  return WriteOutputFile(path, InputFiles(), [&](const Output::Sink& sink) { return sink(text); });
}

}  // namespace

absl::Status WriteSyntheticJob(const SyntheticJob& job, const std::string& folder) {
  const std::vector<Kernel> kernels = KernelsOf(job);
  std::mt19937 drift(job.seed);
  std::vector<double> durations;
  for (const Kernel& kernel : kernels) {
    ASSIGN_OR_RETURN(const double duration, DurationOf(kernel));
    durations.push_back(duration * Noise(drift, 0.005));
  }
  const std::vector<std::vector<std::string>> passes = RooflinePasses("gfx942");
  for (int rank = 0; rank < job.ranks; ++rank) {
    RankWriter writer(job, rank, kernels, durations);
    const std::string own = StrCat(folder, "/rank_", rank, "/");
    const std::string process =
        absl::StrFormat("node%02d/%d", 1 + rank / kRanksPerNode, 41000 + rank);
    RETURN_IF_ERROR(Write(StrCat(own, process, "_kernel_trace.csv"), writer.File({})));
    RETURN_IF_ERROR(Write(StrCat(own, process, "_agent_info.csv"),
                          "Node_Id,Logical_Node_Id,Agent_Type,Cu_Count,Simd_Count,Num_Xcc,Wave_"
                          "Front_Size,Max_Engine_Clk_Fcompute,Name,Product_Name\n"
                          "1,1,GPU,304,1216,8,64,2100,gfx942,AMD Instinct MI300X (synthetic)\n"));
    for (size_t pass = 0; pass < passes.size(); ++pass) {
      RETURN_IF_ERROR(Write(StrCat(own, "pmc_", pass + 1, "/", process, "_counter_collection.csv"),
                            writer.File(passes[pass])));
    }
  }
  return absl::OkStatus();
}

}  // namespace purlin
