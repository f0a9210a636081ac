"""Runs the purlin commands of the README and the manual on synthetic inputs, and follows their links."""

import os
import re
import shlex
import shutil
import subprocess
import unittest
from dataclasses import replace
from pathlib import Path

from harness import BINARY, ROOT, SHARED, environment
from job_files import SOLVER, Kernel, changed, roofline_counters, write_job
from pytorch_files import Trace
from servers import Process, ServerTest, free_address

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS_A_NODE = ("agent", "capture", "profile")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    text = "".join(blocks(page, "(?:sh|console)")).replace("\\\n", " ")
    lines = re.sub(r'--query "[^"]*"', lambda query: query[0].replace("\n", " "), text).splitlines()
    return [line.removeprefix("$ ") for line in lines if re.match(r"(\$ )?purlin ", line)]


class DocsTest(ServerTest):
    def make_inputs(self):
        counters = roofline_counters(10**6, 10**5) | {"TCC_HIT_sum": 9, "TCC_MISS_sum": 1}
        kernels = [replace(each, counters=counters) for each in (*SOLVER, Kernel("Cijk_Ailk_Bljk_SB_MT64x64x16", 9e4))]
        job = write_job(self.folder / "output", kernels, rounds=3)
        for name in ("counters", "naive", "rocblas", "workloads/gemm/MI300X", "workloads/solver", "applications/a"):
            shutil.copytree(job, self.folder / name)
        self.purlin("roofline", "output/rank_0", "--counters-csv", "counters.csv")
        shutil.copy(next(job.glob("rank_0/*/*_kernel_trace.csv")), self.folder / "trace_kernel_trace.csv")
        for rank in range(4):
            trace = Trace(rank, 4)
            for size in range(256, 8192, 256):
                with trace.label(f"ProfilerStep#{size // 256}"), trace.label("gemm_naive"):
                    with trace.span("python_function", "nn.Module: Linear_0"), trace.span("python_function", "model.py(7): forward"):
                        trace.gemm(size, 4096, 4096, 20 + size // 14)
            for folder in ("traces", "before", "after", "new", "good1", "good2", "good3"):
                self.write(f"{folder}/rank{rank}.json", trace.text())
        subprocess.run("gzip <traces/rank0.json >trace.json.gz", shell=True, cwd=self.folder, check=True)
        self.write("shapes.csv", "gpu,dtype,m,n,k\nMI300X,bf16,512,512,512\n")
        self.write("measured.csv", "gpu,dtype,m,n,k,measured_us\nMI300X,bf16,512,512,512,7\n")
        self.serve()
        for name in ("nightly-0410", "nightly-0411", "nightly-0412", "nightly-412", "pr-812"):
            self.push("output", name, "--label", "series=nightly", "--label", "rocm=7.1")
        for run in range(1, 9):
            ocean = write_job(self.folder / f"ocean{run}", changed(SOLVER, 0, 1 if run < 6 else 1.25), 1, seed=run)
            self.push(ocean, f"ocean-{run:02}", "--label", "series=ocean")

    def run_line(self, line):
        words = shlex.split(line, comments=True)
        if words[1] in NEEDS_A_NODE:
            # Their own tests run them. Here, each flag must exist.
            known = self.purlin(words[1], "--help").stdout
            own = words[: words.index("--")] if "--" in words else words
            self.assertEqual([word for word in own if word.startswith("-") and word.split("=")[0] not in known], [])
        elif words[1] == "serve" or {"--gui", "--serve"} & set(words):
            ports = ["--grpc", free_address(), "--http", free_address()] if words[1] == "serve" else ["0"]
            command = ["env", "-C", self.folder, BINARY, *(word for word in words[1:] if word != "&"), *ports]
            log = self.folder / f"{free_address()}.log"
            process = self.own(Process(command, log, {"TMPDIR": str(self.folder)}))
            process.await_true(lambda: "http://" in process.output(), line)
        elif "../shared" not in line or SHARED.is_dir():
            settings = environment(**self.server.settings, PATH=f"{Path(BINARY).parent}:{os.environ['PATH']}")
            script = line.replace("../shared", shlex.quote(str(SHARED)))
            done = subprocess.run(["bash", "-c", script], cwd=self.folder, env=settings, capture_output=True, text=True, check=False)
            # A build from conda-forge cannot write workbooks, and says so.
            self.assertTrue(done.returncode == 0 or "libxlsxwriter" in done.stderr, done.stderr)

    def test_commands(self):
        self.make_inputs()
        lines = [(page.name, line) for page in PAGES for line in commands(page)]
        self.assertGreater(len(lines), 50)
        for name, line in lines:
            with self.subTest(page=name, line=line):
                self.run_line(line)

    def test_links_lead_somewhere_and_the_readme_lists_every_page(self):
        for page in PAGES:
            for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", re.sub("`[^`]*`", "", page.read_text())):
                target = page.parent / path if path else page
                self.assertTrue(target.exists(), f"{page.name}: {path}")
                headings = re.findall("^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
                self.assertIn(anchor, ["", *(re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings)], page.name)
        self.assertEqual([page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()], [])

    def test_settings_in_yaml_are_flags_of_the_server_or_the_agent(self):
        flags = [set(re.findall(r"^  --([\w-]+)", self.purlin(name, "--help").stdout, re.MULTILINE)) for name in ("serve", "agent")]
        examples = [set(re.findall(r"^([\w-]+):", text, re.MULTILINE)) for page in PAGES for text in blocks(page, "yaml")]
        # The others are for Kubernetes and Prometheus.
        settings = [keys for keys in examples if keys & set.union(*flags)]
        self.assertGreater(len(settings), 3)
        self.assertEqual([keys for keys in settings if not any(keys <= known for known in flags)], [])

    def test_storage_lists_every_key_of_the_catalogue(self):
        prefixes = re.findall(r'"([a-z_/-]{2,}/)"', (ROOT / "store/keys.h").read_text())
        self.assertGreater(len(prefixes), 20)
        self.assertEqual([each for each in prefixes if f"`{each}" not in (ROOT / "docs/storage.md").read_text()], [])

    def test_every_command_has_examples(self):
        names = re.findall(r"^  ([a-z]+)  +[A-Z]", self.purlin("--help").stdout, re.MULTILINE)
        self.assertGreater(len(names), 15)
        for name in names:
            self.assertRegex(self.purlin(name, "--help").stdout, rf"Examples\n.*purlin {name}")


if __name__ == "__main__":
    unittest.main()
