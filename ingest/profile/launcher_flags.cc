#include "ingest/profile/launcher_flags.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/numbers.h"
#include "base/strings.h"

namespace purlin {
namespace {

constexpr auto kLaunchers = std::to_array<LauncherSyntax>({
    // Open MPI, MPICH, Intel MPI and Cray PALS. Slurm's variable comes last, since inside an
    // allocation it numbers the launcher's daemons.
    {.names = "mpirun mpiexec orterun prterun",
     .rank_variables = "OMPI_COMM_WORLD_RANK PALS_RANKID PMI_RANK PMIX_RANK MV2_COMM_WORLD_RANK "
                       "SLURM_PROCID",
     .rank_count_flags = "n np c",
     .switches = "allow-run-as-root oversubscribe nooversubscribe nolocal pernode bynode byslot "
                 "bycore bind-to-core bind-to-socket report-bindings display-map "
                 "display-allocation tag-output timestamp-output merge-stderr-to-stdout "
                 "use-hwthread-cpus enable-recovery noprefix q quiet v verbose l prepend-rank "
                 "genvall genvnone envall envnone print-rank-map label line-buffer no-transfer",
     .one_value = "n np c N x H host hosts hostfile machinefile default-hostfile f ppn perhost "
                  "npernode npersocket map-by rank-by bind-to cpu-set cpu-list cpus-per-proc "
                  "cpus-per-rank rf rankfile wd wdir path prefix output output-filename stdin am "
                  "tune timeout display launcher launcher-exec bootstrap iface genvlist envlist "
                  "outfile-pattern errfile-pattern prepend-pattern membind depth cpu-bind "
                  "mem-bind gpu-bind",
     .two_values = "mca gmca omca prtemca pmixmca genv env",
     .takes_several_programs = true},
    {.names = "srun",
     .rank_variables = "SLURM_PROCID",
     .rank_count_flags = "n ntasks",
     .switches = "E H I K k l O Q s u v X Z contiguous disable-status exact exclusive hold "
                 "immediate kill-on-bad-exit label nice no-allocate no-kill overcommit overlap "
                 "oversubscribe preserve-env propagate pty quiet quit-on-interrupt spread-job "
                 "unbuffered use-min-nodes verbose bcast compress",
     .one_value = "A B b C c D d e F G i J L M m N n o p q r S T t W w x account acctg-freq begin "
                  "chdir clusters comment constraint container core-spec cores-per-socket "
                  "cpu-bind cpu_bind cpu-freq cpus-per-gpu cpus-per-task deadline dependency "
                  "distribution epilog error exclude export gpu-bind gpu-freq gpus gpus-per-node "
                  "gpus-per-socket gpus-per-task gres gres-flags het-group hint input job-name "
                  "jobid licenses mail-type mail-user mem mem-bind mem-per-cpu mem-per-gpu "
                  "mincpus mpi network nodefile nodelist nodes ntasks ntasks-per-core "
                  "ntasks-per-gpu ntasks-per-node ntasks-per-socket open-mode output partition "
                  "prolog qos relative reservation signal sockets-per-node switches task-epilog "
                  "task-prolog tasks-per-node threads threads-per-core time time-min tmp "
                  "tres-bind tres-per-task wait wckey",
     .joins_short_flags = true,
     .takes_several_programs = true},
    {.names = "aprun",
     .rank_variables = "ALPS_APP_PE PALS_RANKID PMI_RANK",
     .rank_count_flags = "n pes",
     .switches = "b B C q T ss bypass-app-transfer batch-args quiet sync-output "
                 "strict-memory-containment",
     .one_value = "a cc cp d D e E F j L l m n N p r S sl sn t pes pes-per-node cpus-per-pe "
                  "cpu-binding cpus-per-cu environment-override node-list pes-per-numa-node "
                  "memory-per-pe wdir",
     .joins_short_flags = true,
     .takes_several_programs = true},
    {.names = "jsrun",
     .rank_variables = "JSM_NAMESPACE_RANK OMPI_COMM_WORLD_RANK PMIX_RANK",
     .rank_count_flags = "p np",
     .one_value = "a b c d D e E F g h k K l L m M n o p r S t U X nrs np tasks_per_rs cpu_per_rs "
                  "gpu_per_rs rs_per_host rs_per_socket memory_per_rs bind launch_distribution "
                  "latency_priority env env_eval env_no_propagate chdir smpiargs stdio_mode "
                  "stdio_stdout stdio_stderr stdio_input erf_input erf_output exit_on_error",
     .joins_short_flags = true},
    {.names = "flux",
     .rank_variables = "FLUX_TASK_RANK",
     .rank_count_flags = "n ntasks",
     .switches = "l u v x exclusive label-io unbuffered verbose quiet",
     .one_value = "B c g N n o q S t bank cores cores-per-task cwd dependency env env-file "
                  "env-remove error flags gpus-per-node gpus-per-task input job-name nodes ntasks "
                  "output queue requires rlimit setattr setopt signal taskmap tasks-per-core "
                  "tasks-per-node time-limit urgency",
     .joins_short_flags = true},
    {.names = "torchrun",
     .rank_variables = "RANK",
     .switches = "m module standalone no-python no_python run-path run_path",
     .one_value = "r t nnodes nproc-per-node nproc_per_node rdzv-backend rdzv_backend "
                  "rdzv-endpoint rdzv_endpoint rdzv-id rdzv_id rdzv-conf rdzv_conf max-restarts "
                  "max_restarts monitor-interval monitor_interval start-method start_method role "
                  "log-dir log_dir redirects tee local-ranks-filter local_ranks_filter node-rank "
                  "node_rank master-addr master_addr master-port master_port local-addr "
                  "local_addr logs-specs logs_specs",
     .joins_short_flags = true},
});

constexpr auto kWrappers = std::to_array<LauncherSyntax>({
    {.names = "env",
     .switches = "i v ignore-environment debug",
     .one_value = "a C S u argv0 chdir split-string unset",
     .joins_short_flags = true},
    {.names = "time",
     .switches = "a p q v append portability quiet verbose",
     .one_value = "f o format output",
     .joins_short_flags = true},
    {.names = "timeout",
     .switches = "f p v foreground preserve-status verbose",
     .one_value = "k s kill-after signal",
     .joins_short_flags = true,
     .operands = 1},
    {.names = "nice nohup", .one_value = "n adjustment", .joins_short_flags = true},
    {.names = "stdbuf", .one_value = "e i o error input output", .joins_short_flags = true},
    {.names = "numactl",
     .switches = "a b l all balancing localalloc",
     .one_value = "C c i m N P p w cpubind cpunodebind interleave membind physcpubind preferred "
                  "preferred-many weighted-interleave",
     .joins_short_flags = true},
    {.names = "taskset",
     .switches = "a c all-tasks cpu-list",
     .joins_short_flags = true,
     .operands = 1},
});

const LauncherSyntax* FindByName(std::span<const LauncherSyntax> all, std::string_view name) {
  const auto found = std::ranges::find_if(
      all, [&](const LauncherSyntax& syntax) { return IsListed(syntax.names, name); });
  return found == all.end() ? nullptr : &*found;
}

}  // namespace

bool IsListed(std::string_view list, std::string_view word) {
  return std::ranges::count(SplitWords(list), word) > 0;
}

std::optional<int> LauncherSyntax::ValuesOf(std::string_view word) const {
  const bool is_long = word.starts_with("--");
  const std::string_view name = word.substr(is_long ? 2 : 1);
  if (IsListed(switches, name)) return 0;
  if (IsListed(one_value, name)) return 1;
  if (IsListed(two_values, name)) return 2;
  if (Contains(name, "=")) return 0;
  if (is_long || name.empty()) return std::nullopt;
  if (!joins_short_flags) return ParseInt(name.substr(1)) ? std::optional(0) : std::nullopt;
  for (size_t i = 0; i < name.size(); ++i) {
    const std::string_view letter = name.substr(i, 1);
    if (IsListed(one_value, letter)) return i + 1 == name.size() ? 1 : 0;
    if (!IsListed(switches, letter) && !ParseInt(letter)) return std::nullopt;
  }
  return 0;
}

const LauncherSyntax* FindLauncher(std::string_view name) {
  const size_t dot = name.find('.');
  if (dot != std::string_view::npos &&
      IsListed("openmpi mpich hydra mvapich2", name.substr(dot + 1))) {
    name = name.substr(0, dot);
  }
  return FindByName(kLaunchers, name);
}

const LauncherSyntax* FindWrapper(std::string_view name) {
  return name == "salloc" ? FindLauncher("srun") : FindByName(kWrappers, name);
}

}  // namespace purlin
