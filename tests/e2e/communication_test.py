"""Communication besides NCCL's collectives: other libraries' kernels, and sends and receives."""

import unittest

from harness import PurlinTest
from pytorch_files import COMM_KERNEL, Trace

SEND_RECV_KERNEL = "ncclDevKernel_SendRecv(ncclDevKernelArgsStorage<4096ul>)"
ENDS = (2000, 3100, 4500, 7000, 7900)


def details(name, peer, members=range(4)):
    """As PyTorch states a send or a receive of 4 MB."""
    facts = {
        "Collective name": name,
        "dtype": "Float",
        "In msg nelems": 10**6,
        "Out msg nelems": 10**6,
        "Group size": len(members),
        "Process Group Name": "pp",
        "Process Group Ranks": str(list(members)),
    }
    return facts if peer is None else facts | {"Dst Rank" if name == "send" else "Src Rank": peer}


def transfer(trace, end, length, stream=5, **facts):
    trace.launch(SEND_RECV_KERNEL, length, at=end - length, stream=stream, **facts)


class Communication(PurlinTest):
    def report_of(self, fill):
        for rank in range(4):
            trace = Trace(rank, 4, clock=10**9 + 10**7 * rank**2)
            trace.gemm(64, 64, 64, 10)
            fill(trace, rank)
            self.write(f"job/{rank}.json", trace.text())
        report = self.report("report", "job")
        self.assertEqual(report.warnings, [])
        return report

    def transfers(self, fill, *columns):
        rows = self.report_of(fill).tables["send_recv_summary"]
        return {(row["From"], row["To"]): tuple(row[column] for column in columns) for row in rows}

    def test_other_libraries_kernels_are_named_and_matched(self):
        kernels = (
            ("void quickreduce::allreduce_prototype_twoshot<half>(half*)", 1),
            ("_ZN7deep_ep9intranode8dispatchILi8EEEvPv", 2),
            ("EpCombineIntraNodeKernel_bf16", 2),
        )

        def fill(trace, rank):
            if rank == 0:
                trace.launch("nvshmemi_proxy_rma_entrypoint(void*)", 5, stream=9)
            for end, (name, stream) in zip(ENDS, kernels, strict=False):
                length = 100 if rank == 2 else 130
                trace.launch(name, length, at=end - length, stream=stream)

        rows = self.report_of(fill).tables["nccl_summary_implicit_sync"]
        self.assertEqual(
            {row["Collective name"]: (row["Latency(ns)"], row["Wait(ns)"]) for row in rows},
            dict.fromkeys(("allreduce", "all_to_all (dispatch)", "all_to_all (combine)"), (100_000, 22_500)),
        )

    def test_sends_are_paired_by_peer_though_a_recording_begins_late(self):
        def fill(trace, rank):
            for index, end in enumerate(ENDS):
                if rank > 0 and (rank, index) != (2, 0):
                    transfer(trace, end + 10_000 * rank, 150 + index, **details("recv", rank - 1))
                if rank < 3:
                    transfer(trace, end + 10_000 * (rank + 1), 100 + index, **details("send", rank + 1))

        self.assertEqual(
            self.transfers(fill, "Sends", "Pairs", "Latency(ns)", "Sender_Wait(ns)", "Receiver_Wait(ns)"),
            {
                (0, 1): (5, 5, 102_000, 0, 50_000),
                (1, 2): (5, 4, 102_500, 0, 50_000),
                (2, 3): (5, 5, 102_000, 0, 50_000),
            },
        )

    def test_a_batch_takes_its_peers_from_the_operators_before_its_kernel(self):
        def fill(trace, rank):
            for end in ENDS:
                for name, peer in (("send", (rank + 1) % 4), ("recv", (rank - 1) % 4)):
                    with trace.span("cpu_op", "record_param_comms", **details(name, peer)):
                        pass
                with trace.label("nccl:coalesced"):
                    trace.launch(COMM_KERNEL, 100, at=end - 100, stream=5)

        self.assertEqual(
            self.transfers(fill, "Pairs", "Bandwidth(GB/s)"), {(rank, (rank + 1) % 4): (5, 40) for rank in range(4)}
        )
        self.assertNotIn("nccl_implicit_sync", self.report("report", "job").tables)

    def test_a_peer_that_is_not_stated_comes_from_the_annotation_or_stays_unknown(self):
        def fill(trace, rank):
            if rank == 0:
                transfer(trace, 2000, 100, **details("send", None))
                return
            with trace.label(("nccl:send 0->2", "other", "nccl:recv 2<-0")[rank - 1]):
                transfer(trace, 2000, 100, **details("send" if rank == 1 else "recv", None, (1, 2, 3)))

        self.assertEqual(self.transfers(fill, "Pairs"), {(0, None): (0,), (1, 3): (1,), (None, 2): (0,)})

    def test_bare_sends_are_no_collective_and_do_not_displace_one(self):
        def fill(trace, rank):
            for stream in range(1 if rank in (0, 3) else 2):
                transfer(trace, 1500 + 100 * stream, 20 * (rank + 1), stream=10 + stream)
            trace.launch("ncclDevKernel_AllReduce_Sum_f32_RING_LL", 100, at=3000, stream=5)

        rows = self.report_of(fill).tables["nccl_implicit_sync"]
        self.assertEqual([(row["Collective name"], row["ranks"]) for row in rows], [("allreduce", 4)])


if __name__ == "__main__":
    unittest.main()
