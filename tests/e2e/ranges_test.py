"""Time by roctx and Kokkos range, and the trace that `report --perfetto` writes."""

import unittest
from collections import namedtuple

from harness import PurlinTest
from rocprof_files import FORMATS_WITH_RANGES, Kernel, Run, Span, as_csv, as_rocpd, solver_run
from wire import decode

Slice = namedtuple("Slice", "process track name start end depth facts flows_out flows_in")


def read_slices(data):
    """The slices of a Perfetto trace, nested as its viewer would: by time, within each track."""
    tracks, names, events = {}, {}, []
    for packet in map(decode, decode(data)[1]):
        if packet[13][0] & 1:
            names = {}
        for table, entries in decode(packet.get(12, [b""])[0]).items():
            names |= {(table, e[1][0]): e[2][0].decode() for e in map(decode, entries)}
        if 60 in packet:
            track = decode(packet[60][0])
            name = decode(track[3][0])[6][0] if 3 in track else track[2][0]
            tracks[track[1][0]] = (tracks[track[5][0]][1] if 5 in track else None, name.decode())
        if 11 in packet:
            event = decode(packet[11][0])
            facts = {
                names[3, fact[1][0]]: names[29, fact[17][0]] if 17 in fact else fact[4][0]
                for fact in map(decode, event.get(4, []))
            }
            name = names[2, event[10][0]] if event[9] == [1] else None
            flows = event.get(47, []), event.get(48, [])
            events.append((packet[8][0], event[11][0], name, facts, flows))
    slices, open_slices = [], {track: [] for track in tracks}
    for time, track, name, facts, flows in sorted(events, key=lambda event: event[0]):
        stack = open_slices[track]
        if name is not None:
            stack.append(Slice(*tracks[track], name, time, None, len(stack), facts, *flows))
        else:
            slices.append(stack.pop()._replace(end=time))
    assert not any(open_slices.values()), "a slice never ends"
    return slices


class RangeTest(PurlinTest):
    def save(self, folder, run, files=as_rocpd):
        for name, content in files(run).items():
            self.write(f"{folder}/{name}", content)
        return folder


class Ranges(RangeTest):
    def ranges(self, *source):
        rows = self.report("report", *source).tables["ranges"]
        return [(r["Range"], r["Kernel_Name"], r["Count"], r["Sum(ns)"]) for r in rows]

    def test_a_kernel_belongs_to_the_range_around_its_launch_on_the_same_thread(self):
        for files in FORMATS_WITH_RANGES:
            with self.subTest(files.__name__):
                self.assertEqual(
                    self.ranges(self.save(files.__name__, solver_run(), files)),
                    [
                        ("sweep, x", "sweep(double*, int)", 2, 60_003),
                        ("solve", "norm(double*)", 1, 5_000),
                        (None, "norm(double*)", 1, 4_000),
                    ],
                )

    def test_without_calls_the_correlation_names_the_range(self):
        run = Run(
            ranges=[Span("inner", 7, 2, 20, 30), Span("outer", 7, 1, 10, 40)],
            kernels=[Kernel("a", 2, 100, 109), Kernel("b", 1, 200, 205)],
        )
        source = self.save("run", run, as_csv)
        self.assertEqual(self.ranges(source), [("inner", "a", 1, 9), ("outer", "b", 1, 5)])

    def test_the_tree_adds_inner_ranges_to_outer_ones_over_all_ranks(self):
        for rank in (0, 1):
            self.save(f"job/rank_{rank}", solver_run(boot=10**9 * (rank + 1)))
        tree = self.report("report", "job").tables["range_tree"]
        columns = ("Path", "Calls", "Host(ns)", "Kernels", "Sum(ns)", "Self(ns)")
        self.assertEqual(
            [tuple(row[column] for column in columns) for row in tree],
            [
                ("solve", 2, 58_000, 6, 130_006, 10_000),
                ("solve > sweep, x", 4, 32_000, 4, 120_006, 120_006),
                ("solve > checkpoint", 2, 0, 0, 0, 0),
                ("wait", 2, 1_700_000, 0, 0, 0),
                (None, None, None, 2, 8_000, 8_000),
            ],
        )
        self.assertEqual(self.ranges("job", "--rank", 1)[0][2:], (2, 60_003))

    def test_ranges_that_are_never_popped_keep_the_tree_shallow(self):
        depth = 500
        run = Run(
            ranges=[Span("again", 7, i, i, 2 * depth - i) for i in range(1, depth)],
            kernels=[Kernel("a", depth - 1, 5000, 5009)],
        )
        tree = self.report("report", self.save("run", run)).tables["range_tree"]
        self.assertEqual([row["Sum(ns)"] for row in tree], [9] * 32)
        self.assertEqual(sum(row["Calls"] for row in tree), depth - 1)

    def test_people_see_ranges_only_where_there_are_some(self):
        self.assertIn("  sweep, x", self.purlin("report", self.save("with", solver_run())).stdout)
        plain = self.save("without", Run(kernels=[Kernel("a", 1, 100, 109)]))
        self.assertNotIn("Range", self.purlin("report", plain).stdout)
        self.assertEqual(self.ranges(plain), [(None, "a", 1, 9)])


