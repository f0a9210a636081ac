// Statements to start from, with the question that each answers. docs/sql.md has more.
import type { Choice } from "../ui/controls";

export const EXAMPLES: Record<"source" | "server", Choice[]> = {
  source: [
    [
      "SELECT kernel, COUNT(*) AS launches, SUM(duration_ns) / 1e6 AS ms\nFROM launches GROUP BY kernel ORDER BY ms DESC",
      "Which kernels take the most time?",
    ],
    [
      "SELECT kernel, median(duration_ns) AS p50, percentile(duration_ns, 99) AS p99\nFROM launches GROUP BY kernel ORDER BY p99 / p50 DESC",
      "Which kernels have a long tail?",
    ],
    [
      "SELECT operator, module, COUNT(*) AS calls, SUM(duration_ns) / 1e6 AS ms\nFROM host_calls WHERE name LIKE '%Synchronize' GROUP BY operator, module",
      "Where does the host wait for the GPU?",
    ],
    [
      "SELECT collective, group_size, bytes, COUNT(*) AS calls, median(duration_ns) AS ns\nFROM collectives GROUP BY 1, 2, 3",
      "How large are the collectives?",
    ],
  ],
  server: [
    [
      "SELECT team, job, time, ranks, gpu_hours\nFROM jobs ORDER BY ranks DESC LIMIT 100",
      "Which jobs are the largest?",
    ],
    [
      "SELECT team, job, cause, 100 * gain_ns / step_ns AS percent\nFROM findings ORDER BY percent DESC LIMIT 100",
      "Which findings would gain the most?",
    ],
    [
      "SELECT kernel, COUNT(*) AS jobs, SUM(total_ns) / 1e9 AS seconds\nFROM kernels GROUP BY kernel ORDER BY jobs DESC",
      "Which kernels do the most jobs run?",
    ],
    [
      "SELECT label, value, COUNT(*) AS jobs\nFROM labels GROUP BY label, value ORDER BY jobs DESC",
      "Which labels are in use?",
    ],
  ],
};
