// Synthetic PyTorch jobs whose diagnosis is known. Each function returns the folder that it wrote.

const JOB = `
import sys
from pathlib import Path
from python_stacks_test import Model

class Job(Model):
    def run(self, name, length, **options):
        self.call("hipLaunchKernel")
        self.work(name, length, at=max(self.now + 5, self.free.get(0, 0)), **options)

    def wait(self):
        self.correlation += 1
        with self.operator("aten::item"), self.span("cuda_runtime", "hipStreamSynchronize", correlation=self.correlation):
            self.now = self.free[0]

    def save(self, name):
        Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
        Path(sys.argv[1], name).write_text(self.text())
`;

/**
 * Four ranks. A step waits `inputMs` for its batch, runs a GEMM of 4 ms that takes 10 ms on rank 2,
 * and reduces for 1 ms. The GEMM is far slower than its shape needs.
 */
export function writeTraining(bench, folder, { inputMs = 3, kernel = "gemm", marked = true } = {}) {
  bench.python(
    `${JOB}
for rank in range(4):
    trace = Job(rank, 4)
    trace.head["host_name"] = f"node{rank // 2}"
    for step in range(4):
        with trace.label(f"ProfilerStep#{step}" if sys.argv[4] == "true" else "timestep"), trace.frame("train.py(5): step"):
            with trace.label("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"):
                trace.now += 1000 * int(sys.argv[2])
            with trace.module("Net_0"), trace.frame("net.py(7): forward"):
                with trace.module("Linear_1"), trace.frame("torch/nn/modules/linear.py(9): forward"):
                    with trace.operator("aten::mm", (4096, 4096), (4096, 4096)):
                        trace.run(sys.argv[3], 10000 if rank == 2 else 4000)
                with trace.module("Linear_10"), trace.frame("net.py(30): scale"), trace.operator("aten::mul"):
                    trace.run("scale", 100)
            length = 1000 if rank == 2 else 7000
            trace.collective("allreduce", 2**24, trace.free[0] + length, length, range(4), stream=0)
            trace.wait()
    trace.allocate((2 + rank) * 10**9, 8 * 10**9)
    trace.save(f"rank{rank}.json")
`,
    ...[folder, inputMs, kernel, marked].map(String),
  );
  return folder;
}

/** vLLM's steps: a prefill that is one kernel of 20 ms, and decodes that spend 3 of 4 ms in host code. */
export function writeServing(bench, folder) {
  bench.python(
    `${JOB}
trace = Job()
for step in range(12):
    prefill = step % 3 == 0
    with trace.label("execute_context_1(2000)_generation_0(0)" if prefill else "execute_context_0(0)_generation_8(8)"):
        if not prefill:
            with trace.label("schedule"):
                trace.now += 3000
        trace.run("layer", 20000 if prefill else 1000)
        trace.wait()
trace.save("trace.json")
`,
    folder,
  );
  return folder;
}

/** 3,000 call stacks of 12 functions. Each of the 30 outermost has a hundred, of which the first is long. */
export function writeManyStacks(bench, folder) {
  bench.python(
    `${JOB}
from contextlib import ExitStack
trace = Job()
for part in range(30):
    with trace.frame(f"main.py({part}): part{part}"):
        for leaf in range(100):
            with ExitStack() as stack:
                for depth in range(11):
                    stack.enter_context(trace.frame(f"deep.py({depth}): leaf{part}_{leaf}"))
                with trace.operator("aten::mul"):
                    trace.run("scale", 10 if leaf else 1010)
trace.save("trace.json")
`,
    folder,
  );
  return folder;
}
