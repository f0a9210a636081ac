#include "analysis/simulate/simulate.h"
#include "commands/command.h"
#include "commands/common_flags.h"
#include "commands/simulate/simulate_steps.h"

namespace purlin {

Command SimulateCommand() {
  using enum FlagSpec::Takes;
  using enum FlagSpec::Use;
  CommandSpec spec =
      CommandSpec{
          .name = "simulate",
          .summary = "The time of a GEMM or attention shape on a GPU, from a model",
          .flags =
              {
                  {"--shapes", "A CSV with a shape in each row", kRepeated, "FILE", kFile},
                  {"--op", "The operation of one shape", kOne, "OP", kQuery, {"gemm", "sdpa"}},
                  {"--dtype", "fp64, fp32, tf32, fp16, bf16 (default), fp8 or int8", kOne, "TYPE"},
                  {"--B", "Batch (default 1)", kOne, "N"},
                  {"--M", "GEMM: rows of the result", kOne, "N"},
                  {"--N", "GEMM: columns of the result", kOne, "N"},
                  {"--K", "GEMM: the size that is summed over", kOne, "N"},
                  {"--trans_a", "GEMM: A is stored K by M"},
                  {"--trans_b", "GEMM: B is stored N by K, as in a linear layer"},
                  {"--bias", "GEMM: a bias is added"},
                  {"--H_Q", "Attention: query heads", kOne, "N"},
                  {"--H_KV", "Attention: key and value heads (default --H_Q)", kOne, "N"},
                  {"--N_Q", "Attention: length of the queries", kOne, "N"},
                  {"--N_KV", "Attention: length of the keys (default --N_Q)", kOne, "N"},
                  {"--d_h", "Attention: size of a query or key head", kOne, "N"},
                  {"--d_v", "Attention: size of a value head (default --d_h)", kOne, "N"},
                  {"--causal", "Attention: with a causal mask"},
                  {"--backward", "Attention: the backward pass"},
                  {"--library",
                   "Attention: whose kernels (default other)",
                   kOne,
                   "NAME",
                   kQuery,
                   {"aten", "aiter", "other"}},
                  {"--gpu_arch_platform,--arch_name,--gpu",
                   "The GPU (default: each row's, else MI300X)", kOne, "MODEL"},
                  {"--gpu_arch_json_path", "A GPU file, such as --calibrate writes", kOne, "FILE",
                   kFile},
                  {"--num_cus", "Change the GPU's compute units, and its peaks with them", kOne,
                   "N"},
                  {"--freq_mhz", "Change the GPU's clock, and its peaks with it", kOne, "MHZ"},
                  {"--mem_bw_gbps", "Change the GPU's memory bandwidth", kOne, "GB/S"},
                  {"--l1_bw_gbps", "Accepted for TraceLens' scripts, and ignored", kOne, "GB/S"},
                  {"--enable_origami,--enable-origami",
                   "Accepted for TraceLens' scripts; the model is purlin's own"},
                  {"--calibrate", "Fit constants to the sources: jobs, or CSVs with measured_us"},
                  {"--from-scratch", "Calibrate from typical constants, not from the GPU's own"},
                  {"--gpu-file-dir", "Where to write GPU.calibrated.json (default .)", kOne, "DIR",
                   kClient},
                  {"--cross-validate", "Only report the error on models left out of the fit"},
              },
          .examples = {"purlin simulate --gpu MI355X --M 4096 --N 4096 --K 8192 --dtype fp8",
                       "purlin simulate --op sdpa --H_Q 32 --H_KV 8 --N_Q 4096 --d_h 128 --causal",
                       "purlin simulate --shapes shapes.csv --output-format csv",
                       "purlin simulate --calibrate ./traces measured.csv"},
      }
          .With(AnalysisFlags());
  return {.spec = std::move(spec),
          .analyze = SimulateAnalysis,
          .prepare = PrepareSimulate,
          .write_files = WriteGpuFiles};
}

}  // namespace purlin