class PerfettoExport(RangeTest):
    def export(self, *args):
        self.purlin("report", *args, "--perfetto", "out.pftrace")
        return read_slices((self.folder / "out.pftrace").read_bytes())

    def test_ranges_hold_calls_and_flows_lead_to_their_work(self):
        run = solver_run()
        slices = self.export(self.save("run", run))
        self.assertEqual({s.process for s in slices}, {"rank 0 on node7"})
        self.assertEqual(len(slices), 15)
        by_start = {s.start - run.boot: s for s in slices}
        for work in run.kernels + run.copies:
            call = next(c for c in run.calls if c.correlation == work.correlation)
            launch, done = by_start[call.start], by_start[work.start]
            self.assertEqual((launch.name, launch.track), (call.name, f"thread {call.thread}"))
            self.assertEqual((done.end - run.boot, done.track), (work.end, "GPU 2 stream 0"))
            self.assertEqual(len(done.flows_in), 1)
            self.assertEqual(launch.flows_out, done.flows_in)
        self.assertEqual([by_start[start].depth for start in (1_000, 2_000, 3_000)], [0, 1, 2])
        sweep = by_start[100_000]
        self.assertEqual(
            (sweep.name, sweep.facts["kernel"], sweep.facts["range"]),
            ("sweep", "sweep(double*, int)", "sweep, x"),
        )

    def test_slices_that_overlap_keep_their_own_ends(self):
        run = Run(
            ranges=[Span("first", 7, 1, 10, 30), Span("second", 7, 2, 20, 40)],
            kernels=[Kernel("a", 1, 100, 150), Kernel("b", 2, 120, 170), Kernel("c", 2, 150, 180)],
        )
        slices = self.export(self.save("run", run))
        self.assertEqual(
            {s.name: (s.start, s.end) for s in slices},
            {record.name: run.times(record) for record in run.ranges + run.kernels},
        )

    def test_chosen_ranks_share_one_time_axis_and_no_flow(self):
        for rank, boot in enumerate((10**9, 10**9 + 500, 10**9, 10**15)):
            self.save(f"job/rank_{rank}", solver_run(boot=boot))
        slices = self.export("job", "--perfetto-ranks", "0-1,3")
        self.assertEqual(
            {s.process: s.start - 10**9 for s in slices if s.name == "solve"},
            {
                "rank 0 on node7": 1_000,
                "rank 1 on node7": 1_500,
                "rank 3 on node7 (clock shifted)": 1_000,
            },
        )
        self.assertEqual(len({flow for s in slices for flow in s.flows_in}), 15)
        self.assertEqual({s.process for s in self.export("job", "--rank", 2)}, {"rank 2 on node7"})

    def test_a_wrong_choice_of_ranks_writes_nothing(self):
        command = ["report", self.save("run", solver_run()), "--perfetto", "out.pftrace"]
        self.assert_refused([*command, "--perfetto-ranks", "5"], "no rank 5")
        self.assert_refused([*command, "--perfetto-ranks", "3-1"], "3-1")
        self.assertFalse((self.folder / "out.pftrace").exists())
        self.assert_refused(["report", "run", "--perfetto-ranks", "0"], "needs --perfetto")

    def test_an_export_beside_its_source_is_not_another_run(self):
        before = self.report("report", self.save("run", solver_run()))
        self.purlin("report", "run", "--perfetto", "run/view.pftrace")
        after = self.report("report", "run")
        self.assertEqual((after.tables, after.warnings), (before.tables, []))


if __name__ == "__main__":
    unittest.main()
